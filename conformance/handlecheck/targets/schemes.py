"""From a target's name to the command that starts its driver."""

import re
import shlex
import sys

from handlespec import InputError
from handlespec.core.errors import unknown

SCHEMES = ("ctypes", "python", "exec", "armnn")
_FORMS = ("ctypes:NAME", "python:FILE.py:CLASS", "exec:COMMAND", "armnn:BACKEND.so")


def is_target(name: str) -> bool:
    scheme, colon, _ = name.partition(":")
    return bool(colon) and scheme in SCHEMES


def command_of(name: str) -> list[str]:
    scheme, _, rest = name.partition(":")
    if not is_target(name) or not rest.strip():
        raise unknown("target", name, _FORMS)
    if scheme == "armnn":
        from handlecheck import cpp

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
    # -P, or a user's own module called `select` or `types` could replace the standard one.
    return [sys.executable, "-P", "-m", "handlecheck.driver", name]
