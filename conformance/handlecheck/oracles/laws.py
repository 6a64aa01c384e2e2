"""An implementation against the laws of its family."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from handlecheck.engine.oracle import Oracle, Run
from handlecheck.engine.plan import Deviation, Judgement, Plan, Replies
from handlecheck.engine.steering import Steering
from handlecheck.model.failure import Failure
from handlecheck.model.lawful import failure_of
from handlecheck.model.places import written_lines, written_outcome
from handlecheck.oracles.caller import Caller
from handlecheck.oracles.precedents import Backend
from handlecheck.targets.target import Target
from handlespec.core.caller import END
from handlespec.core.calls import Call, Effect
from handlespec.core.outcomes import ends_trace
from handlespec.core.step import Step
from handlespec.core.traces import Line
from handlespec.laws import laws_of
from handlespec.laws.monitor import Breach

#: The monitors cost far more for each call than a table does.
PACE = 0.03


class Audit(NamedTuple):
    """Of one implementation's replies to one trace."""

    #: Up to here the caller kept its duties, or broke only harmless ones.
    valid: int
    breaches: dict[int, Breach]
    #: For each read, the bytes that the laws promise.
    promised: dict[int, str]


class Laws(Oracle):
    pace = PACE

    def __init__(self, target: Target) -> None:
        self.contract = contract = laws_of(target.offer.family)
        super().__init__([contract.guide], [target], misuse=False)
        self.family = target.offer.family
        self.caller = Caller(contract, [target.offer], careless=False)
        self.profile = self.caller.backends[0].profile

    def survey(self, run: Run) -> Iterator[list[list[Call]]]:
        yield from self.caller.survey(run)
        choices = self.caller.contract.describe(self.profile)
        self.statistics.notes.update(f"profile: {line}" for line in choices)

    def plan(self, calls: Sequence[Call], probing: bool, steering: Steering | None = None) -> Plan:
        return self.caller.plan(calls, probing, steering)

    def judge(self, plan: Plan, replies: Replies, whole: bool = False) -> Judgement:
        steps, (seen,), caller = plan.steps, replies, self.caller
        applied = None if whole else self.statistics.applied
        learns = caller.learning and not whole
        valid, breaches, _ = audit(caller, caller.backends[0], steps, seen, learns, applied)
        deviations = []
        for at, breach in breaches.items():
            call = steps[at].call
            symptom = failure_of(
                [call], [Line(call, written_outcome(call, seen[at]))], breach
            ).symptom
            # The monitor follows what really happened, so only a change can mislead it.
            looks = call.op.effect in (Effect.QUERY, Effect.READ) or call is END
            deviations.append(Deviation(at, symptom, looks and not ends_trace(seen[at]), breach))
        return Judgement(valid, deviations, valid < len(seen) and not ends_trace(seen[valid - 1]))

    def failure(self, plan: Plan, replies: Replies, deviation: Deviation) -> Failure:
        assert isinstance(deviation.detail, Breach)
        calls = [step.call for step in plan.steps[: deviation.at + 1]]
        return failure_of(calls, written_lines(calls, replies[0]), deviation.detail)


def audit(
    caller: Caller,
    backend: Backend,
    steps: Sequence[Step],
    replies: Sequence[str],
    learns: bool,
    applied: Counter[str] | None,
) -> Audit:
    referee, ignored = caller.referee(backend, learns, applied), caller.contract.ignored
    breaches: dict[int, Breach] = {}
    promised: dict[int, str] = {}
    for at, (step, reply) in enumerate(zip(steps, replies, strict=False)):
        call = step.call
        if reply == "skipped" or call.op.name in ignored:
            continue
        ruling = referee.judge(call, reply if reply[:1] == "@" else written_outcome(call, reply))
        if ruling.duty and not (caller.careless and (ruling.harmless or call is END)):
            return Audit(at, breaches, promised)
        if ruling.breaches and not ruling.duty and (breach := ruling.breach):
            breaches[at] = breach
        if call.op.effect is Effect.READ:
            promised[at] = ruling.reading.promised if ruling.reading else ""
        if ends_trace(reply):
            return Audit(at + 1, breaches, promised)
    return Audit(min(len(steps), len(replies)), breaches, promised)
