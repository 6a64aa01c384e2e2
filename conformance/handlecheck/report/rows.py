"""Rows and edges in words, marked with how they differ from an older version's."""

from collections.abc import Iterator
from typing import NamedTuple

from handlespec import InputError, Spec
from handlespec.core.table import DESTROYED, MISUSE, UNBORN, Row, Table, phrase

ADDED, REMOVED, CHANGED = "added", "removed", "changed"
#: A changed row comes twice: as it was, then as it is.
FORMER = "was"
SIGNS = {"": "", ADDED: "+", REMOVED: "-", CHANGED: "~", FORMER: "<"}


class Entry(NamedTuple):
    mark: str
    #: As `table.row`.
    key: str
    name: str
    call: str
    states: str
    when: str
    does: str
    gives: str
    then: str


class Edge(NamedTuple):
    mark: str
    row: Row
    source: str
    target: str


class Machine(NamedTuple):
    """One table, or two versions of it."""

    name: str
    start: str
    entries: list[Entry]
    edges: list[Edge]

    @property
    def states(self) -> list[str]:
        ends = (state for edge in self.edges for state in (edge.source, edge.target))
        return list(dict.fromkeys([self.start, *ends]))


def machines(spec: Spec, older: Spec | None = None) -> list[Machine]:
    if older and older.family.name != spec.family.name:
        families = f"{older.family.name} family, and {spec.name} of the {spec.family.name} family"
        raise InputError(f"{older.name} is of the {families}")
    new, old = ({table.name: table for table in each.tables} for each in (spec, older or spec))
    return [
        Machine(
            name,
            table.blank.state,
            list(_entries(old.get(name), new.get(name))),
            list(_edges(old.get(name), new.get(name))),
        )
        for name, table in (old | new).items()
    ]


def _rows(table: Table | None) -> dict[str, Row]:
    return {row.name: row for row, _, _ in table.edges} if table else {}


def _behaviour(row: Row) -> tuple[object, ...]:
    # By their code, as a user's file makes new functions each time that it is loaded.
    functions = (row.does, row.gives, *(guard.test for guard in row.guards))
    code = [getattr(function, "__code__", function) for function in functions]
    return row.op, row.status, code, [guard.wanted for guard in row.guards]


def _entries(old: Table | None, new: Table | None) -> Iterator[Entry]:
    before, after = _rows(old), _rows(new)
    rows = after | {name: row for name, row in before.items() if name not in after}
    calls = list(dict.fromkeys(row.op for row in rows.values()))
    for name, row in sorted(rows.items(), key=lambda item: calls.index(item[1].op)):
        was = before.get(name)
        if new is None or name not in after:
            assert old
            yield _entry(REMOVED, old, row)
        elif old is None or was is None:
            yield _entry(ADDED, new, row)
        elif (_behaviour(was), was.states, was.then) != (_behaviour(row), row.states, row.then):
            yield from (_entry(FORMER, old, was), _entry(CHANGED, new, row))
        else:
            yield _entry("", new, row)


def _entry(mark: str, table: Table, row: Row) -> Entry:
    moves = {source: target for each, source, target in table.edges if each is row}
    living = {state for edge in table.edges for state in edge[1:]} - {UNBORN, DESTROYED}
    states = "any" if len(moves) > 1 and moves.keys() == living else ", ".join(moves)
    changes = {source: target for source, target in moves.items() if source != target}
    then = ", ".join(f"{source} to {target}" for source, target in changes.items())
    if changes and len(set(moves.values())) == 1:
        then = next(iter(changes.values()))
    return Entry(
        mark,
        f"{table.name}.{row.name}",
        row.name,
        row.op,
        states,
        ", ".join(map(str, row.guards)),
        phrase(row.does) if row.does else "",
        outcome_of(row),
        then,
    )


def outcome_of(row: Row) -> str:
    return f"{row.outcome} (misuse)" if row.status == MISUSE else row.outcome


def _edges(old: Table | None, new: Table | None) -> Iterator[Edge]:
    before, after = (
        {(row.name, source, target): row for row, source, target in (table.edges if table else ())}
        for table in (old, new)
    )
    for key, row in (before | after).items():
        if key in before and key in after:
            mark = CHANGED if _behaviour(before[key]) != _behaviour(row) else ""
        else:
            mark = ADDED if key in after else REMOVED
        yield Edge(mark, row, *key[1:])
