"""The options that the searches share, and how hard each depth tries."""

import os
from argparse import Namespace
from dataclasses import dataclass
from typing import NamedTuple, Self


class Effort(NamedTuple):
    #: Scales the number of states at which a scope that does not close is cut off.
    reach: float
    #: The most calls spent on taking every transition of one scope.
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
