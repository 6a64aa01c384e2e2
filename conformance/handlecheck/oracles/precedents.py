"""What an implementation answered before, and what the laws make of a call and its answer."""

from collections.abc import Hashable, Sequence
from functools import lru_cache
from typing import NamedTuple

from handlecheck.model.familiarity import Familiarity
from handlecheck.targets.greeting import Offer
from handlespec import Address
from handlespec.core.caller import COMMON_OPS
from handlespec.core.calls import Call, Effect
from handlespec.core.outcomes import MARKS, OK, is_failure
from handlespec.core.step import Step
from handlespec.core.table import DEFINED, MISUSE
from handlespec.core.world import Memo
from handlespec.laws.contract import Contract
from handlespec.laws.monitor import Monitor, Spot, Topic
from handlespec.laws.records import Records

#: Classes of answer: the implementation's own memory, a caller's buffer, and not always the same.
_OWN, _LENT, _VARIES = "own memory", "a buffer", "varies"
#: What the monitor said that most backends reply.
_USUAL = "as usual"
#: The risks of a call.
DUTIFUL, HARMLESS, HARMFUL = range(3)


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

    def varies(self, keys: Sequence[Hashable]) -> bool:
        return self._answers.get(keys[-1]) == _VARIES

    def learn(self, keys: Sequence[Hashable], answer: str) -> None:
        for key in keys:
            if self._answers.setdefault(key, answer) != answer:
                self._answers[key] = _VARIES


class Outlook(NamedTuple):
    """What a monitor makes of a call before it is answered."""

    step: Step
    risk: int
    #: The laws cannot vouch for it.
    unlawed: bool
    #: Ever narrower situations. None, if the answer has no bearing on the duties.
    keys: tuple[str, ...]
    #: With keys, what most backends reply. Without, what to take as the answer, if anything.
    usual: str | None
    #: On the trace's own world, and ready for the answer. None if the outlook is remembered.
    monitor: Monitor | None = None


class Forecaster:
    """Runs one family's monitors ahead of the answers."""

    def __init__(self, contract: Contract) -> None:
        self._contract, self._familiarity = contract, Familiarity()
        monitor = contract.monitor
        self._outlooks = Memo[Call, Outlook](lambda w, call: _outlook(contract, monitor(w, call)))
        self._remedies = Memo[Call, list[Call]](lambda w, call: monitor(w, call).remedies())
        self._aftermaths = Memo[tuple[Call, str], None](
            lambda w, answered: _observe(monitor(w, answered[0]), answered[1])
        )

    def outlook(self, world: Records, call: Call) -> Outlook:
        if self._familiarity.meet(world, call):
            return self._outlooks(world, call)[0]
        monitor = self._contract.monitor(world, call)
        return Outlook(*_outlook(self._contract, monitor)[:-1], monitor)

    def remedies(self, world: Records, outlook: Outlook) -> list[Call]:
        if outlook.monitor:
            return outlook.monitor.remedies()
        return self._remedies(world, outlook.step.call)[0]

    def take(self, world: Records, outlook: Outlook, answer: str) -> None:
        """Writes what the caller knows after a call that is given an answer of some class."""
        if outlook.monitor:
            _observe(outlook.monitor, answer)
        else:
            world.update(self._aftermaths(world, (outlook.step.call, answer))[1])


#: A string keeps its hash, and these are looked up again and again.
_written = lru_cache(maxsize=1 << 12)(str)


def _outlook(contract: Contract, monitor: Monitor) -> Outlook:
    call, op = monitor.call, monitor.call.op
    duty, situation = monitor.duty, monitor.situation
    # These stand for the rows of a specification, by which the engine tells calls apart.
    rows = f"{op.name} breaks {duty.name}" if duty else _written(situation[:-1])
    step = Step(call, "", MISUSE if duty else DEFINED, (rows,))
    risk = DUTIFUL if not duty else HARMLESS if monitor.harmless else HARMFUL
    ignored = op.name in contract.ignored
    if ignored or risk == HARMFUL:
        return Outlook(step, risk, ignored or monitor.lost, (), None)
    usual = None if monitor.lost else monitor.usual_answer()
    tells = op.result.kind in ("address", "number") or usual
    free = op.name in monitor.may_throw or op.name in monitor.refusable or duty or call.made
    if op in COMMON_OPS or not (tells or (free and op.effect is not Effect.QUERY)):
        return Outlook(step, risk, monitor.lost, (), None if op.effect is Effect.QUERY else OK)
    classes = _classes(call)
    keys: list[Hashable] = [(situation, classes)]
    if not (call.made or call.address):
        keys.insert(0, (situation[:-1], classes))
    if usual or "shape" in call.args:
        keys.append((situation, usual or tuple(call.text.split()[2:])))
    return Outlook(step, risk, monitor.lost, tuple(map(_written, keys)), usual)


def _observe(monitor: Monitor, answer: str) -> None:
    seen: str | Spot = answer
    if answer == _USUAL:
        seen = monitor.usual_answer() or OK
    elif answer.startswith((_OWN, _LENT)):
        lent = answer.startswith(_LENT) and (monitor.imported_at() or Address("u0"))
        seen = Spot(lent or Address("m"), *(mark in answer for mark in MARKS))
    monitor.observe(seen)


def class_of_answer(call: Call, reply: str, usual: str | None) -> str:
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
