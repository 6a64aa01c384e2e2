"""Test vectors: traces that take every transition in scope, made with no implementation."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from handlecheck.model.graph import NO_EDGE, Graph
from handlecheck.sources.walks import Walker
from handlecheck.targets.greeting import Offer
from handlespec.core.calls import Call
from handlespec.core.outcomes import HANG
from handlespec.core.step import Step
from handlespec.core.values import BASIC_DTYPES

_WALKS_IN_BATCH, _CALLS_IN_WALK = 128, 36


class Extras(NamedTuple):
    """What a call uses that a target need not offer."""

    ops: frozenset[str] = frozenset()
    dtypes: frozenset[str] = frozenset()
    accepts: frozenset[str] = frozenset()

    @classmethod
    def of(cls, calls: Sequence[Call]) -> "Extras":
        return cls(
            frozenset(call.op.name for call in calls if call.op.optional),
            frozenset(filter(None, (call.args.get("dtype") for call in calls))) - {*BASIC_DTYPES},
            frozenset(word for call in calls for word in call.needs),
        )


class VectorTour:
    """The transitions of one scope. Each is taken with as few extras as will do."""

    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        # With no harness to start it again, a driver that dies would lose the rest of the file.
        deadly = np.array([_kills_the_driver(step) for step in graph.steps])
        self._deadly_edges, self._deadly_ends = deadly[graph.step[0]], deadly[graph.end[0]]
        self._todo = self._walker(Extras.of(graph.calls)).transitions()
        self.transitions = int(self._todo.sum())

    @property
    def taken(self) -> int:
        return self.transitions - int(self._todo.sum())

    def basic(self) -> Iterator[list[Step]]:
        return self._walks(Extras())

    def optional(self) -> Iterator[list[Step]]:
        """One extra at a time, so that a target that lacks it loses little, and then all."""
        each = [Extras.of([call]) for call in self.graph.calls]
        for extras in dict.fromkeys([*each, Extras.of(self.graph.calls)]):
            if extras != Extras():
                yield from self._walks(extras)

    def _walker(self, extras: Extras) -> Walker:
        family = self.graph.family
        ops = extras.ops | {op.name for op in family.own_ops if not op.optional}
        dtypes = extras.dtypes | {*BASIC_DTYPES}
        offer = Offer(family, ops, dtypes, True, None, accepts=extras.accepts)
        walker = Walker(self.graph, [offer], misuse=False)
        walker.avoid(self._deadly_edges & (self.graph.next != NO_EDGE))
        walker.can_end &= ~self._deadly_ends
        return walker

    def _walks(self, extras: Extras) -> Iterator[list[Step]]:
        walker = self._walker(extras)
        todo = self._todo & walker.usable & (walker.tree.depth >= 0)[:, None]
        self._todo &= ~todo
        while batch := walker.cover(todo, _WALKS_IN_BATCH, _CALLS_IN_WALK):
            numbers = batch.steps[0].tolist()
            for start, stop in pairwise(batch.bounds):
                yield [self.graph.steps[number] for number in numbers[start + 1 : stop]]


def _kills_the_driver(step: Step) -> bool:
    return isinstance(step.outcome, str) and step.outcome.startswith(("crash ", HANG))
