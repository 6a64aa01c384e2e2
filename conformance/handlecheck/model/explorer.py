"""Breadth-first search of a scope, a level at a time."""

import sys
import time
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from handlecheck.model.cells import Cells, Ints, renamings
from handlecheck.model.graph import LAST_CALL, NO_EDGE, Graph, subjects_of
from handlecheck.model.stepper import Leaves, Predict, StepBook, Stepper
from handlespec import Spec
from handlespec.core.caller import END
from handlespec.core.calls import Call
from handlespec.core.context import NO_OBJECT
from handlespec.core.scope import Scope
from handlespec.core.step import Step
from handlespec.core.table import DEFINED

_SECONDS_BETWEEN_NOTES = 3
#: So many are followed together, which keeps the arrays in the processor's cache.
_EDGES_AT_ONCE = 1 << 17
_LARGE_BLOCK = 30 << 20
#: What a leaf does, as bits. An edge does all that its sides' leaves do.
_WRITES, _UNTIDY, _FATAL, _REFUSED = 1, 2, 4, 8
#: By the last two bits: what stands for the next state.
_NOWHERE = np.array([0, LAST_CALL, NO_EDGE, NO_EDGE], np.int32)
#: The last writes zeros, which an implementation may take for nothing to write.
_PAINTS = ((0xFF, 0x00), (0xFF, 0x40), (0xFF, 0x90), (0xFF, 0xFF), (0x00, 0x00))


def explore(
    specs: Sequence[Spec], scope: Scope, misuse: bool, watcher: Predict | None = None
) -> Graph | None:
    """Follows every call that all `specs` allow. None if they allow none of the scope's starts.

    A `watcher` is one more side, with records of its own. In place of the call, it is given the
    step that the first specification took; it may refuse one, or end the trace, as they may.
    """
    # Once it has freed so large a block, glibc keeps the pages of smaller ones for the next.
    np.empty(_LARGE_BLOCK, np.uint8)
    return _Explorer(specs, scope, misuse, watcher).run()


class _Explorer:
    def __init__(
        self, specs: Sequence[Spec], scope: Scope, misuse: bool, watcher: Predict | None
    ) -> None:
        self.specs, self.scope, self.misuse = specs, scope, misuse
        self.family = specs[0].family
        self.calls = [self.family.call(text) for text in scope.calls]
        self.cells, self.book = Cells(scope.symmetric, scope.within), StepBook()
        self.steppers = [
            Stepper(side, spec.predict, self.cells, self.book) for side, spec in enumerate(specs)
        ]
        self.watcher = watcher and Stepper(len(specs), watcher, self.cells, self.book)
        self.sides = [*self.steppers, self.watcher] if self.watcher else self.steppers
        #: The digests of all states so far, sorted, and their numbers.
        self.digests, self.numbers = np.zeros(0, np.int64), np.zeros(0, np.int32)
        #: The states found since the last level began.
        self.found: list[Ints] = []
        # The steps by which `end` destroys objects are no part of the graph.
        self.teardown = StepBook()
        self.destroyers = [
            Stepper(side, spec.predict, self.cells, self.teardown)
            for side, spec in enumerate(specs)
        ]

    def run(self) -> Graph | None:
        starts = [start for texts in self.scope.starts if (start := self._start(texts))]
        parts: list[tuple[Ints, ...]] = []
        ends: list[Ints] = []
        subjects: list[Ints] = []
        bound, noted = None, time.monotonic()
        while self.found:
            rows = np.vstack([self.cells.widened(part) for part in self.found])
            self.found = []
            first = len(self.digests) - len(rows)
            too_deep = self.scope.depth is not None and len(ends) >= self.scope.depth
            growing = len(self.digests) < self.scope.states and not too_deep
            size = _EDGES_AT_ONCE // max(len(self.calls), 1)
            for at in range(0, len(rows), size):
                *part, cut = self._edges(rows[at : at + size], first + at, growing)
                parts.append(tuple(part))
                if cut:
                    bound = len(ends)
            ends.append(self._ends(rows))
            columns = [self.cells.column(0, key) for key in subjects_of(self.calls)]
            subjects.append(_narrowed(self.cells.widened(rows)[:, columns]))
            if time.monotonic() - noted > _SECONDS_BETWEEN_NOTES:
                noted = time.monotonic()
                note = f"{len(self.digests):,} states to depth {len(ends)}"
                print(f"exploring {self.scope.name}: {note}", file=sys.stderr)
        if not parts:
            return None
        following, turn, step = zip(*parts, strict=True)
        renamed, steps = self._renamed_steps(), self.book.steps[:]
        repainted = np.array([[self.book.number(s.repainted(*m)) for s in steps] for m in _PAINTS])
        return Graph(
            self.family, self.scope, self.book.steps, starts,
            _joined(following), _joined(turn), _joined(step),
            np.concatenate(ends, axis=1), renamed, repainted, np.concatenate(subjects), bound,
        )  # fmt: skip

    def _start(self, texts: Sequence[str]) -> tuple[int, int, list[list[int]]] | None:
        """None if some side does not allow these calls."""
        rows, taken = np.zeros((1, 0), np.int32), []
        for text in texts:
            steps, leaves = self._apply([self.family.call(text)], rows)
            if not self._allowed(steps).all() or self._fatal(steps).any():
                return None
            taken.append(steps[:, 0].tolist())
            rows = self._written(rows, leaves)
        rows = self.cells.widened(rows)
        self.cells.collect_garbage(rows)
        state, turn = self._number(self.cells.digests(rows), lambda _: rows, growing=True)
        setups = [[step[side] for step in taken] for side in range(len(self.sides))]
        return int(state[0]), int(turn[0]), setups

    def _apply(self, calls: Sequence[Call], rows: Ints) -> tuple[Ints, list[Ints]]:
        """[side, edge]: the step and the leaf of the first call on each row, then of the next."""
        leaves = [stepper.look_up_all(calls, rows).ravel() for stepper in self.steppers]
        steps = [
            _narrowed(stepper.leaves.step).take(each)
            for stepper, each in zip(self.steppers, leaves, strict=True)
        ]
        if self.watcher:
            after = self._written(np.tile(rows, (len(calls), 1)), leaves)
            verdicts, watched = self._watch(steps[0].astype(np.int32), after)
            steps.append(_narrowed(verdicts))
            leaves.append(watched)
        return np.array(steps), leaves

    def _watch(self, seen: Ints, rows: Ints) -> tuple[Ints, Ints]:
        """The watcher's steps and leaves. It is not shown a step that is not allowed."""
        assert self.watcher
        verdicts, leaves = seen.copy(), np.zeros(len(seen), np.intp)
        if len(shown := np.flatnonzero(self._allowed(seen))):
            numbers, which = np.unique(seen[shown], return_inverse=True)
            steps = [self.book.steps[number] for number in numbers]
            leaves[shown] = self.watcher.look_up(steps, which, rows, shown)
            verdicts[shown] = self.watcher.leaves.step[leaves[shown]]
        return verdicts, leaves

    def _written(self, rows: Ints, leaves: Iterable[Ints]) -> Ints:
        """Changes `rows` by the leaves of each side in turn."""
        rows = self.cells.widened(rows)
        for stepper, each in zip(self.sides, leaves, strict=False):
            stepper.leaves.write(each, rows, np.arange(len(rows)))
        return rows

    def _edges(self, rows: Ints, first: int, growing: bool) -> tuple[Any, ...]:
        """[state, call]: the next state, turn and steps. Then, whether any was cut off."""
        shape = len(self.calls), len(rows)
        steps, leaves = self._apply(self.calls, rows)
        tables = [stepper.leaves for stepper in self.sides]
        fate = np.zeros(steps.shape[1], np.uint8)
        for table, taken in zip(tables, leaves, strict=True):
            fate |= self._fates(table).take(taken)
        following = np.tile(np.arange(first, first + len(rows), dtype=np.int32), len(self.calls))
        following = np.where(fate < _FATAL, following, _NOWHERE.take(fate // _FATAL))
        turn = np.zeros(len(fate), np.uint8)

        def after(edges: Ints) -> Ints:
            before = rows.take(edges % len(rows), axis=0)
            return self._written(before, (taken.take(edges) for taken in leaves))

        def tidy_after(edges: Ints) -> Ints:
            self.cells.collect_garbage(result := after(edges))
            return result

        moved = np.flatnonzero((fate > 0) & (fate < _FATAL))
        # Most rows after a call are never built: their digests follow from the leaves.
        digests = self.cells.digests(rows).take(moved % len(rows), axis=0)
        for table, taken in zip(tables, leaves, strict=True):
            digests += table.change.take(taken.take(moved), axis=0)
        untidy = np.flatnonzero(fate.take(moved) & _UNTIDY)
        tidied = after(moved[untidy])
        row, cell = self.cells.collect_garbage(tidied)
        np.subtract.at(digests, untidy[row], self.cells.digests(cell[:, None]))
        if len(outside := untidy[~self.cells.in_scope(tidied)]):
            following[moved[outside]] = NO_EDGE
            moved, digests = np.delete(moved, outside), np.delete(digests, outside, axis=0)
        states, turn[moved] = self._number(digests, lambda at: tidy_after(moved[at]), growing)
        following[moved] = states
        return (
            following.reshape(shape).T,
            turn.reshape(shape).T,
            steps.reshape(-1, *shape).transpose(0, 2, 1),
            (states == NO_EDGE).any(),
        )

    def _fates(self, leaves: Leaves) -> Ints:
        """[leaf]"""
        facts = (
            (leaves.write_count > 0) * _WRITES
            | leaves.untidy * _UNTIDY
            | self._fatal(leaves.step) * _FATAL
            | ~self._allowed(leaves.step) * _REFUSED
        )
        return facts.astype(np.uint8)

    def _number(
        self, digests: Ints, rows_at: Callable[[Ints], Ints], growing: bool
    ) -> tuple[Ints, Ints]:
        """The state with each of these digests, and the turn to it. Adds new ones if `growing`."""
        turn = digests.argmin(axis=1)
        distinct, group = np.unique(digests[np.arange(len(turn)), turn], return_inverse=True)
        at = np.searchsorted(self.digests, distinct)
        old = at < len(self.digests)
        old[old] = self.digests[at[old]] == distinct[old]
        states = np.full(len(distinct), NO_EDGE, np.int32)
        states[old] = self.numbers[at[old]]
        if growing and len(new := np.flatnonzero(~old)):
            states[new] = len(self.digests) + np.arange(len(new))
            self.digests = np.insert(self.digests, at[new], distinct[new])
            self.numbers = np.insert(self.numbers, at[new], states[new])
            example = np.empty(len(distinct), np.intp)
            example[group] = np.arange(len(group))
            self.found.append(self.cells.rename(rows_at(example[new]), turn[example[new]]))
        return states[group], turn

    def _ends(self, rows: Ints) -> Ints:
        ends = [self._end(side, rows) for side in range(len(self.specs))]
        return np.array([*ends, self._watch(ends[0], rows)[0]] if self.watcher else ends)

    def _end(self, side: int, rows: Ints) -> Ints:
        """`end` reads the whole world. Destroying what goes quietly first leaves few to try."""
        spec, stepper = self.specs[side], self.destroyers[side]
        own = np.array([at == side for at, _ in self.cells.columns], bool)
        rows, alike = self.cells.distinct(self.cells.widened(rows) * own)
        going = np.arange(len(rows))
        for call in spec.teardown(sorted(key for at, key in self.cells.columns if at == side)):
            leaves = stepper.look_up([call], np.zeros_like(going), rows, going)
            quiet = self.teardown.ask(_goes_quietly, stepper.leaves.step[leaves])
            going, rows = going[quiet], self.cells.widened(rows)
            stepper.leaves.write(leaves[quiet], rows, going)
        self.cells.collect_garbage(rows)
        rows, group = self.cells.distinct(rows)
        ends = [self.book.number(spec.step(stepper.world(row), END)) for row in rows.tolist()]
        return np.array(ends, np.int32)[group[alike]]

    def _allowed(self, steps: Ints) -> Ints:
        return self.book.ask(self._is_allowed, steps)

    def _is_allowed(self, step: Step) -> bool:
        return step.allowed(self.misuse)

    def _fatal(self, steps: Ints) -> Ints:
        return self.book.ask(_is_fatal, steps)

    def _renamed_steps(self) -> Ints:
        others, table = renamings(self.scope.symmetric)[1:], []
        # The list grows while this runs, until it is closed under renaming.
        for number, step in enumerate(self.book.steps):
            made = step.allowed(misuse=True)
            table.append(
                [number, *(self.book.number(step.renamed(n)) if made else number for n in others)]
            )
        return np.array(table, np.int32).reshape(-1, len(others) + 1).T.copy()


def _joined(parts: Sequence[Ints]) -> Ints:
    """Tables that end in [state, call], with the calls of one state side by side in memory."""
    *sides, _, calls = parts[0].shape
    shape = *sides, sum(part.shape[-2] for part in parts), calls
    return np.concatenate(parts, axis=-2, out=np.empty(shape, np.result_type(*parts)))


def _narrowed(numbers: Ints) -> Ints:
    """In 16 bits if they fit: the largest tables are loaded on every run."""
    return numbers.astype(np.int16 if numbers.max(initial=0) < 1 << 15 else np.int32)


def _is_fatal(step: Step) -> bool:
    return step.fatal


def _goes_quietly(step: Step) -> bool:
    return step.rows == (NO_OBJECT,) or (step.status == DEFINED and step.outcome == "ok")
