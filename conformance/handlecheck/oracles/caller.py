"""Planning by the caller's duties, for an implementation that no specification describes.

What a caller may do next depends on the answers so far: whether an import was accepted, whether
`map` gave memory. To send whole traces all the same, a plan assumes that each call is answered as
it was before in the same situation. It is cut at a call that has no such precedent, and is valid
only up to one that is answered otherwise. Either way it is then planned again with what was learnt.
"""

from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from functools import cache, partial
from typing import NamedTuple

from handlecheck.engine.oracle import Run
from handlecheck.engine.plan import Plan, Replies, Review
from handlecheck.engine.planner import Planner
from handlecheck.engine.steering import Steering
from handlecheck.model.lawful import Referee
from handlecheck.targets.greeting import Offer
from handlespec import Address
from handlespec.core.caller import COMMON_OPS, END
from handlespec.core.calls import Call, Effect
from handlespec.core.outcomes import OK, OUT_OF_MEMORY, TRUE, ends_trace, is_failure
from handlespec.core.step import Step
from handlespec.core.table import DEFINED, MISUSE
from handlespec.core.values import Space
from handlespec.core.world import commit
from handlespec.laws.contract import Contract
from handlespec.laws.monitor import Monitor, Spot, Topic

#: Classes of answer: the implementation's own memory, a caller's buffer, and not always the same.
_OWN, _LENT, _VARIES = "own memory", "a buffer", "varies"


class Backend:
    """What the caller has learnt of one implementation."""

    def __init__(self, offer: Offer) -> None:
        self.offer = offer
        self.profile: dict[Topic, str] = {}
        self._answers: dict[Hashable, str] = {}

    def foresee(self, keys: Sequence[Hashable]) -> str | None:
        """By the first of these ever narrower situations in which the answer has not varied."""
        answers = (self._answers.get(key) for key in keys)
        return next((answer for answer in answers if answer != _VARIES), None)

    def learn(self, keys: Sequence[Hashable], answer: str) -> None:
        for key in keys:
            if self._answers.setdefault(key, answer) != answer:
                self._answers[key] = _VARIES


class Caller:
    """Makes the same calls on one or two implementations, where their duties allow."""

    def __init__(self, contract: Contract, offers: Sequence[Offer], careless: bool) -> None:
        """A `careless` one also breaks duties, where that cannot hurt memory."""
        self.contract, self.careless = contract, careless
        self.backends = [Backend(offer) for offer in offers]
        self.ops = frozenset[str]().union(*(offer.ops for offer in offers))
        #: The choices that the implementations make now become their profiles.
        self.learning = False

    def takes(self, call: Call) -> bool:
        offers = [backend.offer for backend in self.backends]
        if call.op.name in self.contract.ignored and not self.careless:
            return False
        return is_taken_by_any(call, offers)

    def referee(self, backend: Backend, learns: bool, applied: Counter[str] | None) -> Referee:
        return Referee(self.contract, backend.profile, learns, applied, self.ops)

    def plan(self, calls: Sequence[Call], probing: bool, steering: Steering | None) -> Plan:
        return _Draft(self, calls, probing, steering, {}).plan()

    def survey(self, run: Run) -> Iterator[list[list[Call]]]:
        """Rounds of traces that between them show every choice that the laws leave open."""
        call = self.contract.guide.family.call
        for experiment in self.contract.experiments:
            calls = list(map(call, experiment.calls))
            if all(backend.offer.takes(each) for backend in self.backends for each in calls):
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


class _Assumption(NamedTuple):
    at: int
    side: int
    keys: tuple[Hashable, ...]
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
        self._worlds = [self._contract.start(caller.ops, each.profile) for each in caller.backends]
        self._lent: list[dict[str, Address]] = [{} for _ in self._worlds]
        #: Vouches for the calls about which the laws say nothing.
        self._guide = Planner(self._contract.guide, caller.takes, False, None)
        self._steps: list[Step] = []
        self._is_call: list[bool] = []
        self._assumptions: list[_Assumption] = []
        self._makers: dict[str, Call] = {}
        self._over = False

    def plan(self) -> Plan:
        contract, world = self._contract, self._worlds[0]
        for proposal in self._calls:
            for call in contract.adapted(world, proposal, self._caller.ops):
                if self._add(call, True):
                    self._look_round(call)
            if self._over:
                break
        review = partial(_review, self._caller, self._steps, self._assumptions, self._again())
        return Plan([self._steps], self._is_call, review=review)

    def _again(self) -> "partial[_Draft]":
        return partial(_Draft, self._caller, self._calls, self._probing, self._steering)

    def _look_round(self, call: Call) -> None:
        contract, world = self._contract, self._worlds[0]
        if call.made in world and call.op not in COMMON_OPS:
            self._makers[call.made] = call
            for text in contract.introductions:
                self._add(contract.guide.family.call(text.format(call.made)), False)
        if (
            self._probing
            and call.op.effect is Effect.CHANGE
            and call.op.name not in contract.queries
        ):
            for probe in contract.probes(world, [name for name in self._makers if name in world]):
                self._add(probe, False)

    def _add(self, call: Call, proposed: bool) -> bool:
        caller, contract = self._caller, self._contract
        if self._over or not caller.takes(call):
            # What follows a refusal that cannot be arranged could take gigabytes.
            self._over = self._over or call.op.name == "fail"
            return False
        if call.op.name == "fail":
            return self._append(Step(call, "", DEFINED, ()), proposed)
        monitors = [contract.monitor(world, call) for world in self._worlds]
        # A replay gets no help, or shrinking could never drop a call. But it must end safely.
        if proposed and (self._steering or call is END):
            remedies = next((each.remedies() for each in monitors if each.duty), [])
            if [remedy for remedy in remedies if self._add(remedy, True)]:
                monitors = [contract.monitor(world, call) for world in self._worlds]
        duty = next((each.duty for each in monitors if each.duty), None)
        rows = _rows(monitors[0].situation[:-1], duty and duty.name)
        step = Step(call, "", MISUSE if duty else DEFINED, rows)
        unlawed = call.op.name in contract.ignored or any(each.lost for each in monitors)
        if self._over or call is END:
            return not self._over and self._append(step, proposed)
        if duty and not (caller.careless and proposed and all(map(_is_safe, monitors))):
            return False
        steering = self._steering if proposed else None
        if steering and steering.score and steering.avoids(step, self._makers.get(call.subject)):
            return False
        assumptions = [self._assume(side, each) for side, each in enumerate(monitors)]
        deadly = any(each and ends_trace(each.answer or "") for each in assumptions)
        if deadly and self._steering and (len(self._steps), 0) not in self._known:
            return False  # It has been seen once, and each time costs a process.
        vouched = caller.careless and self._guide.add(call)
        if unlawed and not vouched:
            return False
        self._append(step, proposed)
        if call.op.name not in contract.ignored:
            for side, (monitor, assumption) in enumerate(zip(monitors, assumptions, strict=True)):
                self._observe(side, monitor, assumption)
        return True

    def _append(self, step: Step, proposed: bool) -> bool:
        self._steps.append(step)
        self._is_call.append(proposed)
        self._over = step.call is END
        return True

    def _assume(self, side: int, monitor: Monitor) -> _Assumption | None:
        """None for a call whose answer has no bearing on the duties."""
        call, at = monitor.call, len(self._steps)
        kind, name = call.op.result.kind, call.op.name
        if call.op.on == "caller" or call.op in COMMON_OPS:
            return None
        if call.op.effect is Effect.QUERY and kind not in ("address", "number"):
            return None
        free = name in monitor.may_throw or name in monitor.refusable
        if not (free or monitor.duty or call.made or kind in ("address", "number")):
            return None
        situation, classes = monitor.situation, _classes(call)
        keys: tuple[Hashable, ...] = ((situation, classes),)
        if not (call.made or call.address):
            keys = ((situation[:-1], classes), *keys)
        earlier, answer = self._known.get((at, side), (None, ""))
        foreseen = answer if earlier == call else self._caller.backends[side].foresee(keys)
        return _Assumption(at, side, keys, foreseen)

    def _observe(self, side: int, monitor: Monitor, assumption: _Assumption | None) -> None:
        call, lent = monitor.call, self._lent[side]
        seen: str | Spot | None = OK
        if assumption:
            self._assumptions.append(assumption)
            seen = assumption.answer
            self._over = self._over or seen is None or ends_trace(seen)
        elif call.op.effect is Effect.QUERY:
            seen = None
        if seen == _OWN:
            seen = Spot(Address("m"))
        elif seen == _LENT:
            seen = Spot(lent[call.subject]) if call.subject in lent else None
        elif seen in (OK, TRUE) and call.address and call.address.space is Space.BUFFER:
            lent[call.subject] = call.address
        if seen is not None:
            monitor.observe(seen)
            commit(self._worlds[side], monitor.world.writes.items())


def _review(
    caller: Caller,
    steps: list[Step],
    assumptions: list[_Assumption],
    again: "partial[_Draft]",
    replies: Replies,
) -> Review | None:
    """Learns from the replies, as far as the plan was valid."""
    known: dict[tuple[int, int], tuple[Call, str]] = {}
    wrong_at, final = None, False
    for at, side, keys, foreseen in assumptions:
        if at >= len(replies[side]) or (wrong_at is not None and at > wrong_at):
            break
        call, reply = steps[at].call, replies[side][at]
        if reply in (OUT_OF_MEMORY, "skipped"):
            break
        answer = _class_of_answer(call, reply)
        known[at, side] = call, answer
        if answer != foreseen or foreseen is None:
            caller.backends[side].learn(keys, answer)
            wrong_at, final = at, final or ends_trace(reply)
    if wrong_at is None or final:
        return None
    return Review(wrong_at + 1, wrong_at + 1 < len(steps), lambda: again(known).plan())


def _class_of_answer(call: Call, reply: str) -> str:
    kind = call.op.result.kind
    if is_failure(reply):
        return reply
    if kind == "address" and reply[0] in "@u" and reply[1:2] != "n":
        return _OWN if reply[0] == "@" else _LENT
    return OK if kind == "bytes" else reply


def _classes(call: Call) -> Hashable:
    """The arguments that an answer may depend on. Of an address, that is its alignment."""
    return tuple(
        value.offset & -value.offset & 0xFF if type(value) is Address else value
        for _, value in call.classed_args()
    )


def _is_safe(monitor: Monitor) -> bool:
    return not monitor.duty or monitor.harmless


@cache
def _rows(situation: Topic, duty: str | None) -> tuple[str]:
    """Stands for the rows of a specification, by which the engine tells calls apart."""
    return (f"{situation[0]} breaks {duty}" if duty else str(situation),)
