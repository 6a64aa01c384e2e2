"""What a specification says about one call."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from handlespec.core.calls import Call
from handlespec.core.outcomes import OK, Prediction, Read, ends_trace
from handlespec.core.table import DEFINED, MISUSE, Status
from handlespec.core.values import Address, Space, renamed


class Took(NamedTuple):
    block: str
    size: int


class Freed(NamedTuple):
    block: str


class Wrote(NamedTuple):
    address: Address
    data: bytes


Event = Took | Freed | Wrote


class Step:
    """A call, its predicted outcome, the rows that decided it and what it did to memory."""

    __slots__ = ("call", "events", "fatal", "literal", "outcome", "rows", "status")

    def __init__(
        self,
        call: Call,
        outcome: Prediction,
        status: Status,
        rows: tuple[str, ...],
        events: tuple[Event, ...] = (),
    ) -> None:
        self.call = call
        self.outcome = outcome
        self.status = status
        self.events = events
        #: As `table.row`. The first owns the call; it called the others.
        self.rows = rows
        self.fatal = outcome is not OK and ends_trace(outcome)
        #: The outcome as a driver would write it, if seeing that leaves nothing more to do.
        self.literal: str | None = None
        if events or status or type(outcome) is Read:
            return
        if isinstance(outcome, str) or outcome.address.space is not Space.BLOCK:
            self.literal = str(outcome)

    def allowed(self, misuse: bool) -> bool:
        """Whether a search may make this call."""
        return self.status <= (MISUSE if misuse else DEFINED)

    @property
    def identity(self) -> tuple[Any, ...]:
        return self.call.text, self.outcome, self.status, self.rows, self.events

    def renamed(self, names: Mapping[str, str]) -> Step:
        outcome, events = renamed((self.outcome, self.events), names)
        return Step(self.call.renamed(names), outcome, self.status, self.rows, events)

    def repainted(self, keep: int, flip: int) -> Step:
        """The same step writing other bytes, by two masks, if it writes those that it is given."""
        given = {key: value for key, value in self.call.args.items() if isinstance(value, bytes)}
        other = {data: bytes(byte & keep ^ flip for byte in data) for data in given.values()}
        written = [event for event in self.events if isinstance(event, Wrote)]
        if not written or not all(event.data in other for event in written):
            return self
        events = [
            e._replace(data=other[e.data]) if isinstance(e, Wrote) else e for e in self.events
        ]
        call = self.call.with_args(**{key: other[data] for key, data in given.items()})
        return Step(call, self.outcome, self.status, self.rows, tuple(events))

    def __repr__(self) -> str:
        return f"Step({self.call} -> {self.outcome})"
