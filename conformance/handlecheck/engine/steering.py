"""Leaving out the calls that mostly block a trace, so that a shallow fault hides no deep one."""

from collections import Counter
from collections.abc import Hashable

from handlecheck.engine.plan import Plan, Verdict
from handlespec.core.caller import END
from handlespec.core.calls import Call
from handlespec.core.step import Step

#: A class of call is avoided once it has blocked this many more traces than it has got through.
_TOLERANCE = 2
#: One avoided call in this many is made all the same, since it may fail only at some sizes.
_RETRY, _RETRY_DEADLY = 8, 256


class Steering:
    def __init__(self) -> None:
        #: Empty until a trace has been blocked, so that a run which passes pays nothing.
        self.score: Counter[Hashable] = Counter()
        self._deadly: set[Hashable] = set()
        self._avoided: Counter[Hashable] = Counter()

    def avoids(self, step: Step, maker: Call | None) -> bool:
        """`maker` is the call that made the step's object."""
        for key in (step.rows, class_of(step, maker)):
            if self.score.get(key, 0) > _TOLERANCE and step.call is not END:
                self._avoided[key] += 1
                return bool(self._avoided[key] % (_RETRY_DEADLY if key in self._deadly else _RETRY))
        return False

    def learn(self, plan: Plan, verdict: Verdict) -> None:
        if verdict.blocked_at is None and not self.score:
            return
        blamed = None if verdict.blocked_at is None else plan.call_before(verdict.blocked_at)
        makers: dict[str, Call] = {}
        for at, step in enumerate(plan.steps[: verdict.judged]):
            makers[step.call.made] = step.call
            if at == blamed:
                self._blame(step, class_of(step, makers.get(step.call.subject)), verdict.died)
                return
            if plan.is_call[at]:
                for key in (step.rows, class_of(step, makers.get(step.call.subject))):
                    if self.score.get(key, 0) > 0:
                        self.score[key] -= 1

    def _blame(self, step: Step, key: Hashable, died: bool) -> None:
        self.score[key] += 1
        if died:
            # Each death costs a process: the class goes at once, and its rows at the second.
            self.score.update({key: _TOLERANCE, step.rows: _TOLERANCE})
            self._deadly.update((key, step.rows))


def class_of(step: Step, maker: Call | None) -> Hashable:
    return step.rows, _words(maker or step.call), _words(step.call)


def _words(call: Call) -> tuple[str, ...]:
    """Its data type, kind, source and the like."""
    return tuple([v for v in call.args.values() if type(v) is str and v not in call.names])
