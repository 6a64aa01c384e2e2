"""Planning by the caller's duties, for an implementation that no specification describes.

What a caller may do next depends on the answers so far: whether an import was accepted, whether
`map` gave memory. To send whole traces all the same, a plan assumes that each call is answered as
it was before in the same situation. It is cut at a call that has no such precedent, and is valid
only up to one that is answered otherwise. Either way it is then planned again with what was learnt.
"""

from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from functools import partial
from operator import attrgetter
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
from handlespec.core.outcomes import MARKS, OK, OUT_OF_MEMORY, ends_trace, is_failure
from handlespec.core.step import Step
from handlespec.core.table import DEFINED, MISUSE
from handlespec.core.world import Draft, Memo, commit
from handlespec.laws.contract import Contract
from handlespec.laws.monitor import Spot, Topic

#: Classes of answer: the implementation's own memory, a caller's buffer, and not always the same.
_OWN, _LENT, _VARIES = "own memory", "a buffer", "varies"
#: What the monitor said that most backends reply.
_USUAL = "as usual"
#: The risks of a call.
_DUTIFUL, _HARMLESS, _HARMFUL = range(3)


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
        self.outlook = Memo(partial(_outlook, contract), _weight)
        self.remedies = Memo(partial(_remedies, contract), _weight)
        self.aftermath = Memo(partial(_aftermath, contract), lambda given: _weight(given[0]))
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


def _weight(call: Call) -> int:
    return 1 + len(call.text) // 200


def is_taken_by_any(call: Call, offers: Sequence[Offer]) -> bool:
    """That one side lacks an operation is a difference. What the drivers can do is none."""
    within = all(
        call.needs <= offer.accepts and call.described_bytes <= (offer.largest or 1 << 62)
        for offer in offers
    )
    return within and any(offer.takes(call) for offer in offers)


class _Outlook(NamedTuple):
    """What a monitor makes of a call before it is answered."""

    step: Step
    risk: int
    #: The laws cannot vouch for it.
    unlawed: bool
    #: Ever narrower situations. None, if the answer has no bearing on the duties.
    keys: tuple[str, ...]
    #: With keys, what most backends reply. Without, what to take as the answer, if anything.
    usual: str | None


_risk = attrgetter("risk")


class _Assumption(NamedTuple):
    at: int
    side: int
    outlook: _Outlook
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
        caller = self._caller
        if self._over or not caller.takes(call):
            # What follows a refusal that cannot be arranged could take gigabytes.
            self._over = self._over or call.op.name == "fail"
            return False
        if call.op.name == "fail":
            return self._append(Step(call, "", DEFINED, ()), proposed)
        outlooks = [caller.outlook(world, call)[0] for world in self._worlds]
        worst = max(outlooks, key=_risk) if len(outlooks) > 1 else outlooks[0]
        # A replay gets no help, or shrinking could never drop a call. But it must end safely.
        if worst.risk and proposed and (self._steering or call is END) and self._remedy(call):
            outlooks = [caller.outlook(world, call)[0] for world in self._worlds]
            worst = max(outlooks, key=_risk)
        step = worst.step
        if self._over or call is END:
            return not self._over and self._append(step, proposed)
        if worst.risk > (_HARMLESS if caller.careless and proposed else _DUTIFUL):
            return False
        steering = self._steering if proposed else None
        if steering and steering.score and steering.avoids(step, self._makers.get(call.subject)):
            return False
        at, answers = len(self._steps), []
        for side, outlook in enumerate(outlooks):
            answer = self._foresee(at, side, outlook) if outlook.keys else outlook.usual
            if answer and self._steering and ends_trace(answer) and (at, 0) not in self._known:
                return False  # It has been seen once, and each time costs a process.
            answers.append(answer)
        vouched = caller.careless and self._guide.add(call)
        if not vouched and any(outlook.unlawed for outlook in outlooks):
            return False
        self._append(step, proposed)
        for side, outlook in enumerate(outlooks):
            answer, world = answers[side], self._worlds[side]
            if outlook.keys:
                self._assumptions.append(_Assumption(at, side, outlook, answer))
                self._over = self._over or answer is None or ends_trace(answer)
            if answer is not None:
                commit(world, caller.aftermath(world, (call, answer))[1])
        return True

    def _remedy(self, call: Call) -> bool:
        """Returns whether it made any of the calls that should come before this one."""
        each_sides = (self._caller.remedies(world, call)[0] for world in self._worlds)
        return sum(self._add(remedy, True) for remedy in next(filter(None, each_sides), ())) > 0

    def _foresee(self, at: int, side: int, outlook: "_Outlook") -> str | None:
        earlier, answer = self._known.get((at, side), (None, ""))
        if earlier == outlook.step.call:
            return answer
        return self._caller.backends[side].foresee(outlook.keys)

    def _append(self, step: Step, proposed: bool) -> bool:
        self._steps.append(step)
        self._is_call.append(proposed)
        self._over = step.call is END
        return True


def _outlook(contract: Contract, world: Draft, call: Call) -> _Outlook:
    monitor, op = contract.monitor(world, call), call.op
    duty, situation = monitor.duty, monitor.situation
    # These stand for the rows of a specification, by which the engine tells calls apart.
    rows = f"{op.name} breaks {duty.name}" if duty else str(situation[:-1])
    step = Step(call, "", MISUSE if duty else DEFINED, (rows,))
    risk = _DUTIFUL if not duty else _HARMLESS if monitor.harmless else _HARMFUL
    ignored = op.name in contract.ignored
    if ignored or risk == _HARMFUL:
        return _Outlook(step, risk, ignored or monitor.lost, (), None)
    usual = None if monitor.lost else monitor.usual_answer()
    tells = op.result.kind in ("address", "number") or usual
    free = op.name in monitor.may_throw or op.name in monitor.refusable or duty or call.made
    if op in COMMON_OPS or not (tells or (free and op.effect is not Effect.QUERY)):
        return _Outlook(step, risk, monitor.lost, (), None if op.effect is Effect.QUERY else OK)
    classes = _classes(call)
    keys: list[Hashable] = [(situation, classes)]
    if not (call.made or call.address):
        keys.insert(0, (situation[:-1], classes))
    if usual or "shape" in call.args:
        keys.append((situation, usual or call.text.split(None, 2)[2]))
    return _Outlook(step, risk, monitor.lost, tuple(map(str, keys)), usual)


def _remedies(contract: Contract, world: Draft, call: Call) -> list[Call]:
    return contract.monitor(world, call).remedies()


def _aftermath(contract: Contract, world: Draft, answered: tuple[Call, str]) -> None:
    """Writes what the caller knows after a call that is given an answer of some class."""
    call, answer = answered
    monitor = contract.monitor(world, call)
    seen: str | Spot = answer
    if answer == _USUAL:
        seen = monitor.usual_answer() or OK
    elif answer.startswith((_OWN, _LENT)):
        lent = answer.startswith(_LENT) and (monitor.imported_at() or Address("u0"))
        seen = Spot(lent or Address("m"), *(mark in answer for mark in MARKS))
    monitor.observe(seen)
    world.writes = monitor.world.writes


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
    for at, side, outlook, foreseen in assumptions:
        if at >= len(replies[side]) or (wrong_at is not None and at > wrong_at):
            break
        call, reply = steps[at].call, replies[side][at]
        if reply in (OUT_OF_MEMORY, "skipped"):
            break
        answer = _class_of_answer(call, reply, outlook.usual)
        known[at, side] = call, answer
        if answer != foreseen or foreseen is None:
            caller.backends[side].learn(outlook.keys, answer)
            wrong_at, final = at, final or ends_trace(reply)
    if wrong_at is None or final:
        return None
    return Review(wrong_at + 1, wrong_at + 1 < len(steps), lambda: again(known).plan())


def _class_of_answer(call: Call, reply: str, usual: str | None) -> str:
    kind = call.op.result.kind
    if is_failure(reply):
        return reply
    if usual and f",{reply}".endswith(f",{usual}"):
        return _USUAL
    if kind == "address" and reply[0] in "@u" and reply[1:2] != "n":
        return " ".join([_OWN if reply[0] == "@" else _LENT, *reply.split()[1:]])
    return OK if kind == "bytes" else reply


def _classes(call: Call) -> Hashable:
    """The arguments that an answer may depend on. Of an address, that is its alignment."""
    return tuple(
        value.offset & -value.offset & 0xFF if type(value) is Address else value
        for _, value in call.classed_args()
    )
