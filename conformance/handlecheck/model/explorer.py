"""Breadth-first search of a scope, a level at a time."""

import sys
import time
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from handlecheck.model.cells import Cells, Ints, renamings
from handlecheck.model.graph import LAST_CALL, NO_EDGE, Graph
from handlecheck.model.stepper import Predict, StepBook, Stepper
from handlespec import Spec
from handlespec.core.caller import END
from handlespec.core.calls import Call
from handlespec.core.context import NO_OBJECT
from handlespec.core.scope import Scope
from handlespec.core.step import Step
from handlespec.core.table import DEFINED

_SECONDS_BETWEEN_NOTES = 3
#: So many are followed together, which keeps the arrays in the processor's cache.
_EDGES_AT_ONCE = 1 << 15
#: The last writes zeros, which an implementation may take for nothing to write.
_PAINTS = ((0xFF, 0x00), (0xFF, 0x40), (0xFF, 0x90), (0xFF, 0xFF), (0x00, 0x00))


def explore(
    specs: Sequence[Spec], scope: Scope, misuse: bool, watcher: Predict | None = None
) -> Graph | None:
    """Follows every call that all `specs` allow. None if they allow none of the scope's starts.

    A `watcher` is one more side, with records of its own. In place of the call, it is given the
    step that the first specification took; it may refuse one, or end the trace, as they may.
    """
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
            if time.monotonic() - noted > _SECONDS_BETWEEN_NOTES:
                noted = time.monotonic()
                note = f"{len(self.digests):,} states to depth {len(ends)}"
                print(f"exploring {self.scope.name}: {note}", file=sys.stderr)
        if not parts:
            return None
        following, turn, subject, step = zip(*parts, strict=True)
        renamed, steps = self._renamed_steps(), self.book.steps[:]
        repainted = np.array([[self.book.number(s.repainted(*m)) for s in steps] for m in _PAINTS])
        return Graph(
            self.family, self.scope, self.book.steps, starts,
            np.concatenate(following), np.concatenate(turn), np.concatenate(step, axis=1),
            np.concatenate(ends, axis=1), renamed, repainted, np.concatenate(subject), bound,
        )  # fmt: skip

    def _start(self, texts: Sequence[str]) -> tuple[int, int, list[list[int]]] | None:
        """None if some side does not allow these calls."""
        rows, taken, only = np.zeros((1, 0), np.int32), [], np.zeros(1, np.intp)
        for text in texts:
            steps, leaves = self._apply([self.family.call(text)], only, rows, only)
            if not self._allowed(steps).all() or self._fatal(steps).any():
                return None
            taken.append(steps[:, 0].tolist())
            rows = self._written(rows, leaves)
        rows = self.cells.widened(rows)
        self.cells.collect_garbage(rows)
        state, turn = self._number(self.cells.digests(rows), lambda _: rows, growing=True)
        setups = [[step[side] for step in taken] for side in range(len(self.sides))]
        return int(state[0]), int(turn[0]), setups

    def _apply(
        self, calls: Sequence[Call], which: Ints, rows: Ints, row: Ints
    ) -> tuple[Ints, Ints]:
        """[side, edge]: the step and the leaf of `calls[which]` on `rows[row]`."""
        leaves = [stepper.look_up(calls, which, rows, row) for stepper in self.steppers]
        steps = [s.leaves.step.take(leaf) for s, leaf in zip(self.steppers, leaves, strict=True)]
        if self.watcher:
            verdicts, watched = self._watch(steps[0], self._written(rows[row], leaves))
            steps.append(verdicts)
            leaves.append(watched)
        return np.array(steps), np.array(leaves)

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
        """[state, call]: the next state, turn, subject and steps. Then, whether any was cut off."""
        shape = len(rows), len(self.calls)
        row, which = np.indices(shape).reshape(2, -1)
        steps, leaves = self._apply(self.calls, which, rows, row)
        allowed, fatal = self._allowed(steps).all(axis=0), self._fatal(steps).any(axis=0)
        following = np.where(allowed, np.where(fatal, LAST_CALL, first + row), NO_EDGE)
        turn = np.zeros(len(row), np.uint8)

        def after(edges: Ints) -> Ints:
            result = self._written(rows[row[edges]], leaves[:, edges])
            self.cells.collect_garbage(result)
            return result

        tables = [stepper.leaves for stepper in self.sides]
        moved = np.flatnonzero(following >= 0)
        writes = sum(t.write_count.take(leaves[side].take(moved)) for side, t in enumerate(tables))
        moved = moved[np.flatnonzero(writes)]
        following[moved] = NO_EDGE
        # Most rows after a call are never built: their digests follow from the leaves.
        digests, untidy = self.cells.digests(rows)[row[moved]], np.zeros(len(moved), bool)
        for table, taken in zip(tables, leaves[:, moved], strict=True):
            digests += table.change.take(taken, axis=0)
            untidy |= table.untidy.take(taken)
        tidied, in_scope = after(moved[untidy]), ~untidy
        digests[untidy], in_scope[untidy] = self.cells.digests(tidied), self.cells.in_scope(tidied)
        moved, digests = moved[in_scope], digests[in_scope]
        following[moved], turn[moved] = self._number(digests, lambda at: after(moved[at]), growing)
        columns = [self.cells.column(0, call.subject) for call in self.calls]
        return (
            following.astype(np.int32).reshape(shape),
            turn.reshape(shape),
            _narrowed(self.cells.widened(rows)[:, columns]),
            _narrowed(steps.reshape(len(steps), *shape)),
            (following[moved] == NO_EDGE).any(),
        )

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
        rows = self.cells.widened(rows) * np.array(
            [at == side for at, _ in self.cells.columns], bool
        )
        going = np.arange(len(rows))
        for call in spec.teardown(sorted(key for at, key in self.cells.columns if at == side)):
            leaves = stepper.look_up([call], np.zeros_like(going), rows, going)
            quiet = self.teardown.ask(_goes_quietly, stepper.leaves.step[leaves])
            going, rows = going[quiet], self.cells.widened(rows)
            stepper.leaves.write(leaves[quiet], rows, going)
        self.cells.collect_garbage(rows)
        _, first, group = np.unique(self.cells.digests(rows)[:, 0], True, True)
        ends = [
            self.book.number(spec.step(stepper.world(row), END)) for row in rows[first].tolist()
        ]
        return np.array(ends, np.int32)[group]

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


def _narrowed(numbers: Ints) -> Ints:
    """In 16 bits if they fit: the largest tables are loaded on every run."""
    return numbers.astype(np.int16 if numbers.max(initial=0) < 1 << 15 else np.int32)


def _is_fatal(step: Step) -> bool:
    return step.fatal


def _goes_quietly(step: Step) -> bool:
    return step.rows == (NO_OBJECT,) or (step.status == DEFINED and step.outcome == "ok")
