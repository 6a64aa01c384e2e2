"""Walks through the explored states: at random, and a tour that takes every transition."""

from collections.abc import Iterator
from functools import cached_property
from itertools import cycle, pairwise
from zlib import crc32

import numpy as np

from handlecheck.engine.campaign import Campaign, Then
from handlecheck.engine.oracle import Oracle
from handlecheck.engine.plan import Plan, Verdict
from handlecheck.model.cache import graph_of, scopes_of
from handlecheck.model.cells import Ints
from handlecheck.model.graph import NO_EDGE, Graph
from handlecheck.options import DEPTHS, Options
from handlecheck.sources.walks import Batch, Walker
from handlespec.core.scope import Scope

_SAMPLES = 1000
_LONG_WALK, _LONG_WALKS_AT_ONCE = 100, 160


class Tours:
    """The scopes of one oracle's guides, each explored when it is first needed."""

    def __init__(self, oracle: Oracle, options: Options) -> None:
        self._oracle, self._options = oracle, options
        # Where a graph only suggests calls, a small one serves as well as a large one.
        reach = options.effort.reach if oracle.trusts_guides else DEPTHS["quick"].reach
        self.scopes = scopes_of(oracle.guides[0].family, options.objects, reach)
        self._tours: dict[str, Tour | None] = {}
        #: Some of the random walks so far.
        self.samples: list[Plan] = []

    def tour(self, scope: Scope, purpose: str = "") -> Tour | None:
        if scope.name not in self._tours:
            graph = graph_of(self._oracle.guides, scope, self._oracle.misuse)
            self._tours[scope.name] = Tour(graph, self._oracle) if graph else None
        if (tour := self._tours[scope.name]) and purpose:
            tour.walker.seed(self._options.seed, crc32(f"{scope.name} {purpose}".encode()))
        return tour

    def wander(self, shard: int, campaign: Campaign) -> str:
        """Random walks through each scope in turn."""
        budget = campaign.budget(self._options.effort.walk_calls)
        tours = [tour for scope in self.scopes if (tour := self.tour(scope, f"walks {shard}"))]
        tours.sort(key=lambda tour: -len(tour.graph.next))
        scale = 1 + budget / 500_000
        for number, tour in enumerate(cycle(tours)):
            if campaign.spent >= budget or number > 20 + budget / 500 or campaign.stopped:
                break
            # Small batches first, so that a fault shows at once.
            largest = min(512, budget // 300 + 4, int(tour.walker.share * scale) + 8)
            batch = tour.walker.wander(min(96 * (1 + number // len(tours)), largest))
            plans = tour.send(campaign, batch)
            self.samples += plans[: max(_SAMPLES - len(self.samples), 0)]
        return f"random walks through {len(tours)} scopes: {campaign.spent:,} calls"

    def dwell(self, shard: int, hear: Then, campaign: Campaign) -> str | None:
        """Long walks. `hear` is told of each, with the target's feedback."""
        effort = self._options.effort
        budget = campaign.budget(min(effort.walk_calls, effort.wide_calls))
        tours = [tour for scope in self.scopes if (tour := self.tour(scope, f"habits {shard}"))]
        shares = [tour.walker.variety for tour in tours]
        for tour, share in zip(tours, shares, strict=True):
            count = int(budget * share / sum(shares) / _LONG_WALK)
            for done in range(0, count, _LONG_WALKS_AT_ONCE):
                if not campaign.stopped:
                    size = min(count - done, _LONG_WALKS_AT_ONCE)
                    tour.send(campaign, tour.walker.dwell(size, _LONG_WALK), hear)
        return f"long walks that repeat themselves: {campaign.spent:,} calls" if tours else None

    def cover(self, scope: Scope, campaign: Campaign) -> str | None:
        tour = self.tour(scope, "cover")
        return tour.cover(campaign) if tour else None


class Tour:
    """One scope, on one oracle. Its walks steer round the edges that block them."""

    def __init__(self, graph: Graph, oracle: Oracle) -> None:
        self.graph, self._oracle = graph, oracle
        #: The edges that the implementation has taken, rightly or not.
        self._taken = np.zeros(graph.next.shape, bool)
        self._deadly: set[tuple[str, ...]] = set()
        self._steps = np.array([*graph.steps, None], object)

    @cached_property
    def walker(self) -> Walker:
        return Walker(self.graph, self._oracle.asks, self._oracle.misuse)

    def cover(self, campaign: Campaign) -> str:
        """Takes every edge, unless the budget runs out or deviations stand in the way."""
        graph, walker, effort = self.graph, self.walker, campaign.options.effort
        wanted, left = walker.transitions(), self._taken.size + 1
        if not self._oracle.trusts_guides:
            budget = campaign.budget(min(effort.cover_calls, effort.walk_calls) // 3)
            for batch in self._covering(campaign, wanted, budget, 4):
                self.send(campaign, batch)
            return f"{graph.scope.name}: {graph.scope.description}; {campaign.spent:,} calls"
        self._taken[:] = False
        # Walks that were blocked leave edges for another round.
        while left > (left := int((todo := wanted & ~self._taken & walker.usable).sum())):
            for batch in self._covering(campaign, todo, campaign.budget(effort.cover_calls), 256):
                self.send(campaign, batch)
            campaign.settle()
        behind = wanted & ~(walker.usable & (walker.tree.depth >= 0)[:, None])
        for number in np.unique(graph.step[0][behind]).tolist():
            campaign.statistics.cut_off.update(graph.steps[number].rows)
        done, total = int((self._taken & wanted).sum()), int(wanted.sum())
        return f"{self.describe(done == total)}; {done:,} of {total:,} transitions"

    def describe(self, all_taken: bool = True) -> str:
        """It is complete only if every call that the scope describes was made."""
        graph = self.graph
        possible = (graph.next != NO_EDGE).any(axis=0).tolist()
        made = {
            c.op.name
            for c, can in zip(graph.calls, possible, strict=True)
            if can and self._oracle.asks(c)
        }
        lacking = sorted({call.op.name for call in graph.calls} - made)
        extent = [f"without {', '.join(lacking)}"] if lacking else []
        if graph.bound is not None or (all_taken and not lacking):
            extent.append(graph.extent)
        states = ", ".join([f"{len(graph.next):,} states", *extent])
        return f"{graph.scope.name}: {graph.scope.description}; {states}"

    def send(self, campaign: Campaign, batch: Batch, hear: Then = None) -> list[Plan]:
        sides = [self._steps.take(side).tolist() for side in batch.steps]
        is_call, verdicts = batch.is_call.tolist(), list[Verdict]()

        def note(verdict: Verdict) -> None:
            verdicts.append(verdict)
            if hear:
                hear(verdict)
            if len(verdicts) == len(batch.bounds) - 1:
                self._learn(batch, verdicts)

        spans = [slice(start + 1, stop) for start, stop in pairwise(batch.bounds)]
        plans = [Plan([side[s] for side in sides], is_call[s], True, then=note) for s in spans]
        for plan in plans if hear else ():
            plan.wants_feedback = True
        campaign.send(plans)
        return plans

    def _covering(self, campaign: Campaign, todo: Ints, budget: int, most: int) -> Iterator[Batch]:
        count = min(32, most)
        while campaign.spent < budget and not campaign.stopped:
            if (batch := self.walker.cover(todo, count, 36)) is None:
                return
            yield batch
            count = min(2 * count, most)

    def _learn(self, batch: Batch, verdicts: list[Verdict]) -> None:
        lengths, blocked = np.diff(batch.bounds), []
        step = np.arange(len(batch.edges)) - np.repeat(batch.bounds[:-1], lengths)
        judged = (step > 0) & (step <= np.repeat([each.judged for each in verdicts], lengths))
        for opening, verdict in zip(batch.bounds, verdicts, strict=False):
            if verdict.blocked_at is not None and verdict.died:
                self._avoid_death(
                    int(batch.edges[opening + 1 + verdict.blocked_at]), verdict.passed
                )
            elif verdict.blocked_at is not None:
                blocked.append(opening + 1 + verdict.blocked_at)
        edges = batch.edges[judged]
        self._taken.flat[edges[edges >= 0]] = True
        if blocked:
            self._avoid_what_mostly_blocks(batch, judged, blocked)

    def _avoid_death(self, edge: int, foreseen: bool) -> None:
        """First that call on such an object; from the second death on, its rows altogether."""
        graph = self.graph
        rows = graph.steps[graph.step[0].flat[edge]].rows if edge >= 0 else ()
        if edge >= 0 and not self.walker.usable.flat[edge]:
            return  # The walk was made before an earlier death was understood.
        if not foreseen and rows not in self._deadly:
            self._deadly.add(rows)
            self._avoid_classes(self._classes(np.array([edge])))
        elif edge < 0:
            self.walker.can_end[:] = False
        else:
            self.walker.avoid(np.array([step.rows == rows for step in graph.steps])[graph.step[0]])

    def _avoid_what_mostly_blocks(self, batch: Batch, judged: Ints, lines: list[int]) -> None:
        """So that the walks that follow get past a shallow fault. A rare one is in nobody's way."""
        failed, failures = np.unique(self._classes(batch.edges[lines]), return_counts=True)
        tried = np.sort(self._classes(batch.edges[judged & batch.is_call]))
        tries = np.searchsorted(tried, failed, "right") - np.searchsorted(tried, failed)
        self._avoid_classes(failed[2 * failures > tries])

    def _avoid_classes(self, classes: Ints) -> None:
        if (classes >= 0).any():
            edges = np.isin(self._classes(np.arange(self._taken.size)), classes)
            self.walker.avoid(edges.reshape(self._taken.shape) & (self.graph.next != NO_EDGE))

    def _classes(self, edges: Ints) -> Ints:
        """Edges of one class take the same step on an object in the same state."""
        graph = self.graph
        subjects = graph.subject_at(edges).astype(np.int64)
        classes: Ints = subjects * len(graph.steps) + graph.step[0].take(edges)
        return np.where(edges < 0, -1, classes)
