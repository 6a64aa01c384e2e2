"""Short walks through all the scopes, made once and kept."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from handlecheck.model.cells import Ints
from handlecheck.sources.walks import Walker
from handlespec.core.calls import Call
from handlespec.core.family import Family

_IN_STOCK = 4096


class Stock(NamedTuple):
    #: As `Step.identity` gives them.
    steps: list[tuple[Any, ...]]
    #: [line]: a number of a step, or -1 for `trace`.
    lines: Ints
    is_call: Ints
    bounds: Ints

    def walks(self, family: Family) -> list[list[Call]]:
        """Without their probes."""
        calls = np.array([*(family.call(step[0]) for step in self.steps), None], object)
        spans = (slice(*span) for span in pairwise(self.bounds.tolist()))
        return [calls[self.lines[span][self.is_call[span]]].tolist() for span in spans]


def stock_of(walkers: Sequence[Walker]) -> Stock:
    steps: dict[tuple[Any, ...], int] = {}
    lines: list[int] = []
    is_call, bounds = [], [0]
    shares = sum(walker.share for walker in walkers)
    for walker in walkers:
        batch = walker.dive(int(_IN_STOCK * walker.share / shares) + 1)
        identities = [step.identity for step in walker.graph.steps]
        numbers = {walker.opening: -1} | {
            number: steps.setdefault(identities[number], len(steps))
            for number in sorted(set(batch.steps[0].tolist()) - {walker.opening})
        }
        bounds += (len(lines) + bound for bound in batch.bounds[1:])
        lines += map(numbers.__getitem__, batch.steps[0].tolist())
        is_call += batch.is_call.tolist()
    return Stock(
        list(steps),
        np.array(lines, np.min_scalar_type(~len(steps))),
        np.array(is_call),
        np.array(bounds),
    )
