"""Breadth-first search of a scope, a level at a time."""

import sys
import time
from collections.abc import Sequence

import numpy as np

from handlecheck.model.cells import Cells, Ints, renamings
from handlecheck.model.graph import LAST_CALL, NO_EDGE, Graph
from handlecheck.model.stepper import Predict, StepBook, Stepper
from handlespec import Spec
from handlespec.core.caller import END
from handlespec.core.calls import Call
from handlespec.core.context import NO_OBJECT
from handlespec.core.family import Scope
from handlespec.core.step import Step
from handlespec.core.table import DEFINED

_SECONDS_BETWEEN_NOTES = 3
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
        levels: list[list[Ints]] = []
        bound, noted = None, time.monotonic()
        while self.found:
            rows = np.vstack([self.cells.widened(part) for part in self.found])
            self.found = []
            growing = len(self.digests) < self.scope.states
            columns = zip(*(self._edges(call, rows, growing) for call in self.calls), strict=True)
            *level, cut = (np.stack(column, axis=-1) for column in columns)
            if cut.any():
                bound = len(levels)
            levels.append([*level, self._ends(rows)])
            if time.monotonic() - noted > _SECONDS_BETWEEN_NOTES:
                noted = time.monotonic()
                note = f"{len(self.digests):,} states to depth {len(levels)}"
                print(f"exploring {self.scope.name}: {note}", file=sys.stderr)
        if not levels:
            return None
        following, turn, subject, step, end = zip(*levels, strict=True)
        renamed, steps = self._renamed_steps(), self.book.steps[:]
        repainted = np.array([[self.book.number(s.repainted(*m)) for s in steps] for m in _PAINTS])
        return Graph(
            self.family, self.scope, self.book.steps, starts,
            np.concatenate(following), np.concatenate(turn), _narrowed(step, axis=1),
            np.concatenate(end, axis=1), renamed, repainted, _narrowed(subject), bound,
        )  # fmt: skip

    def _start(self, texts: Sequence[str]) -> tuple[int, int, list[list[int]]] | None:
        """None if some side does not allow these calls."""
        rows, taken = np.zeros((1, 0), np.int32), []
        for text in texts:
            steps, rows = self._apply(self.family.call(text), rows)
            if not self._allowed(steps).all() or self._fatal(steps).any():
                return None
            taken.append(steps[:, 0].tolist())
        rows = self.cells.widened(rows)
        self.cells.collect_garbage(rows)
        state, turn = self._number(rows, growing=True)
        sides = len(self.steppers) + bool(self.watcher)
        return int(state[0]), int(turn[0]), [[step[s] for step in taken] for s in range(sides)]

    def _apply(self, call: Call, rows: Ints) -> tuple[Ints, Ints]:
        steps = []
        for stepper in self.steppers:
            taken, rows = stepper.apply(call, rows)
            steps.append(taken)
        if self.watcher:
            taken, rows = self._watch(steps[0], rows)
            steps.append(taken)
        return np.array(steps), rows

    def _watch(self, seen: Ints, rows: Ints) -> tuple[Ints, Ints]:
        assert self.watcher
        verdicts, after = seen.copy(), rows.copy()
        for number in np.unique(seen[self._allowed(seen)]).tolist():
            chosen = np.flatnonzero(seen == number)
            verdicts[chosen], changed = self.watcher.apply(self.book.steps[number], rows[chosen])
            after = self.cells.widened(after)
            after[chosen] = self.cells.widened(changed)
        return verdicts, after

    def _edges(self, call: Call, rows: Ints, growing: bool) -> tuple[Ints, ...]:
        """Each row's next state, turn, subject and steps, and whether the bound cut it off."""
        column = self.cells.column(0, call.subject)
        steps, after = self._apply(call, rows)
        rows, after = self.cells.widened(rows), self.cells.widened(after)
        allowed, fatal = self._allowed(steps).all(axis=0), self._fatal(steps).any(axis=0)
        first = self._level_start(rows)
        following = np.where(fatal, LAST_CALL, np.arange(first, first + len(rows), dtype=np.int32))
        following[~allowed] = NO_EDGE
        turn, cut = np.zeros(len(rows), np.uint8), np.zeros(len(rows), bool)
        if after is not rows:
            moved = np.flatnonzero(allowed & ~fatal & (after != rows).any(axis=1))
            after = after[moved]
            self.cells.collect_garbage(after)
            following[moved] = NO_EDGE
            in_scope = self.cells.in_scope(after)
            moved = moved[in_scope]
            following[moved], turn[moved] = self._number(after[in_scope], growing)
            cut[moved] = following[moved] == NO_EDGE
        return following, turn, rows[:, column], steps, cut

    def _level_start(self, rows: Ints) -> int:
        return len(self.digests) - sum(map(len, self.found)) - len(rows)

    def _number(self, rows: Ints, growing: bool) -> tuple[Ints, Ints]:
        """The state of each row and the turn that makes it so. Adds new ones if `growing`."""
        digests, turn = self.cells.canonical(rows)
        distinct, first, group = np.unique(digests, return_index=True, return_inverse=True)
        at = np.searchsorted(self.digests, distinct)
        old = at < len(self.digests)
        old[old] = self.digests[at[old]] == distinct[old]
        states = np.full(len(distinct), NO_EDGE, np.int32)
        states[old] = self.numbers[at[old]]
        if growing and len(new := np.flatnonzero(~old)):
            states[new] = len(self.digests) + np.arange(len(new))
            self.digests = np.insert(self.digests, at[new], distinct[new])
            self.numbers = np.insert(self.numbers, at[new], states[new])
            self.found.append(self.cells.rename(rows[first[new]], turn[first[new]]))
        return states[group], turn

    def _ends(self, rows: Ints) -> Ints:
        ends = [self._end(side, rows) for side in range(len(self.specs))]
        return np.array([*ends, self._watch(ends[0], rows)[0]] if self.watcher else ends)

    def _end(self, side: int, rows: Ints) -> Ints:
        """`end` reads the whole world. Destroying what goes quietly first leaves few to try."""
        spec, stepper = self.specs[side], self.destroyers[side]
        going = np.ones(len(rows), bool)
        for call in spec.teardown(sorted(key for at, key in self.cells.columns if at == side)):
            steps, after = stepper.apply(call, rows)
            going &= self.teardown.ask(_goes_quietly, steps)
            rows = np.where(going[:, None], self.cells.widened(after), self.cells.widened(rows))
        rows = self.cells.widened(rows).copy()
        rows[:, [at != side for at, _ in self.cells.columns]] = 0
        self.cells.collect_garbage(rows)
        _, first, group = np.unique(self.cells.digest(rows), return_index=True, return_inverse=True)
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


def _narrowed(levels: Sequence[Ints], axis: int = 0) -> Ints:
    """Joined, in 16 bits if they fit: the largest tables are loaded on every run."""
    fits = max(level.max() for level in levels) < 1 << 15
    return np.concatenate(levels, axis, dtype=np.int16 if fits else np.int32)


def _is_fatal(step: Step) -> bool:
    return step.fatal


def _goes_quietly(step: Step) -> bool:
    return step.rows == (NO_OBJECT,) or (step.status == DEFINED and step.outcome == "ok")
