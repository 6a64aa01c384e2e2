"""Calls on implementations, for differences that their specifications do not foresee."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterator
from itertools import islice, pairwise

import numpy as np

from handlecheck.diff.sides import Pair
from handlecheck.model.cells import Ints
from handlecheck.model.failure import Failure
from handlecheck.model.graph import Graph
from handlecheck.model.matcher import Matcher
from handlecheck.options import Options
from handlecheck.sources.walks import Batch, Walker
from handlecheck.targets.target import Target
from handlespec.core.caller import END
from handlespec.core.calls import Call
from handlespec.core.step import Step

_MOST_DEATHS = 20
#: Comparing two sides line by line is slow, so a walk gets that for this many calls' budget.
_COST_OF_A_CLOSE_LOOK = 700


class Wanderer:
    def __init__(self, pair: Pair, options: Options, add: Callable[[Failure], object]) -> None:
        self._pair, self._options, self._add = pair, options, add
        sides = enumerate((pair.old, pair.new))
        self._targets = [(number, side.target) for number, side in sides if side.target]
        self._visits: Counter[Hashable] = Counter()
        self._deaths = 0
        self.compared = 0

    def sweep(self) -> str:
        """Like `tour`, returns what was covered."""
        family, before = self._pair.old.spec.family, self.compared
        for texts in islice(family.boundaries(), 0, None, self._options.effort.sweep_stride):
            self._look_closely([*map(family.call, texts), END])
        return (
            f"boundaries of size, shape, alignment and number: {self.compared - before:,} outcomes"
        )

    def tour(self, graph: Graph, shares: int) -> str:
        options, before = self._options, self.compared
        walker = Walker(graph, [target.offer for _, target in self._targets], options.misuse)
        walker.seed(options.seed)
        budget = options.effort.walk_calls * options.effort.walk_shards // shares
        looks = budget // _COST_OF_A_CLOSE_LOOK + 1
        if self._pair.old.unguided or self._pair.new.unguided:
            # Which calls keep the duties depends on the answers, so no batch can be sent.
            for calls in islice(walker.walks(), looks):
                self._look_closely(self._pair.with_probes(calls))
            return f"sampled with {self.compared - before:,} outcomes"
        steps = np.array([*graph.steps, None], object)
        wanted = walker.transitions()
        taken, met, self._deaths = np.zeros_like(wanted), set[Hashable](), 0
        for batch in _batches(walker, wanted.copy(), options.effort.cover_calls, budget):
            agreed = np.ones(len(batch.edges), bool)
            strays: list[tuple[int, Hashable]] = []
            for side, target in self._targets:
                due = steps.take(batch.steps[side]).tolist()
                for walk, line in self._strays(target, walker.text(batch), batch, due, agreed):
                    subject = graph.subject.take(batch.edges[line])
                    strays.append((walk, (due[line].rows if due[line] else self._deaths, subject)))
            self.compared += int(agreed.sum() - agreed[batch.bounds[:-1]].sum())
            taken.flat[batch.edges[agreed & (batch.edges >= 0)]] = True
            novel = {site: walk for walk, site in strays if site not in met}
            met.update(novel)
            others = list(dict.fromkeys(walk for walk, _ in strays))[:looks]
            looks -= len(others)
            for walk in dict.fromkeys([*novel.values(), *others]):
                lines = batch.steps[0][batch.bounds[walk] + 1 : batch.bounds[walk + 1]]
                self._look_closely([step.call for step in steps.take(lines)])
            if self._deaths >= _MOST_DEATHS:
                break
        return f"{(taken & wanted).sum():,} of {wanted.sum():,} transitions seen to go as specified"

    def _strays(
        self, target: Target, text: str, batch: Batch, due: list[Step], agreed: Ints
    ) -> Iterator[tuple[int, int]]:
        """Each walk and line at which `target` leaves its guide. Those are not `agreed`."""
        replies, _ = target.connection.ask(text, batch.bounds[-1], target.patience)
        for walk, (start, stop) in enumerate(pairwise(batch.bounds)):
            if stop > len(replies):
                self._deaths += not due[stop - 1].fatal
                agreed[start + 1 :] = False
                yield walk, start
                return
            judge, line = Matcher(target.offer.observes_heap), start + 1
            while (at := judge.first_wrong(due[line:stop], replies[line:stop])) is not None:
                if replies[line + at] == "skipped":
                    agreed[line + at : stop] = False
                    break
                agreed[line + at] = False
                yield walk, line + at
                line += at + 1

    def _look_closely(self, calls: list[Call]) -> None:
        before = self._pair.outcomes_compared
        failures = list(self._pair.failures(calls))
        self.compared += self._pair.outcomes_compared - before
        for failure in failures:
            moves = [call.op.name for call in failure.calls if not call.op.access]
            site = failure.symptom, *moves[-1:]
            visits = self._visits[site] = self._visits[site] + 1
            if visits <= 2 or (visits > 8 and visits.bit_count() == 1):
                self._add(failure)


def _batches(walker: Walker, todo: Ints, cover_calls: int, walk_calls: int) -> Iterator[Batch]:
    while cover_calls > 0 and (batch := walker.cover(todo, 128, 36)):
        cover_calls -= int(batch.is_call.sum())
        yield batch
    while walk_calls > 0:
        batch = walker.wander(64)
        walk_calls -= max(int(batch.is_call.sum()), 64)
        yield batch
