"""From a target's name to the command that starts its driver."""

import json
import os
import re
import shlex
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from handlespec import InputError
from handlespec.core.errors import unknown
lazy from handlecheck import cpp
lazy from handlecheck.project.builds import Build, make
lazy from handlecheck.project.config import FILE_NAME, find_project, read_project

SCHEMES = ("ctypes", "python", "exec", "armnn", "git", "build")
_FORMS = ("ctypes:NAME", "python:FILE.py:CLASS", "exec:COMMAND", "armnn:BACKEND.so", "git:REV",
          "build:DIR")  # fmt: skip
_FROM_A_PROJECT = ("git:", "build:")

#: With -P, or a user's own module called `select` or `types` could replace the standard one.
PYTHON_MODULE = [sys.executable, "-P", "-m"]
#: A variable, so that xdist's workers see it: for a Python target, the module that is to run its
#: driver, and that module's arguments.
WRAPPED = "HANDLECHECK_WRAPPED"

#: The commands of the targets that `built` has made.
_ready: dict[str, list[str]] = {}


def is_target(name: str) -> bool:
    scheme, colon, _ = name.partition(":")
    return bool(colon) and scheme in SCHEMES


@contextmanager
def built(*names: str) -> Iterator[None]:
    """Builds side by side those that need it, where `command_of` would take one at a time."""
    wanted = [name for name in names if name.startswith(_FROM_A_PROJECT) and name not in _ready]
    if wanted:
        _ready.update(_build(wanted))
    try:
        yield
    finally:
        for name in wanted:
            _ready.pop(name, None)


def _build(names: list[str]) -> dict[str, list[str]]:
    builds = []
    for name in names:
        scheme, _, rest = name.partition(":")
        if not rest.strip():
            raise unknown("target", name, _FORMS)
        if scheme == "build":
            builds.append(Build(name, read_project(Path(rest, FILE_NAME)), None))
        elif project := find_project():
            builds.append(Build(name, project, rest))
        else:
            raise InputError(f"{name}: there is no {FILE_NAME} here to say how to build it")
    make(builds)
    return {build.name: build.command for build in builds}


def command_of(name: str) -> list[str]:
    command = _bare_command(name)
    if wrapper := json.loads(os.environ.get(WRAPPED, "{}")).get(name):
        return [*PYTHON_MODULE, *wrapper, *command[len(PYTHON_MODULE) :]]
    return command


def _bare_command(name: str) -> list[str]:
    scheme, _, rest = name.partition(":")
    if not is_target(name) or not rest.strip():
        raise unknown("target", name, _FORMS)
    if name.startswith(_FROM_A_PROJECT):
        return _ready.get(name) or _build([name])[name]
    if scheme == "armnn":
        try:
            return cpp.armnn_command(rest)
        except cpp.BuildError as error:
            raise InputError(f"{name}: {error}") from None
    if scheme == "exec":
        try:
            words = shlex.split(rest)
        except ValueError as error:
            raise InputError(f"{name}: {error}") from None
        sets_a_variable = re.match(r"\w+=", words[0])
        return ["env", *words] if sets_a_variable else words
    return [*PYTHON_MODULE, "handlecheck.driver", name]
