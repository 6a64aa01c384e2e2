"""Running given calls to see where they fail, which is all that shrinking needs."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import islice

from handlecheck.engine.executor import Executor
from handlecheck.engine.oracle import Oracle
from handlecheck.engine.plan import Deviation, Plan, Replies
from handlecheck.model.failure import Failure, Reproducer, Symptom
from handlespec.core.calls import Call
from handlespec.core.outcomes import LEAK

_FIRST_BATCH, _LARGEST_BATCH, _MOST_CALLS = 4, 64, 4000


class Replayer(Reproducer):
    def __init__(self, oracle: Oracle, executor: Executor, whole: bool = False) -> None:
        """Only with `whole` does it look past a deviation that is not contained."""
        self.oracle, self.executor = oracle, executor
        self._whole = whole or oracle.is_diff

    def failures(self, calls: Sequence[Call], probing: bool = False) -> Iterator[Failure]:
        found = list(self.failures_of([self.oracle.plan(calls, probing)])[0])
        for failure in found:
            failure.output = self.executor.output()
        return iter(found)

    def attempts(
        self, candidates: Iterable[list[Call]], symptom: Symptom | None = None
    ) -> Iterator[tuple[list[Call], Failure]]:
        rest, size = iter(candidates), _FIRST_BATCH
        # To look ahead is wasted once a candidate fails, and dear if that costs a process.
        one_by_one = not self.oracle.targets or self._may_die(symptom)
        while batch := list(islice(rest, 1 if one_by_one else size)):
            found = self.failures_of([self.oracle.plan(calls, False) for calls in batch], symptom)
            for calls, failures in zip(batch, found, strict=True):
                yield from ((calls, failure) for failure in failures)
            size = min(2 * size, _LARGEST_BATCH, 1 + _MOST_CALLS // (1 + len(batch[0])))

    def run(self, plans: Sequence[Plan], carefully: bool = False) -> list[tuple[Plan, Replies]]:
        """Each plan as it was in the end, with the replies to it."""
        done: dict[int, tuple[Plan, Replies]] = {}
        waiting = dict(enumerate(plans))
        while waiting:
            results = self.executor.run(list(waiting.values()), carefully)
            for (at, plan), observed in zip(list(waiting.items()), results, strict=True):
                if not observed:
                    continue
                review = plan.review and plan.review(observed.replies)
                if review and plan.rounds <= len(plan.steps):
                    waiting[at] = review.plan_again()
                    waiting[at].rounds = plan.rounds + 1
                else:
                    done[at] = waiting.pop(at), observed.replies
        return [done[at] for at in range(len(plans))]

    def _may_die(self, symptom: Symptom | None) -> bool:
        return self.executor.deaths > 0 and (symptom is None or symptom.is_fatal)

    def failures_of(
        self, plans: list[Plan], symptom: Symptom | None = None
    ) -> list[Iterator[Failure]]:
        results = self.run(plans, carefully=len(plans) == 1 and self._may_die(symptom))
        # What a library sets up once and keeps, such as a static table, is no leak.
        again = [at for at, (_, sides) in enumerate(results) if any(LEAK in r[-1:] for r in sides)]
        for at, result in zip(again, self.run([results[at][0] for at in again]), strict=True):
            results[at] = result
        return [self._described(plan, replies, symptom) for plan, replies in results]

    def _described(
        self, plan: Plan, replies: Replies, symptom: Symptom | None
    ) -> Iterator[Failure]:
        for deviation in self.oracle.judge(plan, replies, whole=True).deviations:
            if symptom in (None, deviation.symptom):
                yield describe(self.oracle, plan, replies, deviation)
            if not (deviation.contained or self._whole):
                return


def describe(oracle: Oracle, plan: Plan, replies: Replies, deviation: Deviation) -> Failure:
    failure = oracle.failure(plan, replies, deviation)
    failure.symptom, failure.steps = deviation.symptom, plan.steps[: deviation.at + 1]
    return failure
