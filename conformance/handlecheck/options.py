"""The options that the searches share, and how hard each depth tries."""

import os
from argparse import ArgumentTypeError, Namespace
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple, Self


class Effort(NamedTuple):
    #: Scales the number of states at which a slice that does not close is cut off.
    reach: float
    #: The most calls spent on taking every transition of one slice.
    cover_calls: int
    #: The number of tests of random walks, and the calls in each.
    walk_shards: int
    walk_calls: int
    #: The number of blended walks in each of as many tests as Hypothesis has.
    blends: int
    #: The number of Hypothesis tests, and the examples in each.
    example_shards: int
    examples: int
    #: Of the traces at boundaries, one in this many is run.
    sweep_stride: int = 1


DEPTHS = {
    "quick": Effort(0.1, 4_000, 1, 12_000, 60, 1, 12, 7),
    "default": Effort(1, 1_000_000, 2, 60_000, 600, 1, 32),
    "deep": Effort(4, 20_000_000, 8, 1_000_000, 1200, 2, 50),
}


@dataclass(frozen=True)
class Options:
    effort: Effort = DEPTHS["default"]
    objects: int = 2
    misuse: bool = False
    seed: int = 0
    #: Drivers at work at once.
    jobs: int = 1
    timeout: float = 5

    @classmethod
    def of(cls, given: Namespace, jobs: int = 1) -> Self:
        # A gate must give the same answer every time.
        gating = getattr(given, "accept", None) or getattr(given, "write_accept", None)
        seed = (
            given.seed if given.seed is not None else 0 if gating else int.from_bytes(os.urandom(3))
        )
        return cls(DEPTHS[given.depth], given.objects, given.misuse, seed, jobs, given.call_timeout)


def at_least(least: float, read: Callable[[str], float] = int) -> Callable[[str], float]:
    def number(text: str) -> float:
        if not least <= read(text) < 1e18:
            raise ArgumentTypeError(f"{text} is not {least} or more")
        return read(text)

    return number


def add_timeout_option(add: Callable[..., Any]) -> None:
    add("--call-timeout", type=at_least(0.01, float), default=5.0, metavar="SECONDS",
        help="the silence that counts as a hang (default: 5)")  # fmt: skip


def add_search_options(add: Callable[..., Any]) -> None:
    """`add` is argparse's `add_argument`, or pytest's `addoption`."""
    add("--depth", choices=list(DEPTHS), default="default", help="the effort of the search")
    add("--objects", type=int, default=2, metavar="N",
        help="objects in the exhaustive scope (default: 2)")  # fmt: skip
    add("--misuse", action="store_true", help="also try calls that callers may not rely on")
    add("--seed", type=at_least(0), metavar="N", help="repeat the run that printed this seed")
    add("--save-traces", metavar="DIR", help="write each finding there as a .trace file")
    add("--report", metavar="FILE", help="write a report: .json, .md or .html")
    add_timeout_option(add)


def add_accept_options(add: Callable[..., Any]) -> None:
    add("--accept", metavar="FILE", help="the differences that are intended")
    add("--write-accept", metavar="FILE", help="make FILE list the differences found")
