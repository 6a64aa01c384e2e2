"""Long walks through a graph, a batch at a time, as the lines to send and the steps to expect."""

from collections.abc import Callable
from functools import cache, cached_property
from typing import NamedTuple

import numpy as np

from handlecheck.model.cache import odds_for
from handlecheck.model.cells import Ints
from handlecheck.model.graph import NO_EDGE, Graph, Tree
from handlecheck.sources.habits import Habitat, Habits
from handlespec.core.calls import Call
from handlespec.core.table import DEFINED

_NONE = -1
#: How strongly a batch favours an operation. Leaving some out reaches what a mix never would.
_SWARM = np.array([0.01, 0.3, 1, 1, 4], np.float32)
#: A probe may itself mend or disturb hidden state, so the other walks go without.
_PROBED_SHARE = 0.8
_READING_SHARE, _KEEN = 0.3, np.float32(24)
_AT_ONCE, _NEXT, _TOWARDS = np.array([1e14, 1e7, 1e3], np.float32)
#: The random calls that follow a walk's last new edge, for damage that shows only later.
_SUFFIX = 2


class Batch(NamedTuple):
    #: [side, line]: the number of each line's step.
    steps: Ints
    #: Walk `n` has the lines from `bounds[n]` to `bounds[n + 1]`, the first of them `trace`.
    bounds: list[int]
    #: [line]: the edge (state times calls, plus call) that it takes or probes after, or -1.
    edges: Ints
    #: [line]: a call of the walk, as opposed to a probe or `trace`.
    is_call: Ints


class Walker:
    def __init__(self, graph: Graph, asks: Callable[[Call], bool], misuse: bool) -> None:
        self.graph, self._rng = graph, np.random.default_rng(0)
        steps = graph.steps
        #: The number that stands for the line `trace`.
        self.opening = len(steps)
        defined = np.array([step.status == DEFINED and not step.fatal for step in steps])
        allowed = np.array([step.allowed(misuse) for step in steps])
        self.can_end: Ints = np.logical_and.reduce(allowed[graph.end])
        stays = (graph.next == np.arange(len(graph.next))[:, None]) | (graph.next < 0)
        # In a tour, calls that stay in a state go first, or the walk would have to come back.
        self._urgency = np.where(stays & (graph.next >= 0), _AT_ONCE, _NEXT)
        # In a table where `map` takes a lock, it is a call like any other.
        self._probes: Ints = graph.probes[stays[:, graph.probes].all(axis=0)]
        reads = [at for at, call in enumerate(graph.calls) if call.op.reads]
        #: The probes, and then the calls that read bytes.
        self._looks = np.array(list(dict.fromkeys([*self._probes.tolist(), *reads])), np.intp)
        asked = np.array(list(map(asks, graph.calls)))
        self._shows: Ints = np.logical_and.reduce(defined[graph.step[:, :, self._looks]])
        self._shows &= stays[:, self._looks] & asked[self._looks]
        self._asked = (graph.next != NO_EDGE) & asked
        self.usable = self._asked.copy()
        self._weights = odds_for(graph) * self.usable
        self._writes = np.array([call.op.access and not call.op.returns for call in graph.calls])
        self._starts = np.array([start[:2] for start in graph.starts])
        longest = max(len(setups[0]) for _, _, setups in graph.starts)
        self._setups = np.array(
            [[[self.opening, *s] + [_NONE] * (longest - len(s)) for s in setups]
             for _, _, setups in graph.starts]
        ).transpose(1, 0, 2)  # fmt: skip
        self._start_of = np.zeros(len(graph.next), np.intp)
        self._start_of[self._starts[:, 0]] = np.arange(len(self._starts))
        self._batches = 0

    @property
    def share(self) -> float:
        """Of the walks, beside those of other scopes. A larger scope has more to hide."""
        return float(len(self.graph.next) ** 0.6)

    @cached_property
    def tree(self) -> Tree:
        return self.graph.tree(self.usable)

    @cached_property
    def habitat(self) -> Habitat:
        return Habitat(self.graph)

    @property
    def variety(self) -> float:
        """Of the long walks, beside those of other scopes: how much they could go on doing."""
        return 0.1 + float((self.habitat.moves & self.usable).any(axis=0).sum())

    def seed(self, *entropy: int) -> None:
        self._rng, self._batches = np.random.default_rng(entropy), 0

    def transitions(self) -> Ints:
        """The edges that a tour is to take. Probes come after every call anyway."""
        tree = self.tree if (self.usable == self._asked).all() else self.graph.tree(self._asked)
        edges: Ints = self._asked & (tree.depth >= 0)[:, None]
        edges[:, self._probes] = False
        return edges

    def avoid(self, edges: Ints) -> None:
        """Takes none of these edges from now on."""
        self.usable &= ~edges
        self._weights *= self.usable
        self._shows &= ~edges[:, self._looks]
        vars(self).pop("tree", None)

    def cover(self, todo: Ints, count: int, length: int) -> Batch | None:
        """Walks that go straight to edges still `todo`, the nearer first, and strike them off."""
        todo &= self.usable & (self.tree.depth >= 0)[:, None]
        if not len(waiting := np.flatnonzero(todo.any(axis=1))):
            return None
        goals = waiting[:: max(1, len(waiting) // count // 8)][:count]
        planned, starts = self._shortest_ways(goals)
        return self._lines(starts, self._walk(planned, starts, length, self._towards(todo), todo))

    def dive(self, count: int, length: int = 16) -> Batch:
        """Short walks from the start, by the odds alone. They find most faults soonest."""
        starts = self._rng.integers(len(self._starts), size=count)
        # The tables know nothing of contents, so some walks write often and then read it all.
        reading = self._rng.random(count) < _READING_SHARE
        favour = np.where(self._writes & reading[:, None], _KEEN, np.float32(1))
        path = self._walk(np.zeros((count, 0), np.intp), starts, length, self._at_random(favour))
        return self._lines(starts, path, True, reading)

    def wander(self, count: int) -> Batch:
        """Random walks, for faults in state that the specification does not have."""
        rng, self._batches = self._rng, self._batches + 1
        if self._batches % 2:
            return self.dive(count, int(rng.choice((16, 28))))
        # Half set out from the start, since hidden state depends on the way to a state.
        anywhere = rng.choice(np.flatnonzero(self.tree.depth >= 0), count)
        goals = np.where(rng.random(count) < 0.5, anywhere, rng.choice(self._starts[:, 0], count))
        probing = rng.random() < _PROBED_SHARE
        # Each walker favours operations of its own choosing.
        favour = rng.choice(_SWARM, (count, self.graph.ops.max() + 1))[:, self.graph.ops]
        length, choose = int(rng.choice((14, 28, 28, 60))), self._at_random(favour, probing)
        planned, starts = self._shortest_ways(goals)
        return self._lines(starts, self._walk(planned, starts, length, choose), probing)

    def dwell(self, count: int, length: int) -> Batch:
        """Long walks by habit, from states with many ways to go and come back."""
        room = ((self.habitat.moves & self.usable).sum(axis=1) + 0.01) * (self.tree.depth >= 0)
        goals = self._rng.choice(len(room), count, p=room / room.sum())
        planned, starts = self._shortest_ways(goals)
        habits = Habits(self.habitat, count, planned.shape[1] + length, self._rng)

        def choose(state: Ints) -> Ints:
            return habits.note(self._draw(habits.odds(state) * self.usable.take(state, axis=0)))

        probing = self._rng.random(count) < _PROBED_SHARE
        return self._lines(starts, self._walk(planned, starts, length, choose), probing)

    def _walk(
        self, planned: Ints, start: Ints, length: int, choose: Callable[[Ints], Ints],
        todo: Ints | None = None,
    ) -> Ints:  # fmt: skip
        """From each `start`, the `planned` calls and then up to `length` more."""
        graph, count, on_the_way = self.graph, len(start), (planned >= 0).sum(axis=1)
        state, naming = self._starts[start, 0], graph.after_turn[0, self._starts[start, 1]]
        going, idle = np.ones(count, bool), np.zeros(count, np.intp)
        path = []
        for at in range(planned.shape[1] + length):
            call = choose(state)
            if at < planned.shape[1]:
                call = np.where(planned[:, at] >= 0, planned[:, at], call)
            edge = state * len(graph.calls) + call
            going = going & self.usable.take(edge)
            if todo is not None:
                idle = np.where(todo.take(edge) | (at <= on_the_way), 0, idle + 1)
                going &= idle <= _SUFFIX
                todo.put(edge[going], False)
            after = np.where(going, graph.next.take(edge), state)
            turned = graph.after_turn[naming, graph.turn.take(edge) * going]
            path.append((going, state, call, naming, after, turned))
            going = going & (after >= 0)
            state, naming = np.maximum(after, 0), turned
            if not going.any():
                break
        return np.array(path).transpose(1, 2, 0)

    def _at_random(self, favour: Ints, probing: bool = True) -> Callable[[Ints], Ints]:
        favour[..., self._probes] *= not probing
        return lambda state: self._draw(self._weights.take(state, axis=0) * favour)

    def _towards(self, todo: Ints) -> Callable[[Ints], Ints]:
        pull = np.where(np.append(todo.any(axis=1), [False, False]), _TOWARDS, np.float32(1))

        def choose(state: Ints) -> Ints:
            odds = self._weights.take(state, axis=0)
            odds[:, self._probes] = 0
            odds += self._urgency.take(state, axis=0) * todo.take(state, axis=0)
            odds *= pull.take(self.graph.next.take(state, axis=0))
            return self._draw(odds)

        return choose

    def _draw(self, odds: Ints) -> Ints:
        """One call for each row of odds: that which wins a race of exponential clocks."""
        speeds = _speeds(1 << max(16, odds.size.bit_length() + 1))
        start = self._rng.integers(len(speeds) - odds.size)
        odds *= speeds[start : start + odds.size].reshape(odds.shape)
        return odds.argmax(axis=1)

    def _shortest_ways(self, goals: Ints) -> tuple[Ints, Ints]:
        tree, state = self.tree, goals.copy()
        planned = np.full((len(goals), tree.depth[goals].max()), _NONE)
        while len(away := np.flatnonzero(tree.depth[state] > 0)):
            planned[away, tree.depth[state[away]] - 1] = tree.call[state[away]]
            state[away] = tree.parent[state[away]]
        return planned, self._start_of[state]

    def _lines(
        self, start: Ints, path: Ints, probing: Ints | bool = True, reading: Ints | None = None
    ) -> Batch:
        """`probing` is of all the walks, or of each."""
        graph = self.graph
        made, state, call, naming, after, turned = path
        made = made.astype(bool)
        probes = len(self._probes)
        looks = self._looks[: probes if reading is None else None]
        paint = self._rng.integers(len(graph.repainted), size=made.shape)
        calls = graph.repainted[paint, graph.renamed[naming, graph.step[:, state, call]]]
        calls = np.where(made, calls, _NONE)
        shown = (made & (after >= 0))[..., None] & self._shows[after][..., : len(looks)]
        shown[..., :probes] &= np.reshape(probing, (-1, 1, 1))
        if reading is not None:
            wrote = self._writes[call] & made & reading[:, None]
            news = np.logical_or.accumulate(wrote, axis=1) & (wrote | (after != state))
            shown[..., probes:] &= news[..., None]
        views = graph.renamed[turned[..., None], graph.step[:, after[..., None], looks]]
        body = np.concatenate([calls[..., None], np.where(shown, views, _NONE)], axis=-1)
        last = after[:, -1]
        ends = (after >= 0).all(axis=1) & self.can_end[last]
        sides, count = len(body), len(start)
        parts = (
            self._setups[:, start],
            body.reshape(sides, count, -1),
            np.where(ends, graph.end[:, last], _NONE)[..., None],
        )
        steps = np.concatenate(parts, axis=-1)
        sent = steps[0] >= 0
        edges, is_call = np.full(sent.shape, _NONE), np.ones(sent.shape, bool)
        middle = slice(parts[0].shape[-1], -1)
        blamed = np.repeat((state * len(graph.calls) + call)[..., None], body.shape[-1], axis=-1)
        blamed[..., 1 + probes :] = after[..., None] * len(graph.calls) + looks[probes:]
        edges[:, middle] = blamed.reshape(count, -1)
        is_call[:, middle] = np.tile(np.arange(body.shape[-1]) == 0, body.shape[-2])
        is_call[:, 0] = False
        bounds = [0, *sent.sum(axis=1).cumsum().tolist()]
        return Batch(steps[:, sent], bounds, edges[sent], is_call[sent])


@cache
def _speeds(count: int) -> Ints:
    """Drawn once and used from a random place on, which is far cheaper than drawing afresh."""
    return 1 / (np.random.default_rng(0).standard_exponential(count, np.float32) + np.float32(1e-9))
