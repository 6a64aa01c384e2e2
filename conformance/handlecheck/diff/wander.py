"""Walks on implementations, for differences that their specifications do not foresee."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterator
from itertools import islice

import numpy as np

from handlecheck.compare.failure import Failure
from handlecheck.compare.judge import Judge
from handlecheck.diff.sides import Pair
from handlecheck.explore.graph import Graph
from handlecheck.options import Options
from handlecheck.search.walks import Batch, Walker
from handlespec.core.calls import Call
from handlespec.core.step import Step

_MOST_DEATHS = 20
_CALLS_IN_A_WALK = 20
#: Walks are compared line by line only where a side leaves its guide, and that is slow.
_SLOW_SHARE = 0.03


def wander(
    pair: Pair, graph: Graph, options: Options, shares: int, add: Callable[[Failure], object]
) -> int:
    """Returns the number of outcomes compared."""
    targets = [(at, side.target) for at, side in enumerate((pair.old, pair.new)) if side.target]
    walker = Walker(graph, [target.offer for _, target in targets], options.misuse)
    walker.seed(options.seed)
    steps = np.array([*graph.steps, None], object)
    effort = options.effort
    compared, deaths = 0, 0
    slow_budget = _SLOW_SHARE * effort.walk_calls * effort.walk_shards
    visits: Counter[Hashable] = Counter()
    if pair.old.unguided or pair.new.unguided:
        # Which calls keep the duties depends on the answers, so no batch can be sent.
        before = pair.outcomes_compared
        for calls in islice(walker.walks(), int(slow_budget / shares / _CALLS_IN_A_WALK) + 1):
            _add_new(pair, pair.with_probes(calls), visits, add)
        return pair.outcomes_compared - before
    for batch in _batches(
        walker, effort.cover_calls, effort.walk_calls * effort.walk_shards // shares
    ):
        strays: dict[int, Hashable] = {}
        answered = len(batch.bounds) - 1
        for side, target in targets:
            replies, death = target.connection.ask(
                walker.text(batch), batch.bounds[-1], target.patience
            )
            due: list[Step] = steps.take(batch.steps[side]).tolist()
            for walk, (start, stop) in enumerate(zip(batch.bounds, batch.bounds[1:], strict=False)):
                if stop > len(replies):
                    strays[walk], answered = (death, deaths), min(answered, walk + 1)
                    deaths += 1
                    break
                judge = Judge(target.offer.observes_heap)
                at = judge.first_wrong(due[start + 1 : stop], replies[start + 1 : stop])
                if at is not None:
                    edge = batch.edges[start + 1 + at]
                    strays[walk] = side, due[start + 1 + at].rows, graph.step[side].flat[edge]
        compared += batch.bounds[answered] - answered
        for walk, site in strays.items():
            visits[site] += 1
            if visits[site] <= 2 or slow_budget > 0:
                lines = batch.steps[0][batch.bounds[walk] + 1 : batch.bounds[walk + 1]]
                slow_budget -= len(lines) / 30
                _add_new(pair, [step.call for step in steps.take(lines)], visits, add)
        if deaths >= _MOST_DEATHS:
            break
    return compared


def _batches(walker: Walker, cover_calls: int, walk_calls: int) -> Iterator[Batch]:
    todo = walker.usable.copy()
    todo[:, walker.graph.probes] = False
    while cover_calls > 0 and (batch := walker.cover(todo, 128, 36)):
        cover_calls -= int(batch.is_call.sum())
        yield batch
    while walk_calls > 0:
        batch = walker.wander(64)
        walk_calls -= max(int(batch.is_call.sum()), 64)
        yield batch


def _add_new(
    pair: Pair, calls: list[Call], visits: Counter[Hashable], add: Callable[[Failure], object]
) -> None:
    for failure in list(pair.failures(calls)):
        moves = [call.op.name for call in failure.calls if not call.op.access]
        site = failure.symptom, *moves[-1:]
        visits[site] += 1
        if visits[site] <= 2 or (visits[site].bit_count() == 1 and visits[site] > 8):
            add(failure)
