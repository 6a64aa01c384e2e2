"""One call as its caller sees it: the duties before it, and the laws after.

A family's subclass has `before_OP` and `after_OP` methods. What the caller knows is kept in a
world of immutable records, so that an exhaustive search can make it part of its state.
"""

from typing import Any, ClassVar, NamedTuple

from handlespec.core import outcomes as o
from handlespec.core.calls import Call
from handlespec.core.step import Freed, Wrote
from handlespec.core.values import Address
from handlespec.core.world import LIVE, Draft, Memory, Readable
from handlespec.laws import terms as t
from handlespec.laws.terms import Duty, Law

#: A matter in which implementations may differ.
Topic = tuple[Any, ...]

#: The key of the mark that a broken duty has made the caller's knowledge worthless.
LOST = "lost"
#: A caller's buffer begins at an odd multiple of this.
BUFFER_ALIGNMENT = Memory(LIVE).alignment

_FAULTS = {
    o.FOREIGN_FREE: (t.OWNERSHIP, "it freed memory that is not its own"),
    o.DOUBLE_FREE: (t.NO_DOUBLE_FREE, "it freed a block again"),
    o.OVERRUN: (t.NO_OVERRUN, "bytes outside were overwritten"),
}


class Spot(NamedTuple):
    """An address that came back. Those with different bases never overlap."""

    address: Address
    freed: bool = False
    short: bool = False
    misaligned: bool = False

    @property
    def in_buffer(self) -> bool:
        return self.address.base[0] == "u"


class Breach(NamedTuple):
    law: Law
    #: Free of names and numbers, since shrinking keeps it.
    reason: str


class Transfer(NamedTuple):
    """Bytes that a call moves. Whoever holds the contents judges them."""

    law: Law
    #: In storage that goes by its owner's name.
    spans: tuple[o.Read, ...]
    #: Where the first byte was seen to be, if it was.
    shown: Address | None
    #: None for a read.
    data: bytes | None


class Buffer(NamedTuple):
    size: int


class Monitor:
    #: Operations whose `after_` method judges an exception. For any other it is a breach.
    may_throw: ClassVar[frozenset[str]] = frozenset()
    #: Operations after which nothing is known of the object without the answer.
    refusable: ClassVar[frozenset[str]] = frozenset({"import"})
    #: The law that a failure of an operation breaks, if not `valid-calls-succeed`.
    guarded_by: ClassVar[dict[str, Law]] = {}

    def __init__(self, world: Readable, call: Call) -> None:
        self.world, self.call, self.args, self.key = Draft(world), call, call.args, call.subject
        self.get, self.put = self.world.get, self.world.put
        #: The first duty that the call breaks. Unless it is `strict`, some implementations let
        #: it pass, so that it is held against a caller only if harm follows.
        self.duty: Duty | None = None
        self.strict = self._ruinous = False
        self.outcome: str | Spot = ""
        self.applied: list[Law] = []
        self.breaches: list[Breach] = []
        self.choices: list[tuple[Topic, str]] = []
        self.forgotten: list[Freed] = []
        self.transfer: Transfer | None = None
        #: A call about which this one has made a promise.
        self.sequel: Call | None = None
        self.lost = bool(self.get(LOST))
        if not self.lost:
            for name in call.names:
                if name[0] != "u":
                    self.owe(t.USE_LIVE_OBJECTS, (name == call.made) != bool(self.get(name)))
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
        if outcome in (o.UNSUPPORTED, "skipped"):
            return
        if self._ruinous:
            self.give_up()
        if isinstance(outcome, Spot):
            self.check(t.NO_DANGLING, outcome.in_buffer or not outcome.freed, "it has been freed")
            self.check(t.NO_SHORT, outcome.in_buffer or not outcome.short, "it is too small")
        elif outcome in _FAULTS:
            self.check(_FAULTS[outcome][0], False, _FAULTS[outcome][1])
            return
        if op in ("end", "destroy", "free", "release"):
            self.applied += (t.NO_DOUBLE_FREE, t.OWNERSHIP, t.NO_OVERRUN)
        if op == "end" and not self.failed:
            self.check(t.NO_LEAK, outcome != o.LEAK, "a block is still held")
        excused = self.threw and (self.lost or op in self.may_throw)
        if (self.failed and not excused) or (outcome == o.ERROR and op not in self.refusable):
            self.check(self.guarded_by.get(op, t.CALLS_SUCCEED), False, "no duty forbids the call")
        else:
            self.applied.append(t.CALLS_SUCCEED)
        if not self.lost and (op in self.may_throw or not self.failed):
            self.after()

    @property
    def failed(self) -> bool:
        return isinstance(self.outcome, str) and o.is_failure(self.outcome)

    @property
    def threw(self) -> bool:
        return isinstance(self.outcome, str) and self.outcome.startswith("throws ")

    @property
    def situation(self) -> Topic:
        """Calls in one situation tend to fail alike. The last item matters least."""
        return self.call.op.name, None

    def owe(self, duty: Duty, kept: object, strict: bool = True) -> None:
        self._ruinous |= not (kept or duty.survivable)
        if not kept and (not self.duty or strict > self.strict):
            self.duty, self.strict = duty, strict

    def check(self, law: Law, holds: object, reason: str) -> bool:
        self.applied.append(law)
        if not holds:
            self.breaches.append(Breach(law, reason))
        return bool(holds)

    def choose(self, topic: Topic, choice: str) -> None:
        self.choices.append((topic, choice))

    def give_up(self) -> None:
        """From here on, only what an outcome shows by itself is judged."""
        self.lost = True
        self.put(LOST, (LOST,))

    @property
    def writes(self) -> list[Wrote]:
        if not (transfer := self.transfer) or transfer.data is None:
            return []
        done, writes = 0, []
        for span in transfer.spans:
            writes.append(Wrote(span.address, transfer.data[done : done + span.size]))
            done += span.size
        return writes

    def in_live_buffer(self, address: Address | None, size: int) -> bool:
        buffer = address and address.base[0] == "u" and self.get(address.base)
        return bool(address and buffer and 0 <= address.offset <= buffer.size - size)

    def after_buffer(self) -> None:
        self.put(self.key, Buffer(self.args["size"]))

    def before_drop(self) -> None:
        self.owe(t.USE_LIVE_OBJECTS, self.get(self.key))

    def after_drop(self) -> None:
        self.put(self.key, None)
        self.forgotten.append(Freed(self.key))
