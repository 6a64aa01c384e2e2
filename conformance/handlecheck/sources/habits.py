"""Chooses the calls of long walks: a few for several rounds, then a few others, and so on.

A fault of a long history mostly needs some pattern to go on for a while, and then to be broken.
A free walk seldom repeats itself, and soon makes a call that cannot be undone, such as `destroy`.
"""

from functools import cached_property

import numpy as np

from handlecheck.model.cells import Ints, numbered
from handlecheck.model.graph import Graph
from handlespec.core.calls import QUERY

#: The calls in one round, and the free ones between two habits.
_PERIODS, _BREAKS = np.array([1, 2, 2, 3, 3, 3, 4, 4, 4, 5, 6]), np.array([0, 1, 1, 2, 2, 3, 5])
#: Three rounds show an instrumented target's counts rising, and the wide search does the rest.
_ROUNDS = np.array([3, 3, 3, 3, 3, 3, 3, 6, 10, 16, 35])
_FAVOUR = np.array([0.3, 1, 1, 4], np.float32)
#: The odds of a call that can be undone, within a habit and in a break.
_IN_A_HABIT, _IN_A_BREAK = np.float32(6000), np.float32(6)
#: Those of one on the same object as the last, and of the one that a habit asks for.
_SAME_OBJECT, _AGAIN = np.float32(8), np.float32(1e14)


class Habitat:
    """Where in a graph a walk can stay for long."""

    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        states = np.arange(len(graph.next), dtype=np.int32)
        earliest, ahead = states, np.where(graph.next < 0, states[:, None], graph.next)
        while ((reached := earliest[ahead].min(axis=1)) < earliest).any():
            earliest = np.minimum(earliest, reached)
        #: The edges after which a walk can still get as far back towards the start as before.
        self.undoable: Ints = (earliest[ahead] == earliest[:, None]) & (graph.next >= 0)
        #: Of those, the ones that lead to another state.
        self.moves: Ints = self.undoable & (ahead != states[:, None])

    @cached_property
    def odds(self) -> Ints:
        """[last call, call]. Moving bytes is much of what a caller does, and asking is little."""
        calls = self.graph.calls
        odds = self.graph.variants**-0.4
        odds *= [
            1.3 if call.op.access else 0.15 if call.op.effect is QUERY else 1 for call in calls
        ]
        odds[self.graph.probes] = 0.3
        subjects = numbered(call.subject for call in calls)
        general = np.array([not call.names for call in calls])
        related = (subjects[:, None] == subjects) | general | general[:, None]
        # A round that makes one call twice running is seldom better than one that makes it once.
        twice = np.eye(len(calls), dtype=np.float32)
        return np.where(related, _SAME_OBJECT * odds, odds) * (1 - 0.8 * twice)


class Habits:
    """Of a batch of walks."""

    def __init__(self, habitat: Habitat, count: int, length: int, rng: np.random.Generator) -> None:
        self._habitat, self._walks, self._at = habitat, np.arange(count), 0
        ops = habitat.graph.ops
        self._favour = rng.choice(_FAVOUR, (count, ops.max() + 1))[:, ops]
        period, rounds, pause = (
            rng.choice(choices, count * length // 3 + 1) for choices in (_PERIODS, _ROUNDS, _BREAKS)
        )
        # Each habit is a first round, the others and a break. One sequence is cut up for all walks.
        spans = np.stack([period, period * (rounds - 1), pause], axis=1).ravel()

        def by_call(*parts: Ints | np.float32 | int) -> Ints:
            values = np.stack(np.broadcast_arrays(*parts, period)[:3], axis=1).ravel()
            return values.repeat(spans)[: count * length].reshape(count, length).T

        #: [time, walk]: how long ago the call that is to be repeated was made, or 0.
        self._lag = by_call(0, period, 0)
        self._staying = by_call(_IN_A_HABIT, _IN_A_HABIT, _IN_A_BREAK)
        self._made = rng.integers(len(ops), size=(length, count))

    def odds(self, state: Ints) -> Ints:
        """[walk, call], for the next call."""
        at, walks, habitat = self._at, self._walks, self._habitat
        odds: Ints = self._favour * habitat.odds.take(self._made[at - 1], axis=0)
        odds *= habitat.undoable.take(state, axis=0) * self._staying[at, :, None] + 1
        odds *= habitat.moves.take(state, axis=0) + np.float32(0.7)
        odds[walks, self._made[at - self._lag[at], walks]] += _AGAIN * self._lag[at]
        return odds

    def note(self, calls: Ints) -> Ints:
        self._made[self._at] = calls
        self._at += 1
        return calls
