"""One call applied to many worlds at once.

A call reads only a few records, so the table itself runs once for each combination of those, and
NumPy hands the result to every world that shares it.
"""

from collections import defaultdict
from collections.abc import Callable, Hashable
from functools import cache
from typing import Any

import numpy as np

from handlecheck.model.cells import Cells, Ints
from handlespec.core.step import Step
from handlespec.core.world import Readable, World, Writes

Predict = Callable[[Readable, Any], tuple[Step, Writes]]
#: Before a key, lets a watcher read the first specification's record, as the step left it.
WATCHED = "watched:"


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
        self._cells, self._column_of, self._row = cells, column_of, row
        self.columns_read: set[int] = set()

    def get(self, key: str, /) -> Any:
        column = self._column_of(key)
        self.columns_read.add(column)
        return self._cells.records[self._row[column]] if column < len(self._row) else None


class Stepper:
    """For one side of an exploration."""

    def __init__(self, side: int, predict: Predict, cells: Cells, book: StepBook) -> None:
        self._side, self._predict, self._cells, self._book = side, predict, cells, book
        self._column_of = cache(
            lambda key: cells.column(
                side * (not key.startswith(WATCHED)), key.removeprefix(WATCHED)
            )
        )
        self._numbered = cache(self._number)
        self._footprints: dict[Hashable, set[int]] = {}
        self._known: dict[Hashable, dict[int, tuple[int, list[tuple[int, int]]]]] = {}

    def apply(self, given: Hashable, rows: Ints) -> tuple[Ints, Ints]:
        """The number of the step that each row takes, and the rows afterwards."""
        while True:
            rows = self._cells.widened(rows)
            footprint = self._footprints.setdefault(given, set())
            digests = self._cells.digest(rows[:, list(footprint)])
            distinct, first, group = np.unique(digests, return_index=True, return_inverse=True)
            if (results := self._results(given, distinct.tolist(), rows, first)) is not None:
                break
        steps = np.array([step for step, _ in results], np.int32)[group]
        if not any(writes for _, writes in results):
            return steps, rows
        rows = self._cells.widened(rows).copy()
        patches: dict[int, list[int]] = defaultdict(lambda: [-1] * len(results))
        for at, (_, writes) in enumerate(results):
            for column, cell in writes:
                patches[column][at] = cell
        for column, cells in patches.items():
            patch = np.array(cells, np.int32).take(group)
            np.copyto(rows[:, column], patch, where=patch >= 0)
        return steps, rows

    def world(self, row: list[int]) -> World:
        keys = zip(self._cells.columns, row, strict=False)
        records = self._cells.records
        return {key: records[cell] for (side, key), cell in keys if cell and side == self._side}

    def _results(
        self, given: Hashable, digests: list[int], rows: Ints, first: Ints
    ) -> list[tuple[int, list[tuple[int, int]]]] | None:
        """None if the call turned out to read more than was thought, so groups must be split."""
        known, footprint = self._known.setdefault(given, {}), self._footprints[given]
        read: set[int] = set()
        for at, digest in enumerate(digests):
            if digest not in known:
                world = _RowAsWorld(self._cells, self._column_of, rows[first[at]].tolist())
                predicted = self._predict(world, given)
                read |= world.columns_read
                if world.columns_read <= footprint:
                    known[digest] = self._numbered(*predicted)
        if read <= footprint:
            return [known[digest] for digest in digests]
        footprint |= read
        return None

    def _number(self, step: Step, writes: Writes) -> tuple[int, list[tuple[int, int]]]:
        cells, side = self._cells, self._side
        patch = [(cells.column(side, key), cells.number(side, key, new)) for key, new in writes]
        return self._book.number(step), patch
