"""How likely a walk is to take each edge of a graph.

Left to chance, a walk soon closes off most of what could happen: it destroys an object, or never
sets a pool up. So the odds are fitted, from the tables alone, until every row, and every picture
that the probes can show, comes up about as often as any other.
"""

from collections import Counter
from collections.abc import Hashable

import numpy as np

from handlecheck.model.cells import Ints, numbered
from handlecheck.model.graph import NO_EDGE, Graph
from handlespec.core.outcomes import Pointer
from handlespec.core.step import Step
from handlespec.core.values import Space

_ROUNDS = 5
#: The odds are fitted for walks of about this many calls, each counting for less than the last.
_HORIZON, _DISCOUNT = 18, 0.9
#: Beside the fitted odds, which add up to 1: for calls that change nothing, and for any call.
_STAYING, _ANY = 0.15, 0.15


def odds_of(graph: Graph) -> Ints:
    """[state, call]. Every edge has some chance."""
    # So that an operation weighs the same however many arguments it is tried with.
    share = graph.variants**-0.7
    stays = graph.next == np.arange(len(graph.next))[:, None]
    plain = share * (graph.next != NO_EDGE)
    odds: Ints = _scaled(plain, _ANY) + _scaled(plain * stays, _STAYING)
    state, call = np.nonzero((graph.next >= 0) & ~stays)
    odds[state, call] += _fitted(graph, state, call, share[call].astype(float))
    return odds


def _scaled(odds: Ints, total: float) -> Ints:
    return odds * (total / (odds.sum(axis=1, keepdims=True) + 1e-9))


def _fitted(graph: Graph, state: Ints, call: Ints, chance: Ints) -> Ints:
    """In each round, an edge gains as much as the walks through it meet what is rare so far."""
    count, after = len(graph.next), graph.next[state, call].astype(np.intp)
    rows = numbered(step.rows for step in graph.steps)[graph.step[0][state, call]]
    kinds = rows, _pictures(graph)[after]
    starts = np.bincount([start[0] for start in graph.starts], minlength=count)
    chance /= np.bincount(state, chance, count)[state]
    for _ in range(_ROUNDS):
        visits: Ints = starts
        for _ in range(_HORIZON):
            visits = starts + _DISCOUNT * np.bincount(after, visits[state] * chance, count)
        uses = visits[state] * chance + 1e-12
        worth = rarity = sum(1 / np.bincount(kind, uses)[kind] / _count(kind) for kind in kinds)
        for _ in range(_HORIZON):
            worth = rarity + _DISCOUNT * np.bincount(state, chance * worth, count)[after]
        chance *= worth
        chance /= np.bincount(state, chance, count)[state]
    return chance


def _count(kind: Ints) -> int:
    return int(np.count_nonzero(np.bincount(kind)))


def _pictures(graph: Graph) -> Ints:
    """[state]: a number for what its probes show, whatever the names."""
    shown = list(map(tuple, graph.step[0][:, graph.probes].tolist()))
    pictures = {each: _picture([graph.steps[n] for n in each]) for each in set(shown)}
    return numbered(map(pictures.get, shown))


def _picture(probes: list[Step]) -> Hashable:
    """Each probe's rows and, for the implementation's own memory, its extent and its sharers."""
    own = {
        step: step.outcome
        for step in probes
        if isinstance(step.outcome, Pointer) and step.outcome.address.space is Space.BLOCK
    }
    sharers = Counter(pointer.address.base for pointer in own.values())
    places = {step: (sharers[at.address.base], *at[1:]) for step, at in own.items()}
    return tuple(sorted((step.rows, places.get(step, ())) for step in probes))
