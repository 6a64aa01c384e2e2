"""A state machine as a table of rows, checked when it is made and run by `transitions`."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from enum import IntEnum
from functools import cached_property
from itertools import product
from typing import Any

lazy from transitions import Machine

from handlespec.core.errors import InputError, located, unknown
from handlespec.core.outcomes import OK
lazy from handlespec.core.context import Context
lazy from handlespec.core.machine import RowMachine

#: Before an object is made, and after its end. A call with no row there is undefined.
UNBORN, DESTROYED = "unborn", "destroyed"
#: As a row's states: all but those two.
ALIVE = "alive"


class Status(IntEnum):
    DEFINED = 0
    #: The outcome is repeatable, but callers may not rely on it.
    MISUSE = 1
    UNDEFINED = 2
    #: This version has no such call.
    ABSENT = 3


DEFINED, MISUSE, UNDEFINED, ABSENT = Status


@dataclass(frozen=True)
class Guard:
    """A named question about a call. `~guard` is its opposite."""

    test: Callable[[Context], object]
    wanted: bool = True

    def __invert__(self) -> Guard:
        return Guard(self.test, not self.wanted)

    def __str__(self) -> str:
        return ("" if self.wanted else "not ") + phrase(self.test)


def guard(test: Callable[[Context], object]) -> Guard:
    """Decorates a function as a guard, which takes the function's name."""
    return Guard(test)


def phrase(function: Callable[..., Any]) -> str:
    return function.__name__.strip("_").replace("_", " ")


@dataclass(frozen=True, eq=False)
class Row:
    """In one of `states`, `op` with all of `when` true `does` something and `gives` an outcome."""

    name: str
    op: str
    #: The states that the row keeps, or a mapping from each state to the next.
    states: str | tuple[str, ...] | Mapping[str, str]
    when: Guard | tuple[Guard, ...] = ()
    _: KW_ONLY
    does: Callable[[Context], object] | None = None
    #: An outcome, or a function that works it out once `does` has run.
    gives: str | Callable[[Context], Any] = OK
    #: The next state, if it is the same from all of `states`.
    then: str | None = None
    status: Status = DEFINED

    @property
    def guards(self) -> tuple[Guard, ...]:
        return tuple(self.when) if isinstance(self.when, tuple | list) else (self.when,)

    @property
    def outcome(self) -> str:
        """What the row gives, in words."""
        if self.status >= UNDEFINED:
            return self.status.name.lower()
        return self.gives if isinstance(self.gives, str) else phrase(self.gives)

    def but(self, **changes: Any) -> Row:
        return replace(self, **changes)

    def __str__(self) -> str:
        guards = " when " + " and ".join(map(str, self.guards)) if self.guards else ""
        return f"{self.name}: {self.op}{guards} gives {self.outcome}"


@dataclass(frozen=True, eq=False)
class Table:
    """The machine of one type of object.

    Guards are taken to be independent, so in every state that the rows can reach, exactly one
    row of an operation must apply for each combination of their answers.
    """

    name: str
    #: An object belongs to this table if its key is the prefix, with or without a number.
    prefix: str
    #: The record of an object that no call has touched: a named tuple with a `state` field.
    blank: Any
    states: tuple[str, ...]
    rows: Sequence[Row]
    #: Operations that only other rows send, as opposed to a trace.
    internal: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        with located(f"table {self.name}"):
            self._check()

    def __getitem__(self, name: str) -> Row:
        for row in self.rows:
            if row.name == name:
                return row
        raise unknown(f"{self.name} row", name, (row.name for row in self.rows))

    def derive(
        self,
        *rows: Row,
        without: Iterable[str] = (),
        states: tuple[str, ...] = (),
        internal: tuple[str, ...] = (),
    ) -> Table:
        """This table with `rows` added, or put in place of their namesakes, and more `states`."""
        _refuse_namesakes(rows)
        dropped = {self[name] for name in without}
        merged = {row.name: row for row in (*self.rows, *rows) if row not in dropped}
        return replace(
            self,
            rows=tuple(merged.values()),
            states=(*self.states, *states),
            internal=(*self.internal, *internal),
        )

    @cached_property
    def tombstone(self) -> Any:
        return self.blank._replace(state=DESTROYED)

    @cached_property
    def labels(self) -> dict[Row, str]:
        """Each row as `table.row`."""
        return {row: f"{self.name}.{row.name}" for row in self.rows}

    @cached_property
    def ops(self) -> frozenset[str]:
        return frozenset(row.op for row in self.rows)

    @cached_property
    def queries(self) -> frozenset[str]:
        """The operations for which no row has an effect or changes the state."""
        changing = (row for row, source, target in self.edges if row.does or source != target)
        return self.ops - {row.op for row in changing}

    @cached_property
    def edges(self) -> tuple[tuple[Row, str, str], ...]:
        """Each row with a source and its target, for the states that some row leads to."""
        edges = [(row, *move) for row in self.rows for move in self._moves(row)]
        reached = {self.blank.state}
        while new := {target for _, source, target in edges if source in reached} - reached:
            reached |= new
        return tuple(edge for edge in edges if edge[1] in reached)

    @cached_property
    def machine(self) -> Machine:
        """One machine for all objects of the type."""
        return RowMachine([UNBORN, *self.states, DESTROYED], self.edges)

    def _moves(self, row: Row) -> Iterator[tuple[str, str]]:
        if isinstance(row.states, Mapping):
            yield from row.states.items()
            return
        sources = self.states if row.states == ALIVE else row.states
        for source in (sources,) if isinstance(sources, str) else sources:
            yield source, row.then or source

    def _check(self) -> None:
        if "state" not in getattr(self.blank, "_fields", ()):
            raise InputError("its blank record must be a named tuple with a field 'state'")
        if not self.prefix or self.prefix[-1].isdigit():
            raise InputError(
                f"its prefix is a letter or word without a number, not {self.prefix!r}"
            )
        if isinstance(self.states, str) or not isinstance(self.rows, list | tuple):
            raise InputError("give its states and its rows as lists")
        _refuse_namesakes(self.rows)
        known = (UNBORN, *self.states, DESTROYED)
        for row in self.rows:
            if not all(isinstance(guard, Guard) for guard in row.guards):
                raise InputError(f"row {row.name}: a condition lacks the @guard decorator")
            for state in (state for move in self._moves(row) for state in move):
                if state not in known:
                    raise InputError(f"row {row.name}: {unknown('state', state, known)}")
        cases: dict[tuple[str, str], list[Row]] = {}
        for row, source, _ in self.edges:
            cases.setdefault((row.op, source), []).append(row)
        living = {state for edge in self.edges for state in edge[1:]} - {UNBORN, DESTROYED}
        for op in sorted({op for op, source in cases if source in living}):
            for state in sorted(living):
                cases.setdefault((op, state), [])
        for (op, state), rows in cases.items():
            _check_one_row_applies(rows, f"{op} in state {state}")


def _refuse_namesakes(rows: Sequence[Row]) -> None:
    names = [row.name for row in rows]
    if twice := [name for name in names if names.count(name) > 1]:
        raise InputError(f"two rows are named {twice[0]}")


def _check_one_row_applies(rows: list[Row], case: str) -> None:
    tests = list(dict.fromkeys(guard.test for row in rows for guard in row.guards))
    for answers in product((True, False), repeat=len(tests)):
        facts = dict(zip(tests, answers, strict=True))
        apply = [row for row in rows if all(facts[g.test] == g.wanted for g in row.guards)]
        if len(apply) != 1:
            when = " and ".join(str(Guard(*fact)) for fact in facts.items())
            case += when and f" when {when}"
            if not apply:
                raise InputError(f"no row for {case}")
            raise InputError(f"rows {apply[0].name} and {apply[1].name} overlap for {case}")
