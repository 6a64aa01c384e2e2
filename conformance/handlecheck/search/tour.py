"""Walks on an implementation: sent in batches, judged, and steered round known faults."""

from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future
from functools import partial
from itertools import cycle

import numpy as np

from handlecheck.compare.batch import death_seen, failure_seen, unanswered, verdicts
from handlecheck.compare.lockstep import UNTRACKED
from handlecheck.engine.triage import Tally, Triage
from handlecheck.model.cells import Ints
from handlecheck.model.graph import NO_EDGE
from handlecheck.sources.walks import Batch, Walker
from handlecheck.targets.target import Answer, Target
from handlespec import Spec
from handlespec.core.step import Step

#: Batches under way at once. Fixed, so that a seed gives the same run on any number of cores.
WINDOW = 6


class Tour:
    """One scope of a specification, on one implementation."""

    def __init__(self, spec: Spec, target: Target, walker: Walker, triage: Triage) -> None:
        self.spec, self.target, self.walker, self.triage = spec, target, walker, triage
        graph = self.graph = walker.graph
        #: The edges that the implementation has taken, rightly or not.
        self.taken = np.zeros(graph.next.shape, bool)
        self.deaths = 0
        self._deadly: set[tuple[str, ...]] = set()
        self._steps = np.array([*graph.steps, None], object)

    @property
    def stuck(self) -> bool:
        return self.deaths >= self.triage.deaths_to_bear()

    def cover(self, tally: Tally, budget: int, jobs: int) -> None:
        """Takes every edge, unless the `budget` of calls runs out or faults stand in the way."""
        graph, left = self.graph, self.taken.size + 1
        wanted = self.walker.transitions()
        self.taken[:], self.deaths = False, 0

        def batches(todo: Ints) -> Iterator[tuple[Tour, Batch]]:
            count = 32
            while tally.checked < budget and not self.stuck:
                if (batch := self.walker.cover(todo, count, 36)) is None:
                    return
                yield self, batch
                count = min(2 * count, 256)

        # Walks that a fault cut short leave edges for another round.
        while left > (left := int((todo := wanted & ~self.taken & self.walker.usable).sum())):
            run(self.target, batches(todo), tally, jobs)
        done = (self.taken & wanted).sum()
        tally.coverage.append(f"{graph.describe()}; {done:,} of {wanted.sum():,} transitions")

    def judge(self, batch: Batch, answer: Answer, tally: Tally) -> list[tuple[int, int]]:
        """Returns the lines at which walks went wrong, each with the line that began its walk."""
        steps: list[Step] = self._steps.take(batch.steps[0]).tolist()
        replies, observes = answer.replies, self.target.offer.observes_heap
        judged, wrong = np.zeros(len(steps), bool), []
        for start, stop, agreed, judge in verdicts(steps, replies, batch.bounds, observes):
            judged[start:stop] = True
            if not agreed:
                wrong.append((stop - 1, start - 1))
            if judge.saw_untracked:
                tally.notes.add(UNTRACKED)
        self._count(batch, judged, tally)
        if wrong:
            self._avoid_what_mostly_fails(batch, judged, [line for line, _ in wrong])
        return wrong

    def investigate(
        self, batch: Batch, answer: Answer, wrong: list[tuple[int, int]], tally: Tally
    ) -> None:
        steps: list[Step] = self._steps.take(batch.steps[0]).tolist()
        for line, start in sorted(wrong, key=lambda lines: lines[0] - lines[1]):
            edge, reply = int(batch.edges[line]), answer.replies[line]
            cause = self.graph.steps[self.graph.step[0].flat[edge]].rows if edge >= 0 else ()
            words = [word for word in reply.split() if word.isalpha() and len(word) < 30]
            site = steps[line].call.op.name, steps[line].rows, cause, *words
            detail = (
                self.graph.scope.name,
                self._classes(np.array([edge])).item(),
                line - start if edge < 0 else 0,
            )
            if not self.triage.is_familiar(tally, site, detail):
                walk, replies = steps[start + 1 : line + 1], answer.replies[start + 1 : line + 1]
                calls = [step.call for step in walk]
                self.triage.examine(
                    tally, calls, partial(failure_seen, self.spec, walk, replies), site
                )
        if answer.death:
            self._investigate_death(batch, steps, answer, tally)

    def _investigate_death(
        self, batch: Batch, steps: list[Step], answer: Answer, tally: Tally
    ) -> None:
        first, stop = unanswered(batch.bounds, answer.replies)
        walk, edges = steps[first:stop], batch.edges[first:stop]
        if not self.walker.usable.flat[edges[edges >= 0]].all():
            return  # Made before an earlier death was understood.
        seen = partial(death_seen, self.spec, walk, answer.death or "")
        failure = self.triage.examine_death(tally, walk, seen)
        last = first + len(failure.calls) - 1 if failure else stop - 1
        judged = np.zeros(len(steps), bool)
        judged[first : last + 1] = True
        self._count(batch, judged, tally)
        foreseen = not failure and walk[-1].fatal
        self.deaths += not foreseen
        if foreseen:
            tally.notes.add("each row that kills the process was tried once in a scope")
        self._avoid_death(int(batch.edges[last]), foreseen)

    def _avoid_death(self, edge: int, foreseen: bool) -> None:
        """First that call on such an object; from the second death on, its rows altogether."""
        graph = self.graph
        rows = graph.steps[graph.step[0].flat[edge]].rows if edge >= 0 else ()
        if not foreseen and rows not in self._deadly:
            self._deadly.add(rows)
            self._avoid_classes(self._classes(np.array([edge])))
        elif edge < 0:
            self.walker.can_end[:] = False
        else:
            self.walker.avoid(np.array([step.rows == rows for step in graph.steps])[graph.step[0]])

    def _avoid_what_mostly_fails(self, batch: Batch, judged: Ints, lines: list[int]) -> None:
        """So that the walks that follow get past a shallow fault. A rare one is in nobody's way."""
        failed, failures = np.unique(self._classes(batch.edges[lines]), return_counts=True)
        tried = np.sort(self._classes(batch.edges[judged & batch.is_call]))
        tries = np.searchsorted(tried, failed, "right") - np.searchsorted(tried, failed)
        self._avoid_classes(failed[2 * failures > tries])

    def _avoid_classes(self, classes: Ints) -> None:
        if (classes >= 0).any():
            edges = np.isin(self._classes(np.arange(self.taken.size)), classes)
            self.walker.avoid(edges.reshape(self.taken.shape) & (self.graph.next != NO_EDGE))

    def _classes(self, edges: Ints) -> Ints:
        """Edges of one class take the same step on an object in the same state."""
        graph = self.graph
        subjects = graph.subject.take(edges).astype(np.int64)
        return np.where(edges < 0, -1, subjects * len(graph.steps) + graph.step[0].take(edges))

    def _count(self, batch: Batch, judged: Ints, tally: Tally) -> None:
        tally.calls += int(judged.sum())
        tally.checked += int((judged & batch.is_call).sum())
        edges = batch.edges[judged]
        self.taken.flat[edges[edges >= 0]] = True
        for number in np.flatnonzero(np.bincount(batch.steps[0][judged])).tolist():
            tally.rows.update(self.graph.steps[number].rows)


def run(target: Target, batches: Iterable[tuple[Tour, Batch]], tally: Tally, jobs: int) -> None:
    """Keeps up to `jobs` drivers busy while the next walks are made and the last are judged."""
    under_way: deque[tuple[Tour, Batch, Future[Answer]]] = deque()

    def finish_oldest() -> None:
        tour, batch, future = under_way.popleft()
        answer = future.result()
        wrong = tour.judge(batch, answer, tally)
        if wrong or answer.death:
            for _, _, other in under_way:
                other.result()  # Shrinking needs a driver to itself.
            tour.investigate(batch, answer, wrong, tally)

    links = cycle(target.connections(min(jobs, WINDOW)))
    for (tour, batch), link in zip(batches, links, strict=False):
        future = link.ask_later(tour.walker.text(batch), batch.bounds[-1], target.patience)
        under_way.append((tour, batch, future))
        if len(under_way) >= WINDOW:
            finish_oldest()
    while under_way:
        finish_oldest()
