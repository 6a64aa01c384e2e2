"""Making a failing trace short and plain, by replaying simpler ones."""

from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from operator import indexOf, ne

from handlecheck.engine.simpler import (
    BYTES_IN_A_CALL,
    DEAR_PASSES,
    LONG,
    SHORT,
    Calls,
    bystanders,
    cheap_passes,
    cut_tensors,
    drop_one,
    keep_the_ends,
    renumbered,
    simplify_arguments,
    simplify_together,
)
from handlecheck.model.failure import Failure, Reproducer, Symptom
from handlespec.core.calls import Call
from handlespec.core.outcomes import ends_trace

Attempt = tuple[Calls, Failure]

_HUGE = 1 << 28
#: The work that is sent ahead, in case a candidate passes; and that one shrink may do.
_WORK_AT_ONCE, _MOST_WORK = 8000, 600_000
#: What a run costs beyond its calls if it ends the process.
_WORK_OF_A_DEATH = 300


def reproduce(reproducer: Reproducer, calls: Calls, symptom: Symptom) -> Failure | None:
    """At the last call if it fails there, so that an earlier failure cannot take its place."""
    found = [failure for failure in reproducer.failures(calls) if failure.symptom == symptom]
    return found[-1] if found else None


def alike(
    reproducer: Reproducer, candidates: Iterable[Calls], symptom: Symptom
) -> Iterator[Attempt]:
    """The candidates that fail with this symptom."""
    for chunk in _chunks(filter(_is_affordable, candidates)):
        for calls, found in reproducer.attempts(chunk, symptom):
            # Under the laws, calls may be added to end a trace safely.
            if len(found.calls) <= len(calls):
                yield calls, found


def _chunks(candidates: Iterator[Calls]) -> Iterator[Iterator[Calls]]:
    def chunk(first: Calls) -> Iterator[Calls]:
        yield first
        work = _work_of(first)
        while work < _WORK_AT_ONCE and (calls := next(candidates, None)) is not None:
            yield calls
            work += _work_of(calls)

    return map(chunk, candidates)


def _work_of(calls: Calls) -> int:
    moved = [len(call.text) // 2 for call in calls if len(call.text) > BYTES_IN_A_CALL]
    return len(calls) + 2 * sum(moved) // BYTES_IN_A_CALL


def _is_affordable(calls: Calls) -> bool:
    """A huge tensor is tried only where its storage will be refused."""
    for call in calls:
        if call.op.name == "fail":
            return True
        if call.made and call.described_bytes > _HUGE:
            return False
    return True


def shrink(reproducer: Reproducer, failure: Failure, faithful: bool = False) -> Failure:
    """The simplest trace found, with a bounded amount of work, that fails with the same symptom.

    Another argument may lead to another cause with that symptom, which shows in calls becoming
    spare. A `faithful` shrink refuses such arguments, so that a new fault never turns into a known.
    """
    return _Shrinker(reproducer, failure, faithful).run()


class _Shrinker:
    def __init__(self, reproducer: Reproducer, failure: Failure, faithful: bool) -> None:
        self._reproducer, self._failure, self._faithful = reproducer, failure, faithful
        self._symptom = failure.symptom
        self._tried: set[int] = set()
        self._last_simplified = 0
        self._work_left = _MOST_WORK + 100 * len(failure.calls)

    @property
    def _calls(self) -> Calls:
        return self._failure.calls

    def run(self) -> Failure:
        self._drop_spare_calls()
        while True:
            before = self._failure
            for each in cheap_passes(len(self._calls)):
                while self._improve(each):
                    pass
            if self._failure is before and not any(map(self._improve, DEAR_PASSES)):
                plain = reproduce(self._reproducer, renumbered(self._calls), self._symptom)
                return plain or self._failure

    def _alike(self, candidates: Iterable[Calls]) -> Iterator[Attempt]:
        return alike(self._reproducer, self._untried(candidates), self._symptom)

    def _untried(self, candidates: Iterable[Calls]) -> Iterator[Calls]:
        """Until the work is used up."""
        for calls in candidates:
            if self._work_left <= 0:
                return
            if (digest := hash(tuple([call.text for call in calls]))) not in self._tried:
                self._tried.add(digest)
                self._work_left -= _work_of(calls)
                yield calls

    def _take(self, found: Failure) -> None:
        self._failure = found
        if ends_trace(self._symptom.actual):
            self._work_left -= _WORK_OF_A_DEATH + 10 * len(found.calls)

    def _improve(self, candidates: Callable[[Calls], Iterator[Calls]]) -> bool:
        wary = self._faithful and candidates in (simplify_arguments, simplify_together)
        tried_in_order: Iterable[Calls] = candidates(self._calls)
        # To begin again at the first call after each gain would take quadratic time.
        if resumes := candidates is simplify_arguments and len(self._calls) > SHORT:
            tried_in_order = simplify_arguments(self._calls, self._last_simplified)
        for calls, found in self._alike(tried_in_order):
            if not (wary and self._strays(calls, found)):
                if resumes:
                    self._last_simplified = indexOf(map(ne, calls, self._calls, strict=True), True)
                self._take(found)
                return True
        return False

    def _strays(self, calls: Calls, found: Failure) -> bool:
        if _classes(calls) == _classes(self._calls):
            return False
        if len(found.calls) < len(calls) or len(calls) > LONG:
            return True
        return any(alike(self._reproducer, drop_one(found.calls), self._symptom))

    def _keep(self, keeps: Callable[[int, Call], bool]) -> None:
        *body, last = self._calls
        calls = [*(call for at, call in enumerate(body) if keeps(at, call)), last]
        if len(calls) < len(self._calls):
            for _, found in islice(self._alike([calls]), 1):
                self._take(found)

    def _drop_spare_calls(self) -> None:
        """One quick sweep, which leaves the thorough passes little to do."""
        self._keep(lambda _, call: not call.op.access)
        # It takes two looks to see that two objects share memory.
        latest = {call: at for at, call in enumerate(self._calls)}
        self._keep(lambda at, call: not call.op.access or latest[call] == at)
        self._drop_operations()
        self._drop_objects()
        while _work_of(self._calls) > 4 * len(self._calls) + LONG and self._improve(cut_tensors):
            pass
        self._drop_operations()
        size = len(self._calls)
        while size := size // 2 if len(self._calls) > SHORT else int(size > 1):
            before = len(self._calls)
            for end in range(before - 1, 0, -size):
                self._keep(lambda at, _: not end - size <= at < end)  # noqa: B023
            if len(self._calls) == before > max(LONG, 16 * size):
                break  # It is a loop that takes every one of its rounds.
        if len(self._calls) > 2 * LONG:
            self._improve(keep_the_ends)

    def _drop_operations(self) -> None:
        for op in dict.fromkeys(call.op for call in self._calls):
            self._keep(lambda _, call: call.op is not op)  # noqa: B023

    def _drop_objects(self) -> None:
        """By halves, so that thousands of them cost a few runs of the whole trace."""
        size = len(self._calls)
        while size > 1:
            made, before = bystanders(self._calls), len(self._calls)
            size = (min(size, len(made)) + 1) // 2 if len(made) > SHORT else 1
            for start in range(0, len(made), size):
                spare = set(made[start : start + size])
                self._keep(lambda _, call: spare.isdisjoint(call.mentions))  # noqa: B023
            if len(self._calls) == before and len(made) > max(LONG, 16 * size):
                break


def _classes(calls: Calls) -> list[object]:
    return [argument for call in calls for argument in call.classed_args()]
