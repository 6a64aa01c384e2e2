"""Calls applied to many worlds at once.

A call reads only a few records, so the table itself runs once for each combination of those. The
results form a decision tree: a node names the next column to read, and a leaf holds the step and
its writes. NumPy takes all worlds down that tree together.
"""

from collections.abc import Callable, Hashable, Sequence
from functools import cache
from typing import Any

import numpy as np

from handlecheck.model.cells import Cells, Ints
from handlespec.core.calls import Call
from handlespec.core.step import Step
from handlespec.core.world import Readable, World, Writes

Predict = Callable[[Readable, Any], tuple[Step, Writes]]
#: Before a key, lets a watcher read the first specification's record, as the step left it.
WATCHED = "watched:"

# A node is its column, shifted, plus a multiple of the spacing; adding a cell gives a branch. The
# spacing is odd, so the low bits of branches are spread well enough to index a table.
_COLUMN_SHIFT, _NODE_SPACING, _SLOTS = 48, 0x19E3779, 1 << 18


class StepBook:
    """Numbers steps, equal ones alike."""

    def __init__(self) -> None:
        self.steps: list[Step] = []
        self._numbers: dict[Hashable, int] = {}
        self._answers: dict[Callable[[Step], bool], Ints] = {}

    def number(self, step: Step) -> int:
        number = self._numbers.setdefault(step.identity, len(self.steps))
        if number == len(self.steps):
            self.steps.append(step)
        return number

    def ask(self, test: Callable[[Step], bool], numbers: Ints) -> Ints:
        """`test` of the steps with these numbers."""
        answers = self._answers.get(test, np.zeros(0, bool))
        if new := self.steps[len(answers) :]:
            answers = self._answers[test] = np.append(answers, list(map(test, new)))
        return answers.take(numbers)


class _RowAsWorld:
    def __init__(self, cells: Cells, column_of: Callable[[str], int], row: list[int]) -> None:
        self._records, self._column_of, self._row = cells.records, column_of, row
        #: The cell in each column that was read, in order.
        self.read: dict[int, int] = {}

    def cell(self, column: int) -> int:
        cell = self.read[column] = self._row[column] if column < len(self._row) else 0
        return cell

    def get(self, key: str, /) -> Any:
        return self._records[self.cell(self._column_of(key))]


class Leaves:
    """What calls do, as arrays by the number of the leaf."""

    def __init__(self, cells: Cells) -> None:
        self._cells = cells
        self._numbers: dict[tuple[int, tuple[tuple[int, int, int], ...]], int] = {}
        self._new: list[tuple[int, tuple[tuple[int, int, int], ...]]] = []
        self.step, self.write_count = np.zeros(0, np.int32), np.zeros(0, np.intp)
        #: What the leaf adds to each of a row's digests.
        self.change = cells.digests(np.zeros((0, 0), np.intp))
        #: It may leave garbage or go out of scope, so `change` is not the whole story.
        self.untidy = np.zeros(0, bool)
        self._writes = np.zeros((0, 3), np.intp)

    def number(self, step: int, writes: tuple[tuple[int, int, int], ...]) -> int:
        """Each write is a column, its old cell and its new one."""
        if (step, writes) not in self._numbers:
            self._numbers[step, writes] = len(self._numbers)
            self._new.append((step, writes))
        return self._numbers[step, writes]

    def catch_up(self) -> None:
        new, self._new = self._new, []
        if not new:
            return
        counts = [len(writes) for _, writes in new]
        writes = np.array([each for _, writes in new for each in writes], np.intp).reshape(-1, 3)
        owner, before, after = np.repeat(np.arange(len(new)), counts), writes[:, 1], writes[:, 2]
        change = np.zeros((len(new), self.change.shape[1]), np.int64)
        digests = self._cells.digests
        np.add.at(change, owner, digests(after[:, None]) - digests(before[:, None]))
        untidy = np.bincount(owner, self._cells.untidy(before, after), len(new)) > 0
        self.step = np.append(self.step, np.array([step for step, _ in new], np.int32))
        self.write_count = np.append(self.write_count, counts)
        self.change, self.untidy = np.vstack([self.change, change]), np.append(self.untidy, untidy)
        self._writes = np.vstack([self._writes, writes])

    def write(self, leaves: Ints, rows: Ints, row: Ints) -> None:
        """Changes each of `rows[row]` as its leaf says. The rows must be widened."""
        counts = self.write_count[leaves]
        shift = np.repeat(self.write_count.cumsum()[leaves] - counts.cumsum(), counts)
        writes = self._writes.take(shift + np.arange(len(shift)), axis=0)
        rows[np.repeat(row, counts), writes[:, 0]] = writes[:, 2]


class Stepper:
    """For one side of an exploration."""

    def __init__(self, side: int, predict: Predict, cells: Cells, book: StepBook) -> None:
        self._side, self._predict, self._cells, self._book = side, predict, cells, book
        self._column_of = cache(
            lambda key: cells.column(
                side * (not key.startswith(WATCHED)), key.removeprefix(WATCHED)
            )
        )
        self._step_number = cache(book.number)
        self.leaves = Leaves(cells)
        #: The branch at the root of each call's tree. None is 0, which marks an empty slot.
        self._roots: dict[Hashable, int] = {}
        #: Where each branch leads: to a node, or to the complement of a leaf's number.
        self._tree: dict[int, int] = {}
        # The same for NumPy, in which a later branch may take an earlier one's slot.
        self._slot_branch, self._slot_next = np.zeros((2, _SLOTS), np.int64)
        self._nodes = 0

    def look_up(self, calls: Sequence[Hashable], which: Ints, rows: Ints, row: Ints) -> Ints:
        """The leaf of each pair of `calls[which]` and `rows[row]`."""
        return ~self._descend(calls, which, rows, row, self._roots_of(calls).take(which))

    def look_up_all(self, calls: Sequence[Call], rows: Ints) -> Ints:
        """[call, row]: the leaf of every call on every row.

        Most calls read no record that differs among the rows but that of their own object. So one
        row first goes as far as it can for all that share that record.
        """
        subjects = np.array([self._column_of(call.subject) for call in calls])
        rows = self._cells.widened(rows)
        groups = []
        for column in np.unique(subjects):
            _, examples, example = np.unique(rows[:, column], True, True)
            groups.append((np.flatnonzero(subjects == column), examples, example))
        which = np.concatenate([own.repeat(len(examples)) for own, examples, _ in groups])
        row = np.concatenate([np.tile(examples, len(own)) for own, examples, _ in groups])
        # The last stands for the columns that are yet to be met.
        varies = np.append((rows != rows[0]).any(axis=0), False)
        stops = varies & (np.arange(len(varies)) != subjects[:, None])
        shared = self._descend(calls, which, rows, row, self._roots_of(calls).take(which), stops)
        reached, start = np.empty((len(calls), len(rows)), np.int64), 0
        for own, examples, example in groups:
            end = start + len(own) * len(examples)
            reached[own], start = shared[start:end].reshape(len(own), -1).take(example, 1), end
        inner = np.flatnonzero(reached >= 0)
        which, row = np.divmod(inner, len(rows))
        branches = self._branches(reached.take(inner), rows, row)
        reached.put(inner, self._descend(calls, which, rows, row, branches))
        return ~reached

    def _roots_of(self, calls: Sequence[Hashable]) -> Ints:
        return np.array([self._roots.setdefault(call, len(self._roots) + 1) for call in calls])

    def _branches(self, nodes: Ints, rows: Ints, row: Ints) -> Ints:
        rows = self._cells.widened(rows)
        return nodes + rows.take(row * rows.shape[1] + (nodes >> _COLUMN_SHIFT))  # type: ignore[no-any-return]

    def _descend(
        self,
        calls: Sequence[Hashable],
        which: Ints,
        rows: Ints,
        row: Ints,
        branches: Ints,
        stops: Ints | None = None,
    ) -> Ints:
        """From these branches to the leaves, or to a node where `stops[call, column]`."""
        ends, going = np.empty(len(row), np.int64), np.arange(len(row))
        while len(going):
            slots = branches & (_SLOTS - 1)
            reached = self._slot_next.take(slots)
            if len(missed := np.flatnonzero(self._slot_branch.take(slots) != branches)):
                distinct, first, group = np.unique(branches[missed], True, True)
                pairs = going[missed[first]]
                for branch, call, at in zip(
                    distinct.tolist(), which[pairs].tolist(), row[pairs].tolist(), strict=True
                ):
                    if branch not in self._tree:
                        self._learn(calls[call], rows[at].tolist())
                found = np.array([self._tree[branch] for branch in distinct.tolist()], np.int64)
                reached[missed] = found[group]
                slots, kept = np.unique(distinct & (_SLOTS - 1), return_index=True)
                self._slot_branch[slots], self._slot_next[slots] = distinct[kept], found[kept]
            ends[going], goes_on = reached, reached >= 0
            if stops is not None:
                columns = (reached >> _COLUMN_SHIFT).clip(0, stops.shape[1] - 1)
                goes_on &= ~stops[which[going], columns]
            if len(inner := np.flatnonzero(goes_on)) < len(going):
                going, reached = going.take(inner), reached.take(inner)
            branches = self._branches(reached, rows, row.take(going))
        self.leaves.catch_up()
        return ends

    def world(self, row: list[int]) -> World:
        keys = zip(self._cells.columns, row, strict=False)
        records = self._cells.records
        return {key: records[cell] for (side, key), cell in keys if cell and side == self._side}

    def _learn(self, call: Hashable, row: list[int]) -> None:
        """Runs the table, and adds the way that it went to the tree."""
        cells, tree = self._cells, self._tree
        world = _RowAsWorld(cells, self._column_of, row)
        step, records = self._predict(world, call)
        writes = []
        for key, record in records:
            column = self._column_of(key)
            old, new = world.cell(column), cells.number(self._side, key, record)
            if old != new:
                writes.append((column, old, new))
        branch, untested = self._roots[call], world.read
        while (node := tree.get(branch)) is not None:
            column = node >> _COLUMN_SHIFT
            branch = node + world.cell(column)
            del untested[column]
        for column, cell in untested.items():
            self._nodes += 1
            node = tree[branch] = (column << _COLUMN_SHIFT) + self._nodes * _NODE_SPACING
            branch = node + cell
        tree[branch] = ~self.leaves.number(self._step_number(step), tuple(writes))
