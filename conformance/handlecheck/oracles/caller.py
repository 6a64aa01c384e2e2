"""Planning by the caller's duties, for an implementation that no specification describes.

What a caller may do next depends on the answers so far: whether an import was accepted, whether
`map` gave memory. To send whole traces all the same, a plan assumes that each call is answered as
it was before in the same situation. It is cut at a call that has no such precedent, and is valid
only up to one that is answered otherwise. Planning then goes on from what was learnt.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from enum import Enum, auto
from functools import partial
from operator import attrgetter
from typing import NamedTuple

from handlecheck.engine.oracle import Run
from handlecheck.engine.plan import Plan, Replies, Review
from handlecheck.engine.planner import Planner
from handlecheck.engine.steering import Steering
from handlecheck.model.lawful import Referee
from handlecheck.oracles.precedents import (
    DUTIFUL,
    HARMLESS,
    Backend,
    Forecaster,
    Outlook,
    class_of_answer,
)
from handlecheck.targets.greeting import Offer
from handlespec.core.caller import COMMON_OPS, END
from handlespec.core.calls import Call, Effect
from handlespec.core.outcomes import OUT_OF_MEMORY, ends_trace
from handlespec.core.step import Step
from handlespec.core.table import DEFINED, MISUSE
from handlespec.laws.contract import Contract
from handlespec.laws.records import Records

_MOST_CUTS = 4


class Caller:
    """Makes the same calls on one or two implementations, where their duties allow."""

    def __init__(self, contract: Contract, offers: Sequence[Offer], careless: bool) -> None:
        """A `careless` one also breaks duties, where that cannot hurt memory."""
        self.contract, self.careless = contract, careless
        self.backends = [Backend(offer) for offer in offers]
        self.ops = frozenset[str]().union(*(offer.ops for offer in offers))
        #: The choices that the implementations make now become their profiles.
        self.learning = False
        self.forecaster = Forecaster(contract)
        self._taken: dict[str, bool] = {}

    def takes(self, call: Call) -> bool:
        if (taken := self._taken.get(call.text)) is None:
            name, offers = call.op.name, [backend.offer for backend in self.backends]
            known = name in self.contract.guide.family.ops
            lawed = self.careless or name not in self.contract.ignored
            taken = known and lawed and is_taken_by_any(call, offers)
            if len(self._taken) < 1 << 15 and len(call.text) < 200:
                self._taken[call.text] = taken
        return taken

    def referee(self, backend: Backend, learns: bool, applied: Counter[str] | None) -> Referee:
        return Referee(self.contract, backend.profile, learns, applied, self.ops)

    def plan(self, calls: Sequence[Call], probing: bool, steering: Steering | None) -> Plan:
        return _Draft(self, calls, probing, steering, {}).plan()

    def survey(self, run: Run) -> Iterator[list[list[Call]]]:
        """Rounds of traces that between them show every choice that the laws leave open."""
        call = self.contract.guide.family.call
        for experiment in self.contract.experiments:
            calls = list(map(call, experiment.calls))
            is_open = any(experiment.topic not in backend.profile for backend in self.backends)
            if is_open and all(b.offer.takes(each) for b in self.backends for each in calls):
                steps = [Step(each, "", MISUSE, ()) for each in calls]
                ((_, replies),) = run([Plan([steps], [True] * len(steps))])
                for backend, seen in zip(self.backends, replies, strict=True):
                    if answer := experiment.answer(seen):
                        backend.profile.setdefault(experiment.topic, answer)
        self.learning = True
        traces = [list(map(call, texts)) for texts in self.contract.survey()]
        # What the first traces show, such as the flags, decides what the others may do.
        yield traces[:: 1 + len(traces) // 32]
        yield traces
        self.learning = False


def is_taken_by_any(call: Call, offers: Sequence[Offer]) -> bool:
    """That one side lacks an operation is a difference. What the drivers can do is none."""
    within = all(
        call.needs <= offer.accepts and call.described_bytes <= (offer.largest or 1 << 62)
        for offer in offers
    )
    return within and any(offer.takes(call) for offer in offers)


_risk = attrgetter("risk")


class _Role(Enum):
    """Why a call is on a draft's agenda."""

    PROPOSED = auto()
    #: Proposed, and back after the calls that should come before it.
    REMEDIED = auto()
    REMEDY = auto()
    PROBE = auto()
    #: It has been made, and what it did is now to be looked at.
    MADE = auto()


class _Assumption(NamedTuple):
    at: int
    side: int
    outlook: Outlook
    #: None if there was no precedent.
    answer: str | None


class _Draft:
    """One trace being planned. `known` has the answers to an earlier plan of it."""

    def __init__(
        self,
        caller: Caller,
        calls: Sequence[Call],
        probing: bool,
        steering: Steering | None,
        known: dict[tuple[int, int], tuple[Call, str]],
    ) -> None:
        self._caller, self._contract, self._steering = caller, caller.contract, steering
        self._calls, self._probing, self._known = calls, probing, known
        self._worlds = [
            Records(self._contract.start(caller.ops, each.profile)) for each in caller.backends
        ]
        #: Vouches for the calls about which the laws say nothing.
        self._guide = Planner(self._contract.guide, caller.takes, False, None)
        self._proposals = iter(calls)
        #: What comes before the next proposal, last first.
        self._agenda: list[tuple[Call, _Role]] = []
        self._steps: list[Step] = []
        self._is_call: list[bool] = []
        self._assumptions: list[_Assumption] = []
        self._makers: dict[str, Call] = {}
        self._stopped, self._cuts = False, 0

    def plan(self) -> Plan:
        agenda = self._agenda
        while not self._stopped:
            if agenda:
                call, role = agenda.pop()
                if role is _Role.MADE:
                    self._look_round(call)
                else:
                    self._add(call, role)
            elif proposal := next(self._proposals, None):
                self._put_next(self._adapted(proposal), _Role.PROPOSED)
            else:
                break
        return Plan([self._steps], self._is_call, review=self._review)

    def _adapted(self, call: Call) -> list[Call]:
        """A replay is of calls that suit the backend already, and that shrinking must control."""
        if not self._steering:
            return [call]
        return self._contract.adapted(self._worlds[0], call, self._caller.ops)

    def _put_next(self, calls: Sequence[Call], role: _Role) -> None:
        self._agenda += [(call, role) for call in reversed(calls)]

    def _look_round(self, call: Call) -> None:
        contract, world, probes = self._contract, self._worlds[0], []
        if world.get(call.made) and call.op not in COMMON_OPS:
            self._makers[call.made] = call
            # A replay gets no help, or shrinking could never drop a call.
            for text in contract.introductions if self._steering or self._probing else ():
                probes.append(contract.guide.family.call(text.format(call.made)))
        is_change = call.op.effect is Effect.CHANGE and call.op.name not in contract.queries
        if self._probing and is_change:
            probes += contract.probes(world, [name for name in self._makers if world.get(name)])
        self._put_next(probes, _Role.PROBE)

    def _add(self, call: Call, role: _Role) -> None:
        caller, proposed = self._caller, role is not _Role.PROBE
        if call.op.name == "fail":
            # What follows a refusal that cannot be arranged could take gigabytes.
            self._stopped = not caller.takes(call)
            if not self._stopped:
                self._append(Step(call, "", DEFINED, ()), proposed)
            return
        if not caller.takes(call):
            return
        outlooks = [caller.forecaster.outlook(world, call) for world in self._worlds]
        worst = max(outlooks, key=_risk) if len(outlooks) > 1 else outlooks[0]
        if worst.risk and role in (_Role.PROPOSED, _Role.REMEDY) and self._remedy(call, outlooks):
            return
        if call is END:
            self._append(worst.step, proposed)
            self._stopped = True
        elif worst.risk <= (HARMLESS if caller.careless and proposed else DUTIFUL):
            self._make(worst.step, outlooks, role)

    def _remedy(self, call: Call, outlooks: list[Outlook]) -> bool:
        """Puts the call off until after those that make it dutiful. In a replay, only `end`."""
        if not (self._steering or call is END):
            return False
        each_sides = map(self._caller.forecaster.remedies, self._worlds, outlooks, strict=False)
        if remedies := next(filter(None, each_sides), None):
            self._agenda.append((call, _Role.REMEDIED))
            self._put_next(remedies, _Role.REMEDY)
        return bool(remedies)

    def _make(self, step: Step, outlooks: list[Outlook], role: _Role) -> None:
        call, at, steering = step.call, len(self._steps), self._steering
        is_steered = steering and steering.score and role is not _Role.PROBE
        if is_steered and steering and steering.avoids(step, self._makers.get(call.subject)):
            return
        answers = []
        for side, outlook in enumerate(outlooks):
            answer = self._foresee(at, side, outlook) if outlook.keys else outlook.usual
            if answer and steering and ends_trace(answer) and (at, 0) not in self._known:
                return  # It has been seen once, and each time costs a process.
            is_dear = steering and self._cuts >= _MOST_CUTS and outlook.keys and answer is None
            if is_dear and self._caller.backends[side].varies(outlook.keys):
                return  # Each such call takes a round, so a long trace makes only a few.
            answers.append(answer)
        vouched = self._caller.careless and self._guide.add(call)
        if not vouched and any(outlook.unlawed for outlook in outlooks):
            return
        self._append(step, role is not _Role.PROBE)
        if role in (_Role.PROPOSED, _Role.REMEDIED):
            self._agenda.append((call, _Role.MADE))
        for side, (outlook, answer) in enumerate(zip(outlooks, answers, strict=True)):
            if outlook.keys:
                self._assumptions.append(_Assumption(at, side, outlook, answer))
                self._stopped = self._stopped or answer is None or ends_trace(answer)
            if answer is not None:
                self._take(side, outlook, answer)

    def _foresee(self, at: int, side: int, outlook: Outlook) -> str | None:
        earlier, answer = self._known.get((at, side), (None, ""))
        if earlier is not None and earlier == outlook.step.call:
            return answer
        return self._caller.backends[side].foresee(outlook.keys)

    def _append(self, step: Step, proposed: bool) -> None:
        self._steps.append(step)
        self._is_call.append(proposed)

    def _take(self, side: int, outlook: Outlook, answer: str) -> None:
        self._caller.forecaster.take(self._worlds[side], outlook, answer)

    def _review(self, replies: Replies) -> Review | None:
        """Learns from the replies, as far as the plan was valid."""
        surprises: dict[int, str] = {}
        last = len(self._steps)
        for number, (at, side, outlook, foreseen) in enumerate(self._assumptions):
            reply = replies[side][at] if at < len(replies[side]) else "skipped"
            if at > last or reply in (OUT_OF_MEMORY, "skipped"):
                break
            if reply == foreseen:
                continue
            if (answer := class_of_answer(outlook.step.call, reply, outlook.usual)) != foreseen:
                self._caller.backends[side].learn(outlook.keys, answer)
                surprises[number], last = answer, at
        if not surprises or any(map(ends_trace, surprises.values())):
            return None
        misled = last + 1 < len(self._steps)
        return Review(last + 1, misled, partial(self._go_on, surprises, last))

    def _go_on(self, surprises: dict[int, str], last: int) -> Plan:
        assumptions = self._assumptions
        was_cut = all(assumptions[number].answer is None for number in surprises)
        for number, answer in surprises.items():
            assumptions[number] = assumptions[number]._replace(answer=answer)
        if not was_cut:
            known = {
                (at, side): (outlook.step.call, answer)
                for at, side, outlook, answer in assumptions
                if at <= last and answer
            }
            return _Draft(self._caller, self._calls, self._probing, self._steering, known).plan()
        for number, answer in surprises.items():
            self._take(assumptions[number].side, assumptions[number].outlook, answer)
        self._stopped, self._cuts = False, self._cuts + 1
        return self.plan()
