"""A diff of two builds with no specification, in which the caller's duties keep the calls safe."""

from collections.abc import Iterator, Sequence

from handlecheck.engine.oracle import Run
from handlecheck.engine.plan import Plan, Replies
from handlecheck.engine.steering import Steering
from handlecheck.model.places import read_place, written_lines
from handlecheck.oracles.caller import Caller
from handlecheck.oracles.difference import (
    Compared,
    Difference,
    Played,
    are_alike,
    differences,
    masked,
)
from handlecheck.oracles.laws import PACE, audit
from handlecheck.targets.target import Target
from handlespec.core.calls import Call, Effect
from handlespec.laws import laws_of


class UnguidedDifference(Difference):
    pace = PACE

    def __init__(self, old: Target, new: Target) -> None:
        self.contract = contract = laws_of(old.offer.family)
        # The guide's misuse is what suggests the calls that break a duty.
        super().__init__([contract.guide], [old, new], misuse=True)
        self.caller = Caller(contract, [old.offer, new.offer], careless=True)

    def survey(self, run: Run) -> Iterator[list[list[Call]]]:
        return self.caller.survey(run)

    def plan(self, calls: Sequence[Call], probing: bool, steering: Steering | None = None) -> Plan:
        return self.caller.plan(calls, probing, steering)

    def _surely_agree(self, plan: Plan, replies: Replies, whole: bool) -> bool:
        return not self.caller.learning and are_alike(*replies)

    def _compare(self, plan: Plan, replies: Replies, whole: bool) -> Compared:
        caller, calls = self.caller, [step.call for step in plan.steps]
        audits = [
            audit(caller, backend, plan.steps, seen, caller.learning and not whole, None)
            for backend, seen in zip(caller.backends, replies, strict=True)
        ]
        valid = min(each.valid for each in audits)
        sides = []
        for seen, (_, breaches, _) in zip(replies, audits, strict=True):
            outcomes = [line.outcome or "" for line in written_lines(calls[:valid], seen)]
            for at, promised in audits[0].promised.items():
                if at < valid:
                    outcomes[at] = masked(outcomes[at], promised or "?" * len(outcomes[at]))
            sides.append(Played(outcomes, {at: breach.reason for at, breach in breaches.items()}))
        old, new = sides
        # Any change may free memory, whose address an allocator may then rightly hand out again.
        changes = {at for at, call in enumerate(calls) if call.op.effect is Effect.CHANGE}
        empty = {call.made for call in calls if "shape" in call.args and not call.described_bytes}
        differing = {}
        for at, why in differences(old.outcomes, new.outcomes, False, changes):
            both_own = read_place(old.outcomes[at]) and read_place(new.outcomes[at])
            is_luck = calls[at].subject in empty if why else not self._sees_all
            if not (both_own and (is_luck or calls[at].op.name == "inspect")):
                differing[at] = why
        for at in old.wrong.keys() ^ new.wrong.keys():
            if at < valid and read_place(old.outcomes[at]) and read_place(new.outcomes[at]):
                differing.setdefault(at, old.wrong.get(at) or new.wrong[at])
        return Compared(old, new, differing)
