"""Test vectors: traces that take every transition in scope, made with no implementation."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from random import Random
from typing import NamedTuple

import numpy as np

from handlecheck.engine.planner import Planner
from handlecheck.model.graph import NO_EDGE, Graph
from handlecheck.sources.walks import Walker
from handlespec import Spec
from handlespec.core.caller import END
from handlespec.core.calls import Call
from handlespec.core.outcomes import HANG, Pointer
from handlespec.core.step import Step
from handlespec.core.values import BASIC_DTYPES, Space

_WALKS_IN_BATCH, _CALLS_IN_WALK = 128, 36
_STATES_TOUCHED, _MOST_TOUCHED = 100, 64


class Extras(NamedTuple):
    """What a call uses that a target need not offer."""

    ops: frozenset[str] = frozenset()
    dtypes: frozenset[str] = frozenset()
    accepts: frozenset[str] = frozenset()

    @classmethod
    def of(cls, calls: Sequence[Call]) -> Extras:
        return cls(
            frozenset(call.op.name for call in calls if call.op.optional),
            frozenset(filter(None, (call.args.get("dtype") for call in calls))) - {*BASIC_DTYPES},
            frozenset(word for call in calls for word in call.needs),
        )

    def suffice_for(self, call: Call) -> bool:
        return all(used <= given for used, given in zip(Extras.of([call]), self, strict=True))


class VectorTour:
    """The transitions of one scope. Each is taken with as few extras as will do."""

    def __init__(self, spec: Spec, graph: Graph) -> None:
        self._spec, self.graph = spec, graph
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

    def through_mappings(self) -> Iterator[list[Step]]:
        """In a sample of states, bytes go through addresses such as `h0+0`."""
        tree = self._walker(Extras()).tree
        reached = np.flatnonzero(tree.depth >= 0)
        for state in reached[:: 1 + len(reached) // _STATES_TOUCHED].tolist():
            if steps := _with_mappings_touched(self._spec, self.graph.path(tree, state)):
                yield steps

    def _walker(self, extras: Extras) -> Walker:
        walker = Walker(self.graph, extras.suffice_for, misuse=False)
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


def _with_mappings_touched(spec: Spec, calls: Sequence[Call]) -> list[Step]:
    """`calls`, then a write through each address that they have shown, and then a read of each."""
    trace = Planner(spec, Extras().suffice_for, misuse=False, steering=None)
    for call in calls:
        trace.add(call)
    trace.probe()
    sizes = {
        step.call.names[0]: min(due.extent, _MOST_TOUCHED)
        for step in trace.steps
        if isinstance(due := step.outcome, Pointer) and step.call.names
        if due.address.space is Space.BLOCK and due.extent
    }
    touched = []
    for at, (name, size) in enumerate(sizes.items()):
        data = Random(at).randbytes(size).hex()
        touched.append(trace.add(spec.family.call(f"poke {name}+0 {data}")))
    for name, size in sizes.items():
        trace.add(spec.family.call(f"peek {name}+0 size={size}"))
    trace.add(END)
    return trace.steps if any(touched) and not _kills_the_driver(trace.steps[-1]) else []
