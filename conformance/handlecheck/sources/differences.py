"""Traces that may show a difference, taken from a graph of both sides."""

from collections.abc import Callable, Hashable, Iterator
from functools import partial

import numpy as np

from handlecheck.engine.campaign import Campaign
from handlecheck.model.cells import Ints, numbered
from handlecheck.model.graph import NO_EDGE, Graph, Tree
from handlecheck.sources.tour import Tours
from handlespec.core.caller import END
from handlespec.core.calls import Call
from handlespec.core.context import NO_OBJECT
from handlespec.core.outcomes import Pointer, Read
from handlespec.core.scope import Scope
from handlespec.core.step import Step, Wrote
from handlespec.core.table import ABSENT, DEFINED, MISUSE
from handlespec.core.values import NAME_PATTERN

#: So that the arrays in between stay in the processor's cache.
_STATES_AT_ONCE = 1 << 10


def _visible(step: Step) -> Hashable:
    outcome = step.outcome
    shown = str(outcome) if isinstance(outcome, Pointer) else outcome
    return step.status, shown, tuple(event for event in step.events if isinstance(event, Wrote))


def _look(step: Step) -> Hashable:
    """A step apart from names."""
    outcome = step.outcome
    if isinstance(outcome, Pointer | Read):
        marks = outcome.marks if isinstance(outcome, Pointer) else outcome.zeroed
        return _nameless(step.call), step.status, outcome.address.space, marks
    return _nameless(step.call), step.status, NAME_PATTERN.sub("", outcome)


def _nameless(call: Call) -> str:
    return NAME_PATTERN.sub("", call.text)


def differences(tours: Tours, scope: Scope, campaign: Campaign) -> str | None:
    if not (tour := tours.tour(scope)):
        return None
    graph, statistics = tour.graph, campaign.statistics
    if len(graph.step) > 1:
        reads = [call for call in graph.calls if call.op.reads]
        _search(graph, campaign.oracle.misuse, partial(_confirm, campaign, reads))
    if campaign.oracle.targets:
        return None
    taken = graph.step[-1][graph.next != NO_EDGE]
    statistics.calls += len(taken)
    statistics.checked += len(taken)
    for number in np.flatnonzero(np.bincount(taken)).tolist():
        statistics.rows.update(graph.steps[number].rows)
    return tour.describe()


def _confirm(campaign: Campaign, reads: list[Call], calls: list[Call]) -> bool:
    def ways() -> Iterator[tuple[list[Call], list[Call]]]:
        yield calls, calls
        # It may take earlier addresses, or later reads, to see what the last call did.
        probed = [*(step.call for step in campaign.oracle.plan(calls[:-1], True).steps), calls[-1]]
        yield from ((probed, probed), (calls + reads, calls))

    for trace, last in ways():
        failures = list(campaign.replayer.failures(trace))
        if failure := next((each for each in failures if len(each.calls) >= len(last)), None):
            first, length = failures[0], len(failure.calls)
            if failure is first or campaign.triage.is_news(first.symptom, failure.symptom, length):
                campaign.triage.add(failure)
            return True
    return False


def _search(graph: Graph, misuse: bool, confirm: Callable[[list[Call]], bool]) -> None:
    """Has `confirm` try each difference, by every way to it that does not contain a simpler one."""
    state, call, look = _differing(graph, misuse)
    if not len(state):
        return
    tree = graph.tree()
    ways = _calls_on_the_way(graph, tree)
    order = np.argsort(tree.depth[state], kind="stable")
    state, call, look = state[order], call[order], look[order]
    for one in np.flatnonzero(np.bincount(look)):
        edges = np.flatnonzero(look == one)
        masks = ways[state[edges]]
        while len(edges):
            at, mask = edges[0], masks[0]
            last = int(call[at]) if call[at] < len(graph.calls) else None
            calls = graph.path(tree, int(state[at]), last) + [END] * (last is None)
            # Names of blocks may differ where nothing else does; that rules out no longer way.
            spent = masks & mask == mask if confirm(calls) else masks == mask
            edges, masks = edges[~spent], masks[~spent]


def _differing(graph: Graph, misuse: bool) -> tuple[Ints, Ints, Ints]:
    """The state, call and look of each edge on which the sides differ. `end` is one more call."""
    steps, found = graph.steps, []
    visible = numbered(map(_visible, steps)).astype(np.int32)
    looks = numbered(map(_look, steps))
    status = np.array([ABSENT if s.rows == (NO_OBJECT,) else s.status for s in steps], np.int8)
    for first in range(0, len(graph.next), _STATES_AT_ONCE):
        some = slice(first, first + _STATES_AT_ONCE)
        taken = np.concatenate([graph.step[:, some], graph.end[:, some, None]], axis=-1)
        edges = np.flatnonzero(taken[0] != taken[1])
        old, new = taken.reshape(2, -1).take(edges, axis=1).astype(np.intp)
        before, after = status.take(old), status.take(new)
        least = np.minimum(before, after)
        # Two kinds of misuse differ only for those who ask; a move out of misuse always counts.
        counts = (least == DEFINED) | ((least == MISUSE) & (misuse | (before != after)))
        kept = np.flatnonzero(counts & (visible.take(old) != visible.take(new)))
        state, call = np.divmod(edges.take(kept).astype(np.int32), taken.shape[-1])
        look = looks.take(old.take(kept)) * len(steps) + looks.take(new.take(kept))
        found.append((first + state, call, look))
    state, call, look = map(np.concatenate, zip(*found, strict=True))
    return state, call, look


def _calls_on_the_way(graph: Graph, tree: Tree) -> Ints:
    """For each state, a bit for each call, apart from names, on the shortest way to it."""
    bits: dict[str, int] = {}

    def bit(call: Call) -> int:
        return bits.setdefault(_nameless(call), 1 << len(bits) % 63)

    of_call = np.array(list(map(bit, graph.calls)))
    ways = np.zeros(len(graph.next), np.int64)
    for state, _, setups in reversed(graph.starts):
        ways[state] = sum({bit(graph.steps[number].call) for number in setups[0]})
    for depth in range(1, tree.depth.max() + 1):
        level = np.flatnonzero(tree.depth == depth)
        ways[level] = ways[tree.parent[level]] | of_call[tree.call[level]]
    return ways
