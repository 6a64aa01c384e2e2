"""The result of an exploration."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from handlecheck.model.cells import Ints, numbered, renamings
from handlespec.core.calls import Call
from handlespec.core.family import Family
from handlespec.core.scope import Scope
from handlespec.core.step import Step

#: In place of a next state: the call is not made, or it is made and ends the trace.
NO_EDGE, LAST_CALL = -1, -2


def subjects_of(calls: Iterable[Call]) -> list[str]:
    return sorted({call.subject for call in calls})


class Tree(NamedTuple):
    """A shortest way to each state."""

    #: -1 for a state that cannot be reached.
    depth: Ints
    parent: Ints
    call: Ints


@dataclass(eq=False)
class Graph:
    """States are numbered breadth first, one for each class of worlds that differ only in names.

    A side is one specification. With two, a state is a pair of worlds that took the same calls.
    """

    family: Family
    scope: Scope
    steps: list[Step]
    #: For each start: its state, the renaming that gave that state, and each side's steps to it.
    starts: list[tuple[int, int, list[list[int]]]]
    #: [state, call]
    next: Ints
    #: [state, call]: the renaming that turned the world after the call into the next state.
    turn: Ints
    #: [side, state, call], and [side, state] for `end`: numbers of steps.
    step: Ints
    end: Ints
    #: [renaming, step]
    renamed: Ints
    #: [paint, step]: the step with other bytes, so that one write can be told from the next.
    repainted: Ints
    #: [state, one of `subjects_of` the calls]: a number for its record, on the first side.
    subject: Ints
    #: The number of calls after which the search stopped; None if it ran out of new states.
    bound: int | None
    #: What it is cached under, if it may be.
    key: str = ""

    @cached_property
    def calls(self) -> list[Call]:
        return [self.family.call(text) for text in self.scope.calls]

    @cached_property
    def ops(self) -> Ints:
        """[call]: a number for its operation."""
        return numbered(call.op for call in self.calls)

    @cached_property
    def variants(self) -> Ints:
        """[call]: how many calls there are of its operation on its object."""
        kinds = numbered((call.op, call.subject) for call in self.calls)
        return np.bincount(kinds)[kinds].astype(np.float32)

    @cached_property
    def renamings(self) -> list[dict[str, str]]:
        return renamings(self.scope.symmetric)

    @cached_property
    def after_turn(self) -> Ints:
        """[naming, turn]: the naming (from a state's names to a trace's) after an edge's turn."""
        names = self.renamings
        return np.array(
            [[names.index({t[k]: now[k] for k in t}) for t in names] for now in names], np.int32
        )

    @cached_property
    def probes(self) -> Ints:
        """Which calls are probes."""
        names = {"", *(name for call in self.calls for name in call.names)}
        probes = {probe for name in names for probe in self.family.probes_of(name)}
        return np.array([at for at, call in enumerate(self.calls) if call in probes], np.intp)

    def subject_at(self, edges: Ints) -> Ints:
        """A number for the record of the object that each edge's call is on."""
        columns = np.array(
            list(map(subjects_of(self.calls).index, (c.subject for c in self.calls)))
        )
        state, call = np.divmod(edges, len(self.calls))
        return self.subject[state, columns[call]]  # type: ignore[no-any-return]

    @property
    def extent(self) -> str:
        return "complete" if self.bound is None else f"to depth {self.bound}"

    def describe(self) -> str:
        return (
            f"{self.scope.name}: {self.scope.description}; {len(self.next):,} states, {self.extent}"
        )

    def tree(self, usable: Ints | None = None) -> Tree:
        """Along the `usable` edges, or all."""
        successors = self.next if usable is None else np.where(usable, self.next, NO_EDGE)
        depth, parent, call = np.full((3, len(successors)), -1, np.int32)
        level = np.array(sorted({state for state, _, _ in self.starts}), np.intp)
        depth[level] = 0
        while len(level):
            reached = successors[level]
            row, column = np.nonzero((reached >= 0) & (depth.take(reached, mode="clip") < 0))
            new, first = np.unique(reached[row, column], return_index=True)
            depth[new] = depth[level[0]] + 1
            parent[new], call[new] = level[row[first]], column[first]
            level = new
        return Tree(depth, parent, call)

    def path(self, tree: Tree, state: int, last: int | None = None) -> list[Call]:
        """The calls that lead to `state`, and then call number `last`."""
        edges = [] if last is None else [(state, last)]
        while tree.depth[state] > 0:
            edges.append((int(tree.parent[state]), int(tree.call[state])))
            state = edges[-1][0]
        _, turn, setups = next(start for start in self.starts if start[0] == state)
        calls, naming = [self.steps[number].call for number in setups[0]], self.after_turn[0, turn]
        for state, call in reversed(edges):
            calls.append(self.calls[call].renamed(self.renamings[naming]))
            naming = self.after_turn[naming, self.turn[state, call]]
        return calls
