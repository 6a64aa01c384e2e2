"""One call as its caller sees it: the duties before it, and the laws after.

A family's subclass has `before_OP` and `after_OP` methods. What the caller knows is kept in a
world of immutable records, so that an exhaustive search can make it part of its state. A monitor
is a pure function of the records that it reads, and reads only those of the objects concerned.
What takes a whole trace to judge, such as bytes and overlaps, it only reports.
"""

from collections.abc import Callable, Iterable
from typing import Any, ClassVar, NamedTuple

from handlespec.core import outcomes as o
from handlespec.core.calls import Call, Effect
from handlespec.core.family import Family
from handlespec.core.values import Address, Space, space_of
from handlespec.core.world import LIVE, Memory
from handlespec.laws import terms as t
from handlespec.laws.records import Buffer, Lifetime, Traits, Writable
from handlespec.laws.terms import Duty, Law

#: A matter in which implementations may differ.
Topic = tuple[Any, ...]
#: Gives the calls that would mend a broken duty, as text.
Remedy = Callable[[], Iterable[str]]

#: The key of the mark that a broken duty has made the caller's knowledge worthless.
LOST = "lost"
BACKEND = "backend"
#: The key of how far a trace has got since `fail`.
_SCARCITY, _ARRANGED, _MET = "scarcity", ("arranged",), ("met",)
#: A caller's buffer begins at an odd multiple of this.
BUFFER_ALIGNMENT = Memory(LIVE).alignment
#: The ways to a tensor's bytes.
BY_MAPPING, BY_COPY, BY_DEVICE, BY_BUFFER = "mapping", "copy", "device", "buffer"

_NO_TRAITS = Traits()
_FAULTS = {
    o.FOREIGN_FREE: (t.OWNERSHIP, "it freed or closed what belongs to the caller"),
    o.DOUBLE_FREE: (t.NO_DOUBLE_FREE, "it freed a block that was already freed"),
    o.OVERRUN: (t.NO_OVERRUN, "it wrote outside the bounds of a block or buffer"),
    o.USE_AFTER_FREE: (t.NO_USE_AFTER_FREE, "a block was written after it was freed"),
}
_FREEING = frozenset({"end", "destroy", "free", "release"})


class Spot(NamedTuple):
    """An address that came back. Those with different bases never overlap."""

    address: Address
    freed: bool = False
    short: bool = False
    misaligned: bool = False
    #: The size of the heap block that it lies in, if the driver watches that.
    block_size: int = 0

    @property
    def in_buffer(self) -> bool:
        return self.address.space is Space.BUFFER


class Breach(NamedTuple):
    law: Law
    #: What went wrong, as a clause. Free of names and numbers, since shrinking keeps it.
    reason: str
    #: What the call should have given: an outcome, or a few words.
    due: str = ""


class Choice(NamedTuple):
    topic: Topic
    choice: str
    #: Broken if the backend has chosen otherwise before.
    law: Law


class Transfer(NamedTuple):
    """Bytes that a call moves. Whoever holds the contents judges them."""

    law: Law
    #: In storage that goes by its owner's name.
    spans: tuple[o.Read, ...]
    #: Where the first byte was seen to be, if it was.
    shown: Address | None
    #: None for a read.
    data: bytes | None
    way: str
    #: Of pooled storage, whose other tenants a write may overwrite.
    lifetime: Lifetime | None = None


class Placement(NamedTuple):
    """Where a tensor has been shown to lie in the implementation's own memory."""

    name: str
    #: The tensor or buffer whose storage that is.
    owner: str
    mapped: Address
    #: Its bytes, as offsets in the base of `mapped`.
    start: int
    end: int
    lifetime: Lifetime | None

    def clashes_with(self, other: Placement) -> bool:
        if self.owner == other.owner or self.mapped.base != other.mapped.base:
            return False
        if self.lifetime and self.lifetime.may_share_with(other.lifetime):
            return False
        return self.start < other.end and other.start < self.end


class Mapping(NamedTuple):
    """A map or unmap of some storage, named as in a transfer."""

    storage: str
    lifetime: Lifetime | None
    begins: bool


class Monitor:
    """By itself it knows no operation, and judges only what an outcome shows."""

    family: ClassVar[Family] = Family("any", ())
    #: Operations whose `after_` method judges an exception or `error`. For others it is a breach.
    may_throw: ClassVar[frozenset[str]] = frozenset()
    #: Operations after which nothing is known of the object without the answer.
    refusable: ClassVar[frozenset[str]] = frozenset({"import"})
    #: The law that a failure of an operation breaks, if not `valid-calls-succeed`.
    guarded_by: ClassVar[dict[str, Law]] = {}

    #: The first duty that the call breaks. Unless it is `strict`, some implementations let it
    #: pass, so that it is held against a caller only if harm follows.
    duty: Duty | None = None
    strict = False
    #: The call breaks a duty, but cannot hurt memory, and what is known afterwards still holds.
    harmless = False
    #: The storage whose mapping should have been given up first.
    still_mapped = ""
    outcome: str | Spot = ""
    #: The call did not return.
    failed = False
    transfer: Transfer | None = None
    placement: Placement | None = None
    mapping: Mapping | None = None
    #: A call about which this one has made a promise.
    sequel: Call | None = None
    _ruinous = False
    _remedies: tuple[Remedy, ...] = ()

    def __init__(self, world: Writable, call: Call) -> None:
        """The world is only read until `observe`."""
        self.world, self.call, self.args, self.key = world, call, call.args, call.subject
        self.get, self.put = world.get, world.put
        self.applied: list[Law] = []
        self.breaches: list[Breach] = []
        self.choices: list[Choice] = []
        #: The tensors, buffers and pools whose bytes are no longer known.
        self.forgotten: list[str] = []
        self.lost = bool(self.get(LOST))
        if self.lost:
            return
        if call.op.name not in self.family.ops:
            # A user has added the operation, and it may do anything.
            self._ruinous = call.op.effect is not Effect.QUERY
            return
        for name in call.names:
            if space_of(name) is not Space.BUFFER and (name == call.made) == bool(self.get(name)):
                self.owe(t.USE_LIVE_OBJECTS, False)
        if call.made:
            self.owe(t.USE_LIVE_OBJECTS, call.names.count(call.made) < 2)
        if not self.duty:
            self.before()

    def before(self) -> None:
        if method := getattr(self, f"before_{self.call.op.name}", None):
            method()

    def after(self) -> None:
        if method := getattr(self, f"after_{self.call.op.name}", None):
            method()

    def observe(self, outcome: str | Spot) -> None:
        self.outcome, op = outcome, self.call.op.name
        self._remedies = ()  # They refer to this monitor, which only the collector could then free.
        if outcome in (o.UNSUPPORTED, "skipped"):
            return
        self.failed = isinstance(outcome, str) and o.is_failure(outcome)
        if self._ruinous:
            self.give_up()
        if op == "fail":
            self.put(_SCARCITY, _ARRANGED)
        elif (outcome == o.LEAK or self.failed) and self._judge_scarcity():
            return
        if isinstance(outcome, Spot):
            if op != "inspect":
                own = not outcome.in_buffer
                self.check(t.NO_DANGLING, not (own and outcome.freed), "that memory has been freed")
                self.check(t.NO_SHORT, not (own and outcome.short), "the block is too small")
        elif outcome in _FAULTS:
            law, reason = _FAULTS[outcome]
            self.check(law, False, reason, self._usual_outcome())
            return
        if op in _FREEING:
            self.applied += (t.NO_DOUBLE_FREE, t.OWNERSHIP, t.NO_OVERRUN, t.NO_USE_AFTER_FREE)
        if op == "end" and not self.failed:
            reason = "memory or a descriptor is still held after every object is destroyed"
            self.check(t.NO_LEAK, outcome != o.LEAK, reason, o.CLEAN)
        if self.failed or outcome == o.ERROR:
            self._judge_failure(op)
        else:
            self.applied.append(t.CALLS_SUCCEED)
        if not self.lost and (op in self.may_throw or not self.failed):
            self.after()

    def _judge_scarcity(self) -> bool:
        """Returns whether a refused allocation explains the outcome."""
        scarcity, outcome, law = self.get(_SCARCITY), str(self.outcome), t.ALLOCATION_FAILURE
        if scarcity and outcome == o.OUT_OF_MEMORY:
            self.applied.append(law)
            self.put(_SCARCITY, _MET)
            self.give_up()
        elif scarcity == _MET and outcome == o.LEAK:
            self.check(law, False, "what was taken before an allocation failed is lost", o.CLEAN)
        elif scarcity and outcome.startswith("crash ") and self.call.op.name != "end":
            self.check(law, False, "a failed allocation must be reported", "an exception or error")
        else:
            return False
        return True

    def _judge_failure(self, op: str) -> None:
        if op not in self.family.ops and not o.ends_trace(str(self.outcome)):
            return
        if self.outcome == o.ERROR:
            excused = self.lost or op in self.may_throw or op in self.refusable
        else:
            excused = self.threw and (self.lost or op in self.may_throw)
        if excused:
            self.applied.append(t.CALLS_SUCCEED)
        else:
            self.must_succeed(self.guarded_by.get(op, t.CALLS_SUCCEED))

    def imported_at(self) -> Address | None:
        """Where the subject should map to, if that is in a caller's buffer."""
        return None

    def usual_answer(self) -> str | None:
        """What most backends reply, if that depends on more than the `situation`."""
        return None

    def must_succeed(self, law: Law = t.CALLS_SUCCEED) -> None:
        self.check(law, not self.refused, "no duty forbids the call", self._usual_outcome())

    def _usual_outcome(self) -> str:
        op = self.call.op
        if op.returns is o.read_place:
            return "an address or a refusal"
        if op.returns is o.read_bytes:
            return "the tensor's data"
        if op.returns or op.name in self.refusable:
            return "an answer"
        return o.CLEAN if op.name == "end" else o.OK

    @property
    def threw(self) -> bool:
        return isinstance(self.outcome, str) and self.outcome.startswith("throws ")

    @property
    def refused(self) -> bool:
        """By an exception, by status, or by dying."""
        return self.failed or self.outcome == o.ERROR

    @property
    def backend(self) -> Traits:
        return self.get(BACKEND) or _NO_TRAITS

    @property
    def situation(self) -> Topic:
        """What the outcome may depend on, besides the arguments. The last item matters least."""
        return self.call.op.name, None

    def owe(
        self,
        duty: Duty,
        kept: object,
        strict: bool = True,
        harmless: bool = False,
        remedy: Remedy | None = None,
        survivable: bool = False,
    ) -> None:
        if kept:
            return
        self._ruinous |= not (harmless or survivable or duty.survivable)
        self.harmless = harmless and (self.harmless or not self.duty)
        if remedy:
            self._remedies += (remedy,)
        # Many backends forgive a mapping that is still held, so any other duty says more.
        if self.duty in (None, t.MAP_IN_TURN) or strict > self.strict:
            self.duty, self.strict = duty, strict

    def remedies(self) -> list[Call]:
        """Calls to make first, after which this one may be dutiful. Ask before `observe`."""
        for remedy in self._remedies:
            if texts := list(remedy()):
                return [self.family.call(text) for text in texts]
        return []

    def check(self, law: Law, holds: object, reason: str, due: object = "") -> bool:
        self.applied.append(law)
        if not holds:
            self.breaches.append(Breach(law, reason, str(due)))
        return bool(holds)

    def choose(self, topic: Topic, choice: str, law: Law = t.PROFILE) -> None:
        self.choices.append(Choice(topic, choice, law))

    def give_up(self) -> None:
        """From here on, only what an outcome shows by itself is judged."""
        self.lost = True
        self.put(LOST, (LOST,))

    def buffer_at(self, address: Address | None) -> Buffer | None:
        """The live buffer that an address names."""
        return self.get(address.base) if address and address.space is Space.BUFFER else None

    def in_live_buffer(self, address: Address | None, size: int) -> bool:
        buffer = self.buffer_at(address)
        return bool(address and buffer and 0 <= address.offset <= buffer.size - size)

    def after_buffer(self) -> None:
        self.put(self.key, Buffer(self.args["size"], self.args["space"] == "dmabuf"))

    def before_drop(self) -> None:
        self.owe(t.USE_LIVE_OBJECTS, self.get(self.key))

    def after_drop(self) -> None:
        self.put(self.key, None)
        self.forgotten.append(self.key)
