"""The command-line options that the searches share."""

from argparse import ArgumentTypeError
from collections.abc import Callable
from typing import Any

from handlecheck.options import DEPTHS


def at_least(least: float, read: Callable[[str], float] = int) -> Callable[[str], float]:
    def number(text: str) -> float:
        if not least <= read(text) < 1e18:
            raise ArgumentTypeError(f"{text} is not {least} or more")
        return read(text)

    return number


def add_timeout_option(add: Callable[..., Any]) -> None:
    add("--call-timeout", type=at_least(0.01, float), default=5.0, metavar="SECONDS",
        help="the silence that counts as a hang (default: 5)")  # fmt: skip


def add_depth_option(add: Callable[..., Any]) -> None:
    add("--depth", choices=list(DEPTHS), default="default", help="the effort of the search")


def add_search_options(add: Callable[..., Any]) -> None:
    """`add` is argparse's `add_argument`, or pytest's `addoption`."""
    add_depth_option(add)
    add("--time", type=at_least(0.01, float), metavar="SECONDS", help="search for this long")
    add("--corpus", metavar="DIR", help="start from the traces kept there, and keep new ones")
    add("--objects", type=int, default=2, metavar="N",
        help="objects in the exhaustive scope (default: 2)")  # fmt: skip
    add("--misuse", action="store_true", help="also try calls that callers may not rely on")
    add("--seed", type=at_least(0), metavar="N", help="repeat the run that printed this seed")
    add("--save-traces", metavar="DIR", help="write each finding there as a .trace file")
    add("--report", metavar="FILE", help="write a report: .json, .md or .html")
    add_timeout_option(add)


def add_gate_options(add: Callable[..., Any]) -> None:
    """Those of `test` and `diff`."""
    add("--traces", nargs="+", action="extend", metavar="FILE",
        help="also run the calls of these traces or recordings")  # fmt: skip
    add("--jobs", type=at_least(1), metavar="N", help="copies of the implementation run at once")
    add("--accept", metavar="FILE", help="the differences that are intended")
    add("--write-accept", metavar="FILE", help="make FILE list the differences found")
