"""What goes into a build, apart from the revision's own files.

The command is a shell's, so what it reads cannot be known. To count too much costs a rebuild; to
count too little would check a stale driver. So every file counts, unless the project says which.
"""

import hashlib
import os
import re
import shutil
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from handlecheck.project.config import Project
from handlecheck.storage import cache_dir
from handlespec import InputError

#: What tools write as they run, ours among them.
_OUTPUT_FOLDERS = {".git", ".hypothesis", ".pytest_cache", "__pycache__", "handlecheck-failures"}
_OUTPUT_ENDINGS = (".trace", ".accept", ".profile", ".log", ".gcda")
_REPORT_ENDINGS = (".json", ".md", ".html", ".xml")
_REPORT_OPENING = re.compile(rb'(## |<title>|<testsuites name=")handlecheck |^{\s+"command": ')
_VARIABLES = re.compile(
    r"CC|CXX|\w*FLAGS|\w*PATH|CMAKE_\w+|PKG_CONFIG\w*|SYSROOT|ANDROID_\w+|CROSS_COMPILE"
)
_COMPILERS = ("cc", "c++")
#: A path that starts at the root or above the folder, perhaps after an option such as -I.
_OUTER_PATH = re.compile(r"""(?:^|[\s"'=]|\s-[A-Za-z])((?:\.\./|/)[^\s"';&|()<>$*]+)""")
_REDIRECTED = re.compile(r""">\s*["']?([^\s"';&|()<>]+)""")


def files_under(paths: Iterable[Path]) -> Iterator[Path]:
    """In a fixed order, through links, and without the folders that tools fill."""
    seen = {os.path.realpath(cache_dir())}
    for path in paths:
        if path.is_file():
            yield path
        for folder, folders, names in os.walk(path, followlinks=True):
            if (real := os.path.realpath(folder)) in seen or "pyvenv.cfg" in names:
                folders.clear()
                continue
            seen.add(real)
            folders[:] = sorted(set(folders) - _OUTPUT_FOLDERS)
            yield from (Path(folder, name) for name in sorted(names))


def contents_of(paths: list[Path], base: Path) -> list[object]:
    """The same in any checkout, so that a cache restored in CI still serves."""
    for path in paths:
        if not path.exists():
            raise InputError(f"{path}: no such file or folder")
    return [
        (os.path.relpath(file, base), hashlib.sha256(file.read_bytes()).digest())
        for file in files_under(paths)
        if file.is_file()
    ]


def state_of_tree(project: Project, root: Path) -> list[object]:
    """Of all files under `root`, and of those elsewhere that the command names."""
    folder = project.folder.absolute()
    written = {(folder / name).resolve() for name in _REDIRECTED.findall(project.build)}
    named = [(folder / name).resolve() for name in _OUTER_PATH.findall(project.build)]
    files = files_under([root, *named])
    return [_stamp(f) for f in files if f not in written and not _is_output(f)]


def _is_output(file: Path) -> bool:
    if file.name.endswith(_REPORT_ENDINGS) and file.is_file():
        with suppress(OSError), file.open("rb") as opened:
            return bool(_REPORT_OPENING.search(opened.read(512)))
    return file.name.endswith(_OUTPUT_ENDINGS)


def tools_of(command: str) -> list[object]:
    """The variables and the programs that the command names, or that compilers go by."""
    words = set(re.findall(r"\w+", command))
    variables = {
        name: value
        for name, value in sorted(os.environ.items())
        if name in words or _VARIABLES.fullmatch(name)
    }
    text = " ".join([command, *_COMPILERS, variables.get("CC", ""), variables.get("CXX", "")])
    programs = filter(None, map(shutil.which, sorted(set(re.findall(r"[\w./+-]+", text)))))
    installed = (Path(program) for program in programs if program.startswith("/"))
    return [variables, [_stamp(program)[:3] for program in installed]]


def _stamp(file: Path) -> tuple[object, ...]:
    with suppress(OSError):
        status = file.stat()
        return str(file), status.st_size, status.st_mtime_ns, status.st_ctime_ns
    return (str(file),)
