"""The first walks of a run, drawn from a stock that is made once.

Most faults show within a few hundred calls, sooner than the tables could be loaded.
"""

from collections.abc import Callable, Iterator
from functools import cached_property, partial
from itertools import accumulate
from random import Random

import numpy as np

from handlecheck.compare.batch import death_seen, failure_seen, unanswered, verdicts
from handlecheck.engine.triage import Tally, Triage
from handlecheck.model.cache import steps_from
from handlecheck.model.cells import Ints
from handlecheck.model.failure import Failure
from handlecheck.search.stock import Stock
from handlecheck.targets.target import Target
from handlespec import Spec

_WALKS, _WALKS_AT_ONCE = 512, 12


class Opening:
    """Stops at the first failure, as only walks on the tables can steer round it."""

    def __init__(self, spec: Spec, target: Target, stock: Stock, tally: Tally) -> None:
        self._spec, self._target, self._stock, self._tally = spec, target, stock, tally
        self._failures: list[Failure] = []

    def play(self, seed: int, calls: int, triage: Triage) -> None:
        stock, target, tally = self._stock, self._target, self._tally
        texts = np.array([*(f"{step[0]}\n" for step in stock.steps), "trace\n"], object)
        # Each batch is judged while the driver works on the next.
        chore: Callable[[], object] = partial(getattr, self, "_steps")
        for lines, bounds in self._batches(seed):
            text = "".join(texts[stock.lines[lines]].tolist())
            replies, death = target.connection.ask(text, len(lines), target.patience, chore)
            chore = partial(self._judge, lines, bounds, replies)
            if death:
                first, stop = unanswered(bounds, replies)
                walk = self._steps[stock.lines[lines[first:stop]]].tolist()
                triage.examine_death(tally, walk, partial(death_seen, self._spec, walk, death))
            if death or self._failures or tally.checked >= calls:
                break
        chore()
        for failure in sorted(self._failures, key=lambda failure: len(failure.calls)):
            triage.consider(tally, failure)

    @cached_property
    def _steps(self) -> Ints:
        return np.array([*steps_from(self._spec.family, self._stock.steps), None], object)

    def _batches(self, seed: int) -> Iterator[tuple[Ints, list[int]]]:
        """Places in the stock, and where among them each walk begins."""
        bounds = self._stock.bounds
        chosen = Random(seed).sample(range(len(bounds) - 1), min(_WALKS, len(bounds) - 1))
        for first in range(0, len(chosen), _WALKS_AT_ONCE):
            walks = chosen[first : first + _WALKS_AT_ONCE]
            spans = [np.arange(*bounds[walk : walk + 2]) for walk in walks]
            yield np.concatenate(spans), [0, *accumulate(map(len, spans))]

    def _judge(self, lines: Ints, bounds: list[int], replies: list[str]) -> None:
        steps, is_call = self._steps[self._stock.lines[lines]].tolist(), self._stock.is_call[lines]
        observes = self._target.offer.observes_heap
        for start, stop, agreed, judge in verdicts(steps, replies, bounds, observes):
            self._tally.count(steps[start:stop], int(is_call[start:stop].sum()), judge)
            if not agreed:
                seen = steps[start:stop], replies[start:stop], judge.why
                self._failures.append(failure_seen(self._spec, *seen))
