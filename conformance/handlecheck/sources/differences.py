"""Traces that may show a difference, taken from a graph of both sides."""

from collections.abc import Callable, Hashable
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
    # It may take earlier addresses, or later reads, to see what the last call did.
    probed = [*(step.call for step in campaign.oracle.plan(calls[:-1], True).steps), calls[-1]]
    for trace, last in ((calls, calls), (probed, probed), (calls + reads, calls)):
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
    steps = graph.steps
    visible, looks = numbered(map(_visible, steps)), numbered(map(_look, steps))
    old, new = np.concatenate([graph.step, graph.end[..., None]], axis=-1)
    edges = np.flatnonzero(old != new)
    edges = edges[visible.take(old.take(edges)) != visible.take(new.take(edges))]
    (state, call), old, new = np.divmod(edges, old.shape[1]), old.take(edges), new.take(edges)
    status = np.array([ABSENT if step.rows == (NO_OBJECT,) else step.status for step in steps])
    least = np.minimum(status[old], status[new])
    # Two kinds of misuse differ only for those who ask; a move out of misuse always counts.
    counts = (least == DEFINED) | ((least == MISUSE) & (misuse | (status[old] != status[new])))
    return state[counts], call[counts], (looks[old] * len(steps) + looks[new])[counts]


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
