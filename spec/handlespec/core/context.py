"""What guards and effects work with: the call, its object, other objects and the heap."""

from collections.abc import Mapping
from math import gcd
from typing import Any

from handlespec.core.errors import unknown
from handlespec.core.outcomes import DOUBLE_FREE, FOREIGN_FREE, NULL, OK, Pointer, Read, is_failure
from handlespec.core.step import Event, Freed, Took, Wrote
from handlespec.core.table import DEFINED, DESTROYED, UNDEFINED, Guard, Row, Status, Table
from handlespec.core.values import Address, Space
from handlespec.core.world import FREED, LIVE, Draft, Memory, replaced

#: Stands for a row where a table has none, as for a call on an object that is gone.
NO_OBJECT = "caller.no-such-object"


class Unwind(Exception):
    """Abandons the calling rows where they are, as a C++ exception or a crash does."""

    def __init__(self, outcome: str) -> None:
        self.outcome = outcome


class Firing:
    """One call from the trace, through all the rows that it sets off."""

    __slots__ = ("draft", "events", "rows", "running", "status", "tables")

    def __init__(self, tables: Mapping[str, Table], draft: Draft) -> None:
        self.tables, self.draft = tables, draft
        self.rows: dict[str, None] = {}
        self.events: list[Event] = []
        self.status: Status = DEFINED
        #: The guard or row to blame if the specification's own code raises.
        self.running: Guard | str = ""

    def get(self, key: str) -> Any:
        record = self.draft.get(key)
        if record is None and (table := self.tables.get(key.rstrip("0123456789"))):
            return table.blank
        return record

    @property
    def culprit(self) -> str:
        if isinstance(self.running, Guard):
            return f"guard {self.running.test.__name__}"
        return f"row {self.running}" if self.running else "the table"

    def note(self, row: str, status: Status) -> None:
        self.rows[row] = None
        if status:
            self.status = max(self.status, status)
            if status >= UNDEFINED:
                raise Unwind(status.name.lower())

    def send(self, table: Table, key: str, op: str, args: Mapping[str, Any]) -> Any:
        ctx = Context(self, table, key, args)
        before, sender = ctx.state, self.running
        event = table.machine.events.get(op)
        if event is None or not event.trigger(ctx):
            self.note(NO_OBJECT, UNDEFINED)
        self.running = sender
        if ctx.state != before:
            if ctx.state == DESTROYED:
                self.draft.writes[key] = table.tombstone
            else:
                ctx.update(state=ctx.state)
        if (outcome := ctx.outcome) is not OK and is_failure(outcome):
            raise Unwind(outcome)
        return outcome


class Context:
    """One operation on one object. `ctx["shape"]` is an argument, and `ctx.me` the object."""

    __slots__ = (
        "_answers",
        "_args",
        "_firing",
        "_table",
        "_writes",
        "key",
        "me",
        "outcome",
        "state",
    )

    def __init__(self, firing: Firing, table: Table, key: str, args: Mapping[str, Any]) -> None:
        self._firing = firing
        self._table = table
        self._args = args
        self._writes = firing.draft.writes
        self._answers: dict[object, bool] = {}
        self.key = key
        self.me: Any = firing.draft.get(key) or table.blank
        self.state: str = self.me.state

    def meets(self, guards: tuple[Guard, ...]) -> bool:
        """The rows of an operation share their guards, so each is asked once."""
        answers = self._answers
        for guard in guards:
            if (answer := answers.get(guard.test)) is None:
                self._firing.running = guard
                answer = answers[guard.test] = bool(guard.test(self))
            if answer is not guard.wanted:
                return False
        return True

    def follow(self, row: Row) -> None:
        firing = self._firing
        name = firing.running = self._table.labels[row]
        if row.status:
            firing.note(name, row.status)
        firing.rows[name] = None
        if row.does:
            row.does(self)
        self.outcome: Any = row.gives if isinstance(row.gives, str) else row.gives(self)

    def __getitem__(self, argument: str) -> Any:
        return self._args[argument]

    def get(self, key: str) -> Any:
        return self._firing.get(key)

    def put(self, key: str, record: Any) -> None:
        table = self._firing.tables.get(key.rstrip("0123456789"))
        self._firing.draft.put(key, None if table and record == table.blank else record)
        self._catch_up()

    def update(self, **fields: Any) -> None:
        table = self._table
        try:
            record = self.me = replaced(self.me, fields)
        except KeyError as error:
            raise unknown(f"{table.name} field", error.args[0], table.blank._fields) from None
        self._writes[self.key] = None if record == table.blank else record

    def send(self, key: str, op: str, **args: Any) -> Any:
        """Runs another object's row and returns what it gives. If that fails, so does this."""
        try:
            return self._firing.send(self._firing.tables[key.rstrip("0123456789")], key, op, args)
        finally:
            self._catch_up()

    def _catch_up(self) -> None:
        """Other rows may have changed this object."""
        self.me = self._writes.get(self.key, self.me) or self._table.blank

    def unused_key(self, kind: str = "") -> str:
        """A key for something with no name in the trace. It must be `put` before the next."""
        return self._unused(f"{self.key}.{kind}/" if kind else f"{self.key}/")

    def create(self, prefix: str, op: str = "new", **args: Any) -> str:
        """Makes an object that has no name in the trace, by its table's row `op`. Gives its key."""
        key = self._unused(prefix)
        self.send(key, op, **args)
        return key

    def _unused(self, stem: str) -> str:
        # Bisects to a free number, so that a long trace does not make this slow.
        used, free, get = -1, 0, self._firing.draft.get
        while get(f"{stem}{free}") is not None:
            used, free = free, 2 * free + 1
        while free - used > 1:
            middle = (used + free) // 2
            used, free = (middle, free) if get(f"{stem}{middle}") else (used, middle)
        return f"{stem}{free}"

    def take(self, size: int, alignment: int = 0, zeroed: bool = False) -> Address:
        """A fresh block from the heap. An implementation is held to `alignment`, if it is given."""
        block = self.unused_key()
        self._writes[block] = Memory(LIVE, size, max(alignment, 16), 0, zeroed, alignment)
        self._firing.events.append(Took(block, size))
        return Address(block)

    def free(self, address: Address | None) -> None:
        if address is None:
            return
        if address.offset or address.space is not Space.BLOCK:
            raise Unwind(FOREIGN_FREE)
        if (block := self.get(address.base)).state == FREED:
            raise Unwind(DOUBLE_FREE)
        self._writes[address.base] = Memory(FREED, *block[1:])
        self._firing.events.append(Freed(address.base))

    def is_aligned(self, address: Address | None, alignment: int) -> bool:
        """Where only luck could tell, the call is undefined."""
        if address is None or not alignment:
            return True
        base = self._firing.get(address.base).alignment
        # All that is known of the base is that it is an odd multiple of its alignment.
        if (base + address.offset) % min(alignment, 2 * base):
            return False
        if alignment > 2 * base:
            self._firing.note(NO_OBJECT, UNDEFINED)
        return True

    def can_touch(self, address: Address | None, size: int) -> bool:
        if address is None:
            return False
        memory = self._firing.get(address.base)
        return memory.state != FREED and 0 <= address.offset <= memory.size - size

    def pointer(self, address: Address | None, size: int, alignment: int = 0) -> Pointer | str:
        """The outcome of returning `address` for a tensor of `size` bytes."""
        if address is None:
            return NULL
        memory = self._firing.get(address.base)
        room = memory.size - address.offset
        is_off = alignment and (memory.alignment + address.offset) % alignment
        misaligned = bool(is_off and address.space is Space.BLOCK)
        promised = gcd(memory.promised, address.offset) if memory.promised else 0
        extent, freed = max(0, min(size, room)), memory.state == FREED
        return Pointer(address, extent, memory.size, freed, room < size, misaligned, promised)

    def read(self, address: Address, size: int) -> Read:
        return Read(address, size, self.get(address.base).zeroed)

    def write(self, address: Address, data: bytes) -> None:
        self._firing.events.append(Wrote(address, data))
