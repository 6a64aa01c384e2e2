"""A diff in which specifications say what may be called. Either side may be one itself."""

from collections.abc import Sequence

from handlecheck.engine.plan import Plan, Replies
from handlecheck.model.failure import MISUSE_MARK
from handlecheck.model.matcher import Matcher
from handlecheck.model.places import written_lines
from handlecheck.model.prediction import predicted
from handlecheck.model.recording import rule_of
from handlecheck.oracles.caller import is_taken_by_any
from handlecheck.oracles.difference import (
    Compared,
    Difference,
    Played,
    are_alike,
    differences,
    masked,
)
from handlecheck.oracles.specification import wrong_steps
from handlecheck.targets.target import Target
from handlespec import Spec
from handlespec.core.calls import Call
from handlespec.core.outcomes import Read, ends_trace
from handlespec.core.step import Step
from handlespec.core.table import MISUSE, UNDEFINED


class GuidedDifference(Difference):
    def __init__(self, specs: Sequence[Spec], targets: Sequence[Target | None], misuse: bool):
        super().__init__(list(dict.fromkeys(specs)), targets, misuse)
        if len(self.guides) > 1:
            self.pace = 0.2  # Most traces then have a difference, and need a close look.

    def _is_asked(self, call: Call) -> bool:
        offers = [target.offer for target in self.targets]
        if len(offers) == 2:
            return is_taken_by_any(call, offers)
        return all(offer.answers_for(call) for offer in offers)

    def _surely_agree(self, plan: Plan, replies: Replies, whole: bool) -> bool:
        if len(plan.sides) > 1 and (whole or not plan.explored):
            return False
        sides = [side for side, target in enumerate(self.sides) if target]
        first_wrong = [
            next(wrong_steps(self._steps(plan, side), seen, self._matcher(side)), None)
            for side, seen in zip(sides, replies, strict=True)
        ]
        if not any(first_wrong):
            return True
        # What both get wrong in the same way has not changed.
        return len(sides) == 2 and first_wrong[0] == first_wrong[1] and are_alike(*replies)

    def _compare(self, plan: Plan, replies: Replies, whole: bool) -> Compared:
        rest = iter(replies)
        said = [
            next(rest) if target else predicted(self._steps(plan, side))
            for side, target in enumerate(self.sides)
        ]
        old, new = (self._outcomes(self._steps(plan, side), said[side], side) for side in (0, 1))
        differing = dict(differences(old, new, exact=not self.targets))
        if not self.targets:
            return Compared(Played(old, {}), Played(new, {}), differing)
        # [guide][side]
        wrong = [
            [dict(wrong_steps(steps, said[side], self._matcher(side))) for side in (0, 1)]
            for steps in plan.sides
        ]
        for at in list(differing):
            # Outcomes that both meet one specification differ in nothing that matters.
            meet_one = any(at not in one and at not in other for one, other in wrong)
            if meet_one and len({steps[at].status for steps in plan.sides}) == 1:
                del differing[at]
        mine, theirs = wrong[0][0], wrong[-1][1]
        if len(plan.sides) == 1:
            for at in mine.keys() ^ theirs.keys():
                differing.setdefault(at, mine.get(at) or theirs.get(at, ""))
        return Compared(Played(old, mine), Played(new, theirs), differing)

    def _outcomes(self, steps: list[Step], said: list[str], side: int) -> list[str]:
        outcomes = said
        if self.sides[side]:
            lines = written_lines([step.call for step in steps], said)
            outcomes = [line.outcome or "" for line in lines]
            if any(isinstance(step.outcome, Read) for step in steps):
                outcomes = [
                    masked(outcome, due) if isinstance(step.outcome, Read) else outcome
                    for outcome, step, due in zip(outcomes, steps, predicted(steps), strict=False)
                ]
            if len(outcomes) == len(steps) - 1 and steps[-1].status == UNDEFINED:
                outcomes.append("undefined")
        return [
            outcome + MISUSE_MARK if step.status == MISUSE and not ends_trace(outcome) else outcome
            for outcome, step in zip(outcomes, steps, strict=False)
        ]

    def _rule(self, plan: Plan, at: int) -> str:
        side = 0 if plan.steps[at].status == UNDEFINED else 1
        step = self._steps(plan, side)[at]
        if self.sides[side] and step.status != UNDEFINED:
            return ""
        return rule_of(self.guides[-side], step)

    def _matcher(self, side: int) -> Matcher:
        target = self.sides[side]
        return Matcher(not target or target.offer.observes_heap)

    @staticmethod
    def _steps(plan: Plan, side: int) -> list[Step]:
        return plan.sides[-1] if side else plan.sides[0]
