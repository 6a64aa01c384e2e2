"""Which lines of the user's own code a run reached: by gcovr, or by coverage.py."""

import json
import mmap
import os
import re
import shutil
import subprocess
import sys
import tempfile
import warnings
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from importlib.util import find_spec
from pathlib import Path

lazy from coverage import Coverage, CoverageException

from handlecheck.progress import progress
from handlecheck.targets.schemes import PYTHON_MODULE, WRAPPED, command_of
from handlespec import InputError

#: For each file, the numbers of the lines that "ran" and of those that were "missed".
SourceLines = dict[str, dict[str, list[int]]]

_NOT_THE_USERS = r"(usr/include|usr/lib|include/c\+\+|include/handlecheck)/"
_SOURCE_NAME = re.compile(rb"[^\0-\x1f]+\.(?:[ch](?:pp|xx)?|cc|hh|inl|ipp)(?=\0)")


@dataclass
class Measurement:
    lines: SourceLines = field(default_factory=dict)
    #: Why there are none, for a list of what was not checked.
    unchecked: list[str] = field(default_factory=list)


@contextmanager
def measuring(name: str, asked: bool | None) -> Iterator[Measurement]:
    """Filled in afterwards, by when the target's drivers must have ended.

    Unless `asked` says either way, a `--coverage` build is measured and nothing else is.
    """
    result = Measurement()
    if asked is False:
        yield result
        return
    command = [name.removeprefix("armnn:")] if name.startswith("armnn:") else command_of(name)
    with tempfile.TemporaryDirectory(prefix="handlecheck-") as scratch:
        if command[: len(PYTHON_MODULE)] != PYTHON_MODULE:
            meter: _Gcov | _Python | None = _Gcov.of(command, Path(scratch))
        else:
            meter = _Python(name, Path(scratch)) if asked else None
        if asked and not meter:
            raise InputError(f"--coverage: {name} is not Python, and was not built with --coverage")
        try:
            yield result
        finally:
            os.environ.pop(WRAPPED, None)
        if meter:
            progress("counting the lines that ran")
            try:
                result.lines = {_shown(file): lines for file, lines in meter.lines().items()}
            except InputError as error:
                result.unchecked.append(f"which lines of your code ran: {error}")


def _shown(file: str) -> str:
    path = Path(file)
    return str(path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path)


class _Python:
    def __init__(self, name: str, scratch: Path) -> None:
        if not find_spec("coverage"):
            raise InputError("--coverage needs coverage.py: pip install coverage")
        self._scratch = scratch
        # A built-in target is the library, which to any other is not the user's code.
        ours = ["handlecheck", "handlespec"] + (
            [] if name.startswith("ctypes:") else ["handleimpl"]
        )
        folders = (
            Path(spec.origin).parent for spec in map(find_spec, ours) if spec and spec.origin
        )
        omitted = "".join(f"\n  {folder}/*" for folder in folders)
        self._settings = scratch / "settings"
        self._settings.write_text(f"[run]\nparallel = true\nomit ={omitted}\n")
        wrapper = ["coverage", "run", f"--rcfile={self._settings}", f"--data-file={scratch}/data"]
        os.environ[WRAPPED] = json.dumps({name: [*wrapper, "-m"]})

    def lines(self) -> SourceLines:
        coverage = Coverage(str(self._scratch / "data"), config_file=str(self._settings))
        found = {}
        with warnings.catch_warnings(action="ignore"):
            coverage.combine()
            for file in sorted(coverage.get_data().measured_files()):
                with suppress(CoverageException):  # Such as generated code, which has no source.
                    _, statements, _, missed, _ = coverage.analysis2(file)
                    found[file] = {"ran": sorted({*statements} - {*missed}), "missed": missed}
        if not found:
            raise InputError("no driver ended cleanly and left its counts")
        return found


class _Gcov:
    """The counts stay where the compiler puts them, and add up; this run's are the increase."""

    def __init__(self, data_files: list[Path], by_clang: bool, scratch: Path) -> None:
        self._data_files, self._by_clang, self._scratch = data_files, by_clang, scratch
        self._before = Counter[tuple[str, int]]()
        with suppress(InputError):  # There are none yet, or they are of an earlier build.
            self._before = self._counts()

    @classmethod
    def of(cls, command: list[str], scratch: Path) -> _Gcov | None:
        """An instrumented program or library holds the paths of the files that it will write."""
        data_files, by_clang = [], False
        for word in command:
            path = Path(shutil.which(word) or word)
            with suppress(OSError, ValueError):
                if not path.is_file():
                    continue
                with path.open("rb") as file:
                    content = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
                with content:
                    if found := list(_data_files_in(content)):
                        data_files += found
                        by_clang |= content.find(b"clang version") >= 0
        return cls(data_files, by_clang, scratch) if data_files else None

    def lines(self) -> SourceLines:
        found: SourceLines = {}
        for (file, number), count in sorted(self._counts().items()):
            fate = "ran" if count > self._before[file, number] else "missed"
            found.setdefault(file, {"ran": [], "missed": []})[fate].append(number)
        if not any(lines["ran"] for lines in found.values()):
            raise InputError("no driver ended cleanly and left its counts")
        return found

    def _root(self) -> str:
        """The folder of all the user's sources, since gcovr reports on nothing outside it."""
        folders = set()
        for data in self._data_files:
            with suppress(OSError):
                names = {*_SOURCE_NAME.findall(data.with_suffix(".gcno").read_bytes())}
                for name in map(os.fsdecode, names):
                    places = (base / name for base in (*data.parents, Path.cwd()))
                    file = next(filter(os.path.isfile, places), None)
                    if file and not re.search(f"/{_NOT_THE_USERS}", os.path.normpath(file)):
                        folders.add(os.path.normpath(file.parent))
        return os.path.commonpath(folders or [Path.cwd()])

    def _counts(self) -> Counter[tuple[str, int]]:
        if not find_spec("gcovr"):
            raise InputError("that needs gcovr: pip install gcovr")
        if not (written := [str(file) for file in self._data_files if file.is_file()]):
            raise InputError(f"no driver left its counts in {self._data_files[0]}")
        # gcovr deletes its output first, so that is only ever a file of our own.
        output = self._scratch / "counts.json"
        root = self._root()
        command = [sys.executable, "-P", "-m", "gcovr", "--root", root, "--json", str(output)]
        command += ["--gcov-ignore-parse-errors=all", "--exclude", f"/(.*/)?{_NOT_THE_USERS}"]
        if self._by_clang and "GCOV" not in os.environ:
            command += ["--gcov-executable", "llvm-cov gcov"]
        done = subprocess.run(
            [*command, *written], stdin=subprocess.DEVNULL, capture_output=True, text=True,
            errors="replace", check=False,
        )  # fmt: skip
        if done.returncode != 0:
            said = done.stderr.strip().rpartition("\n")[2][:200]
            raise InputError(f"gcovr failed; GCOV may have to name your compiler's gcov: {said}")
        counts = Counter[tuple[str, int]]()
        for entry in json.loads(output.read_text())["files"]:
            file = os.path.normpath(Path(root, entry["file"]))
            for line in entry["lines"]:
                if not line.get("gcovr/excluded"):
                    counts[file, line["line_number"]] += line["count"]
        return counts


def _data_files_in(program: mmap.mmap) -> Iterator[Path]:
    end = 0
    while program[:4] == b"\x7fELF" and (end := program.find(b".gcda\0", end + 1)) > 0:
        text = program[program.rfind(b"\0", 0, end) + 1 : end]
        # What comes just before the path need not end with a null.
        if (start := text.find(b"/")) >= 0:
            yield Path(os.fsdecode(text[start:]) + ".gcda")
