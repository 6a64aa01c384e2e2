"""The options that commands share, and what they are when the command line does not say.

Each `add` is argparse's `add_argument`, or pytest's `addoption`. An option that is not given is
None until `apply_defaults` has run.
"""

from argparse import ArgumentTypeError, BooleanOptionalAction, Namespace
from collections.abc import Callable
from typing import Any

from handlecheck.options import DEPTHS
lazy from handlecheck.project.config import find_project

Add = Callable[..., Any]

_BUILT_IN_DEFAULTS = {"depth": "default", "objects": 2, "misuse": False, "call_timeout": 5.0}
#: The rest, such as reports and the corpus, are not for other commands to use or overwrite.
_FOR_ALL_COMMANDS = {*_BUILT_IN_DEFAULTS, "impl", "against", "seed"}


def at_least(least: float, read: Callable[[str], float] = int) -> Callable[[str], float]:
    def number(text: str) -> float:
        if not least <= read(text) < 1e18:
            raise ArgumentTypeError(f"{text} is not {least} or more")
        return read(text)

    return number


def add_timeout_option(add: Add) -> None:
    add("--call-timeout", type=at_least(0.01, float), metavar="SECONDS",
        help="the silence that counts as a hang (default: 5)")  # fmt: skip


def add_depth_option(add: Add) -> None:
    add("--depth", choices=list(DEPTHS), metavar="DEPTH", help="quick, default or deep")


def add_search_options(add: Add) -> None:
    add_depth_option(add)
    add("--time", type=at_least(0.01, float), metavar="SECONDS", help="search for this long")
    add("--corpus", metavar="DIR", help="start from the traces kept there, and add to them")
    add("--objects", type=int, metavar="N", help="objects in the exhaustive scope (default: 2)")
    add("--misuse", action=BooleanOptionalAction, help="also try what callers may not rely on")
    add("--seed", type=at_least(0), metavar="N", help="repeat the run that printed this seed")
    add("--save-traces", metavar="DIR", help="write each finding there as a .trace file")
    add("--report", action="append", metavar="FILE",
        help="write .json, .md, .html or JUnit .xml; repeatable")  # fmt: skip
    add_timeout_option(add)


def add_gate_options(add: Add) -> None:
    """Those of `test` and `diff`."""
    add("--accept", metavar="FILE", help="the differences that are intended")
    add("--write-accept", metavar="FILE", help="make FILE list the differences found")
    add("--traces", nargs="+", action="extend", metavar="FILE",
        help="also run the calls of these traces or recordings")  # fmt: skip
    add("--jobs", type=at_least(1), metavar="N", help="copies of the implementation run at once")
    add("--coverage", action=BooleanOptionalAction, help="say which Python lines never ran")


def add_test_options(add: Add) -> None:
    add("--impl", metavar="TARGET", help="the implementation (default: every built-in one)")
    add("--against", metavar="SPEC", help="default: the one that it declares, else the laws")
    add_search_options(add)
    add_gate_options(add)
    add("--profile", metavar="FILE", help="hold it to the choices that FILE lists")
    add("--write-profile", metavar="FILE", help="write there the choices that it makes")
    add("--in-process", action="store_true", help="run a Python target here, for a debugger")


def apply_defaults(given: Namespace, command: str) -> None:
    """The command line wins over `handlecheck.toml`, and that over what is built in."""
    project = find_project()
    defaults = _BUILT_IN_DEFAULTS | (project.defaults(command) if project else {})
    for written in ("accept", "profile"):
        # The file that is being written may not be there yet, and replaces the usual one.
        if getattr(given, f"write_{written}", None):
            defaults.pop(written, None)
    if command not in ("test", "diff"):
        defaults = {name: value for name, value in defaults.items() if name in _FOR_ALL_COMMANDS}
    for name, value in defaults.items():
        if getattr(given, name, "") is None:
            setattr(given, name, value)
