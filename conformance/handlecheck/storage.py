"""Where the cache is, and how files are written."""

import os
import stat
from contextlib import suppress
from pathlib import Path

lazy from platformdirs import user_cache_path

from handlespec import InputError


def cache_dir() -> Path:
    return Path(os.environ.get("HANDLECHECK_CACHE") or user_cache_path("handlecheck"))


def is_trusted(path: Path) -> bool:
    """Whether a cached file is this user's or root's. Another's could decide a verdict."""
    try:
        status = path.lstat()
    except OSError:
        return False
    return stat.S_ISREG(status.st_mode) and status.st_uid in (0, os.geteuid())


def write_atomically(path: Path, content: str | bytes | list[bytes], durable: bool = True) -> None:
    """Whatever goes wrong, a file holds all of its old content or all of the new.

    A pipe or a device is written to, and a link is followed. Only a `durable` file is sure to
    outlast a crash of the machine.
    """
    data = content.encode(errors="backslashreplace") if isinstance(content, str) else content
    parts = data if isinstance(data, list) else [data]
    try:
        if path.exists() and not path.is_file():
            path.write_bytes(b"".join(parts))
        else:
            _replace(Path(os.path.realpath(path)), parts, durable)
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from None


def _replace(path: Path, parts: list[bytes], durable: bool) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".handlecheck-{os.urandom(6).hex()}.part")
    try:
        with partial.open("xb") as file:
            with suppress(FileNotFoundError):
                old = path.stat()
                with suppress(PermissionError):  # Only root may give a file away.
                    os.fchown(file.fileno(), old.st_uid, old.st_gid)
                os.fchmod(file.fileno(), stat.S_IMODE(old.st_mode))
            file.writelines(parts)
            file.flush()
            if durable:
                os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
