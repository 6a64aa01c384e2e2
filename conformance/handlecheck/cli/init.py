"""`handlecheck init`: a working implementation and its adapter, to edit."""

import shlex
from argparse import Namespace
from pathlib import Path

from handlecheck.cli import AGREES
from handlecheck.cpp import include_dir
from handlecheck.project.config import FILE_NAME
from handlecheck.storage import write_atomically
from handlespec import InputError

_PACKAGE = Path(__file__).parent.parent


def run(given: Namespace) -> int:
    folder = Path(given.folder)
    files = _files_in(_PACKAGE / "templates" / given.language, folder)
    files[folder / FILE_NAME] = (_PACKAGE / f"project/templates/{given.language}.toml").read_bytes()
    if given.language == "cpp":
        files |= _files_in(include_dir(), folder / "include")
    for path, content in files.items():
        if path.exists() and not (path.is_file() and path.read_bytes() == content):
            raise InputError(
                f"{path} is there already and is not ours to replace; name another folder"
            )
    for path, content in files.items():
        write_atomically(path, content)
    print(f"Wrote {folder}, with its defaults in {FILE_NAME}. Next:")
    for command in _next_steps(given.language, folder):
        print(f"  {shlex.join(command)}")
    return AGREES


def _files_in(source: Path, folder: Path) -> dict[Path, bytes]:
    paths = (path for path in source.rglob("*") if path.is_file() and path.suffix != ".pyc")
    return {folder / path.relative_to(source): path.read_bytes() for path in paths}


def _next_steps(language: str, folder: Path) -> list[list[str]]:
    if language == "python":
        return [["handlecheck", "test", "--impl", f"python:{folder / 'adapter.py'}:MyAdapter"]]
    build = folder / "build"
    return [
        ["cmake", "-S", str(folder), "-B", str(build)],
        ["cmake", "--build", str(build)],
        ["handlecheck", "test", "--impl", f"exec:{shlex.quote(str(build / 'driver'))}"],
    ]
