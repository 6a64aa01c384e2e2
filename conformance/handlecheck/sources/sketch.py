"""A random trace that is being written, and what it has cost."""

from collections.abc import Iterable

from handlecheck.engine.planner import Planner
from handlespec.core.calls import QUERY, Call
from handlespec.core.outcomes import Read
from handlespec.core.palette import LARGEST_TENSOR
from handlespec.core.step import Step, Took, Wrote

#: Cost is counted in calls that the specification's memo knows. One that is new to it costs this
#: much more.
_NEW_STEP = 4
_EMPTY_TRACE = 15
#: So many bytes written or read, or taken, cost as much as a call.
_BYTES_MOVED, _BYTES_TAKEN = 500, 10_000
#: A driver fills no block of this size or more.
LAZY_BLOCK = 1 << 20
#: Drivers keep all of a trace's memory until it ends.
_MEMORY_IN_A_TRACE = 64 << 20


class Sketch:
    def __init__(self, trace: Planner) -> None:
        self.trace, trace.forgetful = trace, True
        #: The calls that were made, without the probes.
        self.calls: list[Call] = []
        #: Of its cost, all but the memo's part.
        self.work: float = _EMPTY_TRACE
        self._memory, self._memo = 0, trace.guide.predict
        self._misses = self._memo.misses
        self._asked_since_change: set[str] = set()

    @property
    def cost(self) -> float:
        """It holds until the next trace is begun."""
        return self.work + _NEW_STEP * (self._memo.misses - self._misses)

    @property
    def over(self) -> bool:
        return self.trace.over or self._memory > _MEMORY_IN_A_TRACE

    def add(self, call: Call) -> Step | None:
        """Makes the call, if it is allowed."""
        self.work += 1
        if not (step := self.trace.add(call)):
            return None
        self.calls.append(call)
        if call.op.effect is QUERY:
            self._asked_since_change.add(call.text)
        else:  # A copy may move a mapping too.
            self._asked_since_change.clear()
        for event in step.events:
            self.work += 1
            if type(event) is Took:
                self.take(event.size)
            elif type(event) is Wrote:
                self.work += len(event.data) / _BYTES_MOVED
        if type(step.outcome) is Read:
            self.work += step.outcome.size / _BYTES_MOVED
        return step

    def look(self, probes: Iterable[Call]) -> None:
        for probe in probes:
            if probe.text not in self._asked_since_change:
                self._asked_since_change.add(probe.text)
                self.work += 0.7
                self.trace.look(probe)

    def take(self, size: int) -> None:
        if size <= LARGEST_TENSOR:
            self._memory += size
            self.work += min(size, LAZY_BLOCK) / _BYTES_TAKEN


def cost_of(calls: Iterable[Call]) -> float:
    """Roughly what a `Sketch` would count for these calls, if they were all new."""
    return _EMPTY_TRACE + sum(
        1
        + _NEW_STEP
        + len(call.text) / _BYTES_MOVED
        + min(call.described_bytes, LAZY_BLOCK) / _BYTES_TAKEN
        for call in calls
    )
