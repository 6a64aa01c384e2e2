"""Compile a driver against the kit, once for each distinct input."""

import atexit
import hashlib
import os
import shlex
import shutil
import subprocess
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

from handlecheck.storage import cache_dir

_DIGEST_BYTES = hashlib.sha256().digest_size


class BuildError(Exception):
    """A driver cannot be built or started. The message says what to do about it."""


def include_dir() -> Path:
    """The folder to give the compiler, so that ``#include <handlecheck/...>`` works."""
    return Path(__file__).parent / "include"


@dataclass(frozen=True)
class Toolchain:
    """A compiler command, with the flags that go before and after the source file."""

    compiler: tuple[str, ...] = ("c++",)
    cxxflags: tuple[str, ...] = ()
    ldflags: tuple[str, ...] = ()

    @classmethod
    def from_environment(cls) -> Toolchain:
        return cls(_words("CXX") or cls.compiler, _words("CXXFLAGS"), _words("LDFLAGS"))

    def running_in_place(self) -> Toolchain:
        """Its programs find their libraries at run time in the folders of the `-L` flags."""
        added = []
        for folder in _library_folders(self.ldflags):
            # The older tag also serves the libraries that those libraries need.
            added += ["-Wl,--disable-new-dtags", "-Xlinker", f"-rpath={folder}"]
            # A folder with a C library of its own works only with that library's loader. The
            # linker would look for the newer symbols in this machine's C library.
            loader = next(folder.glob("ld-linux-*.so.?"), None)
            if loader and (folder / "libc.so.6").exists():
                added += ["-Xlinker", f"--dynamic-linker={loader}", "-Wl,--allow-shlib-undefined"]
        return replace(self, ldflags=(*self.ldflags, *added))


def build(source: Path, toolchain: Toolchain, flags: Sequence[str] = ()) -> Path:
    """The executable made from `source`. `flags` come last, so they may name libraries."""
    program = shutil.which(toolchain.compiler[0])
    if program is None:
        raise BuildError(
            f"no C++ compiler {toolchain.compiler[0]!r}: install one (on Debian or Ubuntu, "
            "`apt install g++`), or name yours in CXX"
        )
    command = [*toolchain.compiler, "-std=c++17", "-O2", "-pthread", f"-I{include_dir()}"]
    command += [*toolchain.cxxflags, str(source.resolve())]
    link = [*toolchain.ldflags, *flags]
    # The preprocessed text stands for the source and for every header, wherever it is installed.
    key = hashlib.sha256(_compile([*command, *flags, "-E"]))
    key.update(_compile([*toolchain.compiler, "--version"]))
    key.update(repr((program, command, link)).encode())
    name = f"{source.stem}-{key.hexdigest()[:24]}"

    folder = cache_dir().absolute() / "drivers"
    if _is_intact(folder / name):
        return folder / name
    try:
        folder.mkdir(parents=True, exist_ok=True)
        workshop = tempfile.TemporaryDirectory(dir=folder)
    except OSError:
        folder = _temporary_folder()
        workshop = tempfile.TemporaryDirectory(dir=folder)
    with workshop:
        if not _is_intact(folder / name):
            fresh = Path(workshop.name) / name
            _compile([*command, *link, "-o", str(fresh)])
            _seal(fresh)
            # A rename is atomic, so a concurrent run sees a whole executable or none.
            fresh.replace(folder / name)
    return folder / name


def _seal(executable: Path) -> None:
    """Appends the file's digest, which a loader ignores, so that damage can be told later."""
    digest = hashlib.sha256(executable.read_bytes()).digest()
    with executable.open("ab") as file:
        file.write(digest)


def _is_intact(executable: Path) -> bool:
    try:
        content = executable.read_bytes()
    except OSError:
        return False
    program, digest = content[:-_DIGEST_BYTES], content[-_DIGEST_BYTES:]
    return hashlib.sha256(program).digest() == digest and os.access(executable, os.X_OK)


def _library_folders(ldflags: Sequence[str]) -> list[Path]:
    words = iter(ldflags)
    # The folder is the rest of the flag, or else the next word.
    named = (word.removeprefix("-L") or next(words, "") for word in words if word.startswith("-L"))
    return [Path(folder).absolute() for folder in named]


def _words(variable: str) -> tuple[str, ...]:
    try:
        return tuple(shlex.split(os.environ.get(variable, "")))
    except ValueError as error:
        raise BuildError(f"cannot read {variable}: {error}") from None


@cache
def _temporary_folder() -> Path:
    folder = tempfile.mkdtemp(prefix="handlecheck-")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return Path(folder)


def _compile(command: list[str]) -> bytes:
    try:
        done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, check=False)
    except OSError as error:
        raise BuildError(f"cannot run {command[0]}: {error.strerror}") from None
    if done.returncode != 0:
        first_lines = done.stderr.decode(errors="replace").splitlines()[:30]
        raise BuildError("\n".join([f"the compiler failed: {shlex.join(command)}", *first_lines]))
    return done.stdout
