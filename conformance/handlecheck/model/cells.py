"""Worlds as rows of integers: a column for each key, and a number for each record in it."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from itertools import permutations
from random import Random
from typing import Any

import numpy as np
from numpy.typing import NDArray

from handlespec.core.values import renamed, strings_in
from handlespec.core.world import is_held

Ints = NDArray[Any]

#: Of blocks made by one object, no more are told apart at a time.
_MOST_BLOCKS = 3


def numbered(items: Iterable[Hashable]) -> Ints:
    """A number for each, equal ones alike."""
    numbers: dict[Hashable, int] = {}
    return np.array([numbers.setdefault(item, len(numbers)) for item in items], np.intp)


def renamings(names: Sequence[str]) -> list[dict[str, str]]:
    """Every way to swap `names` about, the identity first."""
    return [dict(zip(names, order, strict=True)) for order in permutations(names)]


class Cells:
    """A cell is one record under one key, on one side of a comparison. Cell 0 is absence."""

    def __init__(self, symmetric: Sequence[str], within: Callable[[Any], bool]) -> None:
        self._renamings, self._within = renamings(symmetric), within
        self.columns: dict[tuple[int, str], int] = {}
        self.records: list[Any] = [None]
        self._keys: list[tuple[int, str]] = [(0, "")]
        self._numbers: dict[tuple[int, Any], int] = {}
        self._bits: dict[str, int] = {}
        self._random = Random(0)
        # One row a cell; see `_describe`.
        self._facts = np.zeros((1, 5 + len(self._renamings)), np.int64)
        self._digests = np.zeros((1, len(self._renamings)), np.int64)

    def column(self, side: int, key: str) -> int:
        return self.columns.setdefault((side, key), len(self.columns))

    def number(self, side: int, key: str, record: Any) -> int:
        if record is None:
            return 0
        number = self._numbers.setdefault((self.column(side, key), record), len(self.records))
        if number == len(self.records):
            self.records.append(record)
            self._keys.append((side, key))
        return number

    def widened(self, rows: Ints) -> Ints:
        """`rows`, with a column for every key met so far."""
        if (missing := len(self.columns) - rows.shape[1]) == 0:
            return rows
        return np.hstack([rows, np.zeros((len(rows), missing), rows.dtype)])

    def digests(self, rows: Ints) -> Ints:
        """[row, renaming]: 64 bits for the row so renamed. It is a sum over the row's cells."""
        self._catch_up()
        total = np.zeros((len(rows), len(self._renamings)), np.int64)
        for column in rows.T:
            total += self._digests.take(column, axis=0)
        return total

    def distinct(self, rows: Ints) -> tuple[Ints, Ints]:
        """One of each row, and which of those each row is."""
        self._catch_up()
        plain = self._digests[:, 0].copy()
        _, first, group = np.unique(plain.take(rows).sum(axis=1), True, True)
        return rows[first], group

    def in_scope(self, rows: Ints) -> Ints:
        outside: Ints = self._facts[:, 1].astype(bool).take(rows).any(axis=1)
        return ~outside

    def untidy(self, old: Ints, new: Ints) -> Ints:
        """Whether putting each new cell in place of the old one could leave garbage, or scope."""
        _, out_of_scope, mentions, collectable = self._facts.T[:4]
        return (out_of_scope[new] | collectable[new] | mentions[old] & ~mentions[new]) != 0

    def collect_garbage(self, rows: Ints) -> tuple[Ints, Ints]:
        """Forgets freed blocks that nothing points at, so that their keys come round again.

        Gives the row and the cell of each.
        """
        mentions, collectable = self._facts.T[2:4].copy()
        mentioned = np.zeros(len(rows), np.int64)
        for column in self._columns_of(mentions, rows):
            mentioned |= mentions.take(rows[:, column])
        found = [(np.zeros(0, np.intp), np.zeros(0, rows.dtype))]
        for column in self._columns_of(collectable, rows):
            bits = collectable.take(rows[:, column])
            row = np.flatnonzero((bits != 0) & (bits & mentioned == 0))
            found.append((row, rows[row, column]))
            rows[row, column] = 0
        row, cell = map(np.concatenate, zip(*found, strict=True))
        if mentions.take(cell).any():
            more = self.collect_garbage(rows)
            return np.append(row, more[0]), np.append(cell, more[1])
        return row, cell

    def rename(self, rows: Ints, which: Ints) -> Ints:
        result, turned = rows.copy(), np.flatnonzero(which)
        result[turned] = 0
        row, column = np.nonzero(rows[turned])
        row = turned[row]
        cells = self._facts[rows[row, column], 5 + which[row]]
        result[row, self._facts[cells, 4]] = cells
        return result

    def _columns_of(self, fact: Ints, rows: Ints) -> list[int]:
        """Those in which a cell may have this fact."""
        return np.flatnonzero(np.bincount(self._facts[fact != 0, 4])[: rows.shape[1]]).tolist()

    def _catch_up(self) -> None:
        new: list[list[int]] = []
        # Describing a cell may number its renamings, which then need describing too.
        while len(self._facts) + len(new) < len(self.records):
            new.append(self._describe(len(self._facts) + len(new)))
        if new:
            self._facts = np.vstack([self._facts, np.array(new, np.int64)])
            self._digests = self._facts[:, 0].take(self._facts[:, 5:])

    def _describe(self, cell: int) -> list[int]:
        (side, key), record = self._keys[cell], self.records[cell]
        _, unnamed, serial = key.rpartition("/")
        out_of_scope = not self._within(record) or bool(unnamed and int(serial) >= _MOST_BLOCKS)
        mentions = 0
        for other in strings_in(record):
            mentions |= self._bit(other) if "/" in other else 0
        others = (
            self.number(side, *renamed((key, record), names)) for names in self._renamings[1:]
        )
        return [
            self._random.getrandbits(64) - (1 << 63),
            out_of_scope,
            mentions,
            self._bit(key) if unnamed and not is_held(record) else 0,
            self.columns[side, key],
            cell,
            *others,
        ]

    def _bit(self, key: str) -> int:
        # Two keys that share a bit only keep each other a little longer.
        return self._bits.setdefault(key, 1 << len(self._bits) % 63)
