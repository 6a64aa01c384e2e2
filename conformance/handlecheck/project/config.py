"""`handlecheck.toml`: finding it, and reading it strictly."""

import os
import re
import shlex
import stat
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any
lazy import tomllib

from handlecheck.options import DEPTHS
from handlespec import InputError
from handlespec.core.errors import unknown

FILE_NAME = "handlecheck.toml"
#: The commands that may have a table of their own.
_TABLES = ("test", "diff")
#: What people call a key, where its spelling would not suggest it.
_OTHER_NAMES = {"target": "impl", "spec": "against", "specification": "against", "old": "base"}

#: Takes a value and the file's folder. Gives the value as the command line would have it.
_Reader = Callable[[Any, Path], Any]


def _text(value: Any, _: Path) -> str:
    if not isinstance(value, str) or not value.strip() or "\0" in value:
        raise InputError("text in quotes")
    return value


def _flag(value: Any, _: Path) -> bool:
    if not isinstance(value, bool):
        raise InputError("true or false, without quotes")
    return value


def _number(least: float) -> _Reader:
    """A whole one, if `least` is."""

    def read(value: Any, _: Path) -> Any:
        if type(value) not in (int, type(least)) or not least <= value < 1e18:
            kind = "a whole number" if isinstance(least, int) else "a number"
            raise InputError(f"{kind} from {least} up, without quotes")
        return value

    return read


def _depth(value: Any, _: Path) -> str:
    if not isinstance(value, str) or value not in DEPTHS:
        raise InputError("one of " + ", ".join(f'"{name}"' for name in DEPTHS))
    return value


def _path(value: Any, folder: Path) -> str:
    return str(folder / os.path.expanduser(_text(value, folder)))  # noqa: PTH111


def _paths(value: Any, folder: Path) -> list[str]:
    try:
        return [_path(each, folder) for each in (value if isinstance(value, list) else [value])]
    except InputError:
        raise InputError('a list of paths, such as ["a", "b"]') from None


def _spec_or_target(value: Any, folder: Path) -> str:
    """With the paths in it made to lead from the current folder."""
    name = _text(value, folder)
    if folder == Path():
        return name
    scheme, _, rest = name.partition(":")
    if scheme in ("armnn", "build"):
        return f"{scheme}:{_path(rest, folder)}"
    if scheme == "exec":
        try:
            program, *arguments = shlex.split(rest) or [""]
        except ValueError:
            return name  # Running it says what is wrong.
        words = [_path(program, folder) if "/" in program and "=" not in program else program]
        words += (str(folder / w) if os.path.isfile(folder / w) else w for w in arguments)  # noqa: PTH113
        return f"exec:{shlex.join(words)}"
    prefix = "python:" if scheme == "python" else ""
    place, _, variable = name.removeprefix(prefix).rpartition(":")
    if place.endswith(".py"):
        return f"{prefix}{_path(place, folder)}:{variable}"
    return name


_PROJECT_KEYS: dict[str, _Reader] = {"build": _text, "adapter": _paths, "impl": _spec_or_target}
_OPTION_KEYS: dict[str, _Reader] = {
    "against": _spec_or_target,
    "base": _spec_or_target,
    "accept": _path,
    "profile": _path,
    "traces": _paths,
    "corpus": _path,
    "depth": _depth,
    "time": _number(0.01),
    "objects": _number(1),
    "misuse": _flag,
    "seed": _number(0),
    "jobs": _number(1),
    "call-timeout": _number(0.01),
    "coverage": _flag,
    "save-traces": _path,
    "report": _paths,
}


@dataclass(frozen=True)
class Project:
    #: As reached from the current folder, like every path here.
    file: Path
    #: A shell command that makes a driver. Empty if there is none.
    build: str
    #: What a revision takes from the working tree. None if the file does not say.
    adapter: list[Path] | None
    #: The target that stands for the working tree. Empty if there is none.
    impl: str
    #: By command, with "" for all of them; then by the option's name in `argparse`.
    options: dict[str, dict[str, Any]]

    @property
    def folder(self) -> Path:
        return self.file.parent

    def defaults(self, command: str) -> dict[str, Any]:
        return {"impl": self.impl or None} | self.options[""] | self.options.get(command, {})


def find_project() -> Project | None:
    """The nearest file from the current folder upwards, within its repository."""
    here = Path.cwd()
    for steps, folder in enumerate([here, *here.parents]):
        # The file names commands to run, and anyone can leave one in a folder such as /tmp.
        if steps and folder.stat().st_mode & stat.S_ISVTX:
            break
        if (folder / FILE_NAME).exists():
            return read_project(Path(*[".."] * steps, FILE_NAME))
        if (folder / ".git").exists():
            break
    return None


def read_project(file: Path) -> Project:
    try:
        text = file.read_text(encoding="utf-8-sig")
        document = tomllib.loads(text)
    except OSError as error:
        raise InputError(f"{file}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise InputError(f"{file}: not UTF-8, as TOML must be; save it as that") from None
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{file}: {error}") from None

    def read_table(table: str, values: dict[str, Any]) -> dict[str, Any]:
        readers = _OPTION_KEYS if table else _PROJECT_KEYS | _OPTION_KEYS
        found = {}
        for key, value in values.items():
            try:
                found[key.replace("-", "_")] = _read_value(readers, key, value, file.parent)
            except InputError as error:
                raise InputError(f"{file}:{_line_of(text, table, key)}: {error}") from None
        return found

    tables = {name: document.pop(name) for name in _TABLES if isinstance(document.get(name), dict)}
    options = {name: read_table(name, values) for name, values in {"": document, **tables}.items()}
    build, adapter, impl = (options[""].pop(key, None) for key in _PROJECT_KEYS)
    if build and impl:
        place = f"{file}:{_line_of(text, '', 'impl')}"
        raise InputError(f"{place}: build makes the target, so remove either impl or build")
    if build:
        impl = f"build:{file.parent}"
    adapter = None if adapter is None else list(map(Path, adapter))
    return Project(file, build or "", adapter, impl or "", options)


def _read_value(readers: dict[str, _Reader], key: str, value: Any, folder: Path) -> Any:
    if key not in readers:
        if key in _PROJECT_KEYS:
            raise InputError(f"{key} is for all commands; move it above the first table")
        if key in _OTHER_NAMES:
            raise InputError(f"no key {key!r}; did you mean {_OTHER_NAMES[key]!r}?")
        if isinstance(value, dict):
            raise unknown("table", key, _TABLES)
        raise unknown("key", key, readers)
    try:
        return readers[key](value, folder)
    except InputError as due:
        raise InputError(f"{key} must be {due}, not {value!r:.60}") from None


def _line_of(text: str, table: str, key: str) -> int:
    """`tomllib` keeps no places. For a key that is spelled unusually, this gives its table's."""
    header = re.search(rf"^[ \t]*\[\s*{table}\s*\]", text, re.M) if table else None
    start = header.start() if header else 0
    mention = re.compile(rf"""^[ \t\[]*({table}\.)?["']?{re.escape(key)}["']?\s*[=.\]]""", re.M)
    found = mention.search(text, start)
    return text.count("\n", 0, found.start() if found else start) + 1
