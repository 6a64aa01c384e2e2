"""Many traces that went to a driver at once, judged one by one."""

from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from handlecheck.model.failure import Failure
from handlecheck.model.matcher import Matcher
from handlecheck.model.places import Namer
from handlecheck.model.recording import failure_of
from handlespec import Spec
from handlespec.core.step import Step
from handlespec.core.traces import Line


class Verdict(NamedTuple):
    #: The line after `trace`, and the one after the last that was judged.
    start: int
    stop: int
    agreed: bool
    judge: Matcher


def verdicts(
    steps: Sequence[Step], replies: list[str], bounds: Iterable[int], observes_heap: bool
) -> Iterator[Verdict]:
    """For each trace that was answered in full. At each bound, any step stands for `trace`."""
    for opening, stop in pairwise(bounds):
        if stop > len(replies):
            return
        judge, start = Matcher(observes_heap), opening + 1
        wrong = judge.first_wrong(steps[start:stop], replies[start:stop])
        yield Verdict(start, stop if wrong is None else start + wrong + 1, wrong is None, judge)


def unanswered(bounds: Sequence[int], replies: list[str]) -> tuple[int, int]:
    """Where the calls of the trace in which the driver died start and stop."""
    at = bisect_right(bounds, len(replies))
    return bounds[at - 1] + 1, bounds[at]


def death_seen(spec: Spec, steps: Sequence[Step], death: str) -> Failure:
    """It is not known which of the steps killed the driver."""
    return failure_seen(spec, steps, [*[None] * (len(steps) - 1), death])


def failure_seen(
    spec: Spec, steps: Sequence[Step], replies: Iterable[str | None], why: str = ""
) -> Failure:
    """From a driver's own replies, the last of them wrong."""
    namer, pairs = Namer(), zip(steps, replies, strict=True)
    lines = [Line(step.call, reply and namer.outcome(step.call, reply)) for step, reply in pairs]
    return failure_of(spec, steps, lines, why)
