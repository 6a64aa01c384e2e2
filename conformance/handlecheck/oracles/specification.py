"""An implementation against a specification."""

from collections.abc import Iterator, Sequence

from handlecheck.engine.oracle import Oracle
from handlecheck.engine.plan import Deviation, Judgement, Plan, Replies
from handlecheck.model.failure import Failure, Symptom, is_contained, kind_of
from handlecheck.model.matcher import Matcher
from handlecheck.model.places import written_lines, written_outcome
from handlecheck.model.prediction import predicted
from handlecheck.model.recording import rule_of
from handlecheck.targets.target import Target
from handlespec import Spec
from handlespec.core.caller import END
from handlespec.core.calls import Call
from handlespec.core.outcomes import CLEAN, OK, OUT_OF_MEMORY, Pointer, Read, ends_trace
from handlespec.core.step import Step
from handlespec.core.values import Space

_SCARCE = "an allocation had been refused"


class Specification(Oracle):
    def __init__(self, spec: Spec, target: Target, misuse: bool, lenient: bool = False) -> None:
        """A `lenient` one does not hold it against the target that it lacks a call."""
        super().__init__([spec], [target], misuse)
        self._offer, self._lenient = target.offer, lenient

    def judge(self, plan: Plan, replies: Replies, whole: bool = False) -> Judgement:
        steps, (seen,) = plan.steps, replies
        matcher = Matcher(self._offer.observes_heap)
        judged, deviations, parted = min(len(steps), len(seen)), [], False
        for at, why in wrong_steps(steps, seen, matcher):
            step = steps[at]
            actual = kind_of(step.call.op, written_outcome(step.call, seen[at]) or OK)
            symptom = Symptom(step.call.op.name, _kind_due(step), actual, why)
            deviations.append(Deviation(at, symptom, is_contained(step.call.op, symptom)))
            if ends_trace(actual) or (parted and not whole):
                judged = at + 1
                break
            parted = parted or not deviations[-1].contained
        return Judgement(judged, deviations)

    def failure(self, plan: Plan, replies: Replies, deviation: Deviation) -> Failure:
        steps = plan.steps[: deviation.at + 1]
        calls = [step.call for step in steps]
        lines = written_lines(calls, replies[0])
        outcomes = [line.outcome or "" for line in lines[:-1]]
        named = [seen if seen[:1] == "m" and seen[1:2].isdigit() else None for seen in outcomes]
        expected = predicted(steps, named)
        if OUT_OF_MEMORY in outcomes:
            expected[:-1] = outcomes
        return Failure(
            calls, lines, expected, deviation.symptom, rule_of(self.guides[0], steps[-1])
        )

    def _is_asked(self, call: Call) -> bool:
        return self._offer.takes(call) if self._lenient else self._offer.answers_for(call)


def wrong_steps(
    steps: Sequence[Step], replies: Sequence[str], matcher: Matcher
) -> Iterator[tuple[int, str]]:
    """Each step whose reply is not what was due, and why, if the two do not show it."""
    for at in matcher.wrong(steps, replies):
        if replies[at] == OUT_OF_MEMORY and any(s.call.op.name == "fail" for s in steps[:at]):
            # Any clean rollback will do, so all that is left to judge is the clean-up.
            last = steps[-1]
            ended = last.call is END and len(replies) == len(steps)
            if ended and last.outcome == CLEAN != replies[-1]:
                yield len(steps) - 1, _SCARCE
            return
        yield at, matcher.why


def _kind_due(step: Step) -> str:
    due = step.outcome
    if isinstance(due, Read):
        return "bytes" if due.size else OK
    if isinstance(due, Pointer) and due.address.space is Space.BLOCK:
        return kind_of(step.call.op, f"m0+0{due.marks}")
    return kind_of(step.call.op, str(due))
