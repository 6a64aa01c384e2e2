"""Telling a leak from memory that is kept once, or in a bounded cache: a leak goes on growing."""

from collections.abc import Sequence
from dataclasses import replace

from handlecheck.engine.replayer import Replayer
from handlespec.core.calls import Call
from handlespec.core.outcomes import LEAK

#: A cache that has not filled after this many runs of a trace is taken for a leak.
_REPEATS = 2500
#: One soak makes at most so many calls, on tensors of at most so many bytes in all.
_MOST_CALLS, _MOST_BYTES = 600_000, 1 << 26


def keeps_leaking(replayer: Replayer, calls: Sequence[Call]) -> bool:
    """Whether a trace that leaks whenever it runs still does after many runs."""
    return _is_a_deviation([leaks[-1:] == [True] for leaks in _soak(replayer, calls, _REPEATS)])


def rare_leaks(replayer: Replayer, calls: Sequence[Call], count: int) -> tuple[int, int]:
    """In how many of how many runs a trace leaks, if it goes on doing so now and then."""
    soaked = _soak(replayer, calls, count)
    # The first quarter lets caches fill.
    growing = [any(runs[len(runs) // 4 :]) and sum(runs) > 1 for runs in soaked]
    if _is_a_deviation(growing):
        # It must go on in a second soak, which a cache that was slow to fill would not.
        soaked = _soak(replayer, calls, count)
        growing = [any(runs[len(runs) // 4 :]) for runs in soaked]
    worst = max(soaked, key=sum)
    return sum(worst) if _is_a_deviation(growing) else 0, len(worst)


def _is_a_deviation(leaking: list[bool]) -> bool:
    """In a diff, a leak on both sides is no change."""
    return any(leaking) and (len(leaking) == 1 or not all(leaking))


def _soak(replayer: Replayer, calls: Sequence[Call], count: int) -> list[list[bool]]:
    """For each target, whether each run leaked."""
    ((plan, replies),) = replayer.run([replayer.oracle.plan(calls, False)])
    size = 1 + sum(call.described_bytes for call in calls)
    count = max(8, min(count, _MOST_CALLS // (1 + len(plan.steps)), _MOST_BYTES // size))
    runs = filter(None, replayer.executor.run([replace(plan, review=None)] * count))
    ends = [[side[-1:] == [LEAK] for side in observed.replies] for observed in runs]
    return [[end[side] for end in ends] for side in range(len(replies))]
