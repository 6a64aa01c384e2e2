"""One trace that is ready to be sent, and what became of it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from handlecheck.model.failure import Symptom
from handlespec.core.calls import Call, Effect
from handlespec.core.step import Step
from handlespec.core.table import UNDEFINED

#: A driver's replies to one trace, for each target of the oracle.
Replies = Sequence[list[str]]


class Deviation(NamedTuple):
    #: The index of the step.
    at: int
    symptom: Symptom
    #: The two sides are still in the same state, so what follows can be judged as usual.
    contained: bool = False
    #: Whatever the oracle needs in order to describe it later.
    detail: object = None


class Judgement(NamedTuple):
    #: How many steps were judged.
    judged: int
    deviations: Sequence[Deviation] = ()
    #: Calls were sent that may have damaged the process.
    unsafe: bool = False


class Verdict(NamedTuple):
    """What a source is told of its trace."""

    judged: int
    #: The step after which the rest of the trace was lost.
    blocked_at: int | None = None
    died: bool = False
    passed: bool = True
    out_of_memory: bool = False
    #: The driver's reply to `feedback`, if the plan asked for it.
    feedback: str = ""
    #: The plan that it answers.
    plan: Plan | None = None


class Review(NamedTuple):
    """Of a plan that did not foresee the replies."""

    #: The plan holds for this many steps.
    valid: int
    #: It went on beyond those, on a wrong assumption.
    misled: bool
    plan_again: Callable[[], Plan]


@dataclass(slots=True)
class Plan:
    #: The steps as each guide takes them. A diff of two specifications has two.
    sides: Sequence[list[Step]]
    #: For each step: it was proposed, as opposed to being a probe.
    is_call: list[bool]
    #: It is a walk through explored states, whose guides have been compared already.
    explored: bool = False
    #: For a plan that rests on earlier replies.
    review: Callable[[Replies], Review | None] | None = None
    #: Called once the trace has been judged.
    then: Callable[[Verdict], object] | None = None
    wants_feedback: bool = False
    #: How often it has been planned again.
    rounds: int = 0

    @property
    def steps(self) -> list[Step]:
        return self.sides[0]

    def calls(self, side: int = 0) -> list[Call]:
        """What that side is sent. Only a last step can be undefined, and on one side only."""
        steps = self.sides[min(side, len(self.sides) - 1)]
        if steps and steps[-1].status == UNDEFINED:
            steps = steps[:-1]
        return [step.call for step in steps]

    def proposed(self) -> list[Call]:
        """The calls without their probes, to be planned afresh."""
        pairs = zip(self.steps, self.is_call, strict=True)
        return [
            step.call for step, is_call in pairs if is_call or step.call.op.effect is Effect.READ
        ]

    def call_before(self, at: int) -> int:
        """The step that is to blame for what a probe at `at` shows."""
        while at > 0 and not self.is_call[at]:
            at -= 1
        return at
