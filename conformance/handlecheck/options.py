"""The options that the searches share, and how hard each depth tries."""

import os
from argparse import Namespace
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, Self


class Effort(NamedTuple):
    #: Scales the number of states at which a scope that does not close is cut off.
    reach: float
    #: The most calls spent on taking every transition of one scope.
    cover_calls: int
    #: The number of tests of random walks, and the calls in each.
    walk_shards: int
    walk_calls: int
    #: The same for the wide search, in which a call with new or large arguments counts as several.
    wide_shards: int
    wide_calls: int
    #: The number of Hypothesis tests, and the examples in each.
    example_shards: int
    examples: int
    #: How often, in all, ordinary lives are repeated in search of a rare leak.
    repeats: int
    #: Of the traces at boundaries, one in this many is run.
    stride: int = 1
    #: Every allocation is made to fail, and not only those of a tensor's storage.
    fails_all: bool = False


#: Where a run with `--time` keeps its traces, unless it is told another place.
DEFAULT_CORPUS = "handlecheck-corpus"

DEPTHS = {
    "quick": Effort(0.1, 4_000, 1, 12_000, 1, 16_000, 1, 6, 500, stride=7),
    "default": Effort(1, 1_000_000, 1, 60_000, 3, 120_000, 1, 25, 8_000),
    "deep": Effort(4, 20_000_000, 8, 1_000_000, 4, 400_000, 2, 100, 100_000, fails_all=True),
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
    in_process: bool = False
    #: The search ends at the first finding that is not accepted.
    stop_at_first: bool = False
    #: Files whose calls are run too.
    traces: tuple[Path, ...] = ()
    #: The seconds that a run is to take, and the folder of the traces that it keeps.
    time: float | None = None
    corpus: Path | None = None
    #: Under the laws: the choices that the target is held to, and where to write those it makes.
    profile: Path | None = None
    write_profile: Path | None = None

    @classmethod
    def of(cls, given: Namespace, jobs: int = 1) -> Self:
        named = vars(given)
        seed = given.seed
        if seed is None:  # A gate must give the same answer every time.
            gating = named.get("accept") or named.get("write_accept")
            seed = 0 if gating else int.from_bytes(os.urandom(3))
        corpus = named.get("corpus") or (named.get("time") and DEFAULT_CORPUS)
        return cls(
            DEPTHS[given.depth],
            given.objects,
            given.misuse,
            seed,
            named.get("jobs") or jobs,
            given.call_timeout,
            in_process=bool(named.get("in_process")),
            stop_at_first=named.get("maxfail") == 1,
            traces=tuple(map(Path, named.get("traces") or ())),
            time=named.get("time"),
            corpus=Path(corpus) if corpus else None,
            **{key: Path(named[key]) for key in ("profile", "write_profile") if named.get(key)},
        )
