"""Where the cache is, and how files are written."""

import os
from pathlib import Path

from handlespec import InputError


def cache_dir() -> Path:
    from platformdirs import user_cache_path

    return Path(os.environ.get("HANDLECHECK_CACHE") or user_cache_path("handlecheck"))


def write_atomically(path: Path, content: str | bytes) -> None:
    """Whatever goes wrong, `path` holds all of its old content or all of the new."""
    partial = path.parent / f".{path.name}.{os.urandom(6).hex()}.part"
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with partial.open("xb") as file:
                file.write(content.encode() if isinstance(content, str) else content)
                file.flush()
                os.fsync(file.fileno())
            partial.replace(path.resolve())
        finally:
            partial.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from None
