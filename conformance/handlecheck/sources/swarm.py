"""One random trace's own choice of moves, and the loops that it makes of them.

A trace that uses every operation seldom goes far in any direction: what one call builds up, the
next undoes. So each trace leaves many out, and weighs the rest anew. This is swarm testing.
"""

from collections import Counter
from collections.abc import Callable, Hashable, Sequence
from functools import cached_property

from handlecheck.sources.repertoire import Move
from handlecheck.sources.writer import Writer
from handlespec.core.calls import QUERY, WRITE, Call, Op, Param
from handlespec.core.palette import Palette

#: Repeats that take a loop past the usual capacities and widths of counters: 64, 256 and 1,024.
_FEW, _SHORT, _MEDIUM, _LONG = 5, 70, 270, 1040
_LONGEST_HINTED_LOOP = 70_000
_LONGEST_BODY = 6


class Endurance:
    """Long loops are dear, so a run gives them to the rows, and sets of rows, that have had few."""

    def __init__(self) -> None:
        self._runs: Counter[Hashable] = Counter()

    def repeats(self, palette: Palette, rows: frozenset[Hashable]) -> int:
        fewest, same = min(self._runs[row] for row in rows), self._runs[rows]
        self._runs.update([*rows, rows])
        hints = [hint for hint in palette.hints if _FEW < hint <= _LONGEST_HINTED_LOOP]
        if hints and palette.chance(0.15):
            return palette.one(hints) + 2
        if not same and palette.chance(1 / (1 + fewest)):
            return palette.one((_SHORT, _SHORT, _SHORT, 2 * _SHORT, _MEDIUM, _MEDIUM))
        if palette.chance(0.01):
            return _LONG
        return palette.one((_FEW, 2 * _FEW, 20, 20, 40, 40, _SHORT)) + palette.below(_FEW)


class Swarm:
    def __init__(self, writer: Writer) -> None:
        self.writer = writer

    @cached_property
    def _moves(self) -> list[Move]:
        palette, repertoire = self.writer.palette, self.writer.repertoire
        moves, share = [*repertoire.openings], palette.one((0.15, 0.3, 0.5, 0.9))
        for move in repertoire.moves:
            asks = isinstance(move, Op) and move.effect is QUERY and len(move.params) < 2
            if palette.chance(share / 3 if asks else share):
                moves += [move] * palette.one((1, 2, 2, 4, 8))
        return moves

    def settle_down(self) -> None:
        """From now on the objects stay, so each can have a long history of its own."""
        repertoire = self.writer.repertoire
        self.writer.progress.crowd = 0
        lasting = [move for move in self._moves if move in repertoire.lasting]
        self._moves = lasting + self.writer.palette.rng.choices(repertoire.changes, k=2)

    def go_on(self, count: int) -> None:
        """So many moves from among all that take an object further."""
        for _ in range(count):
            self.writer.play(self.writer.palette.one(self.writer.repertoire.changes))

    def open(self) -> None:
        self.writer.play(self.writer.palette.one(self.writer.repertoire.openings))

    def move(self) -> None:
        writer = self.writer
        move = writer.palette.one(self._moves)
        writer.cost += 0.2
        made = (p for p in move.params if p.makes) if isinstance(move, Op) else ()
        if all(writer.progress.has_room(param.type.letters[0]) for param in made):
            writer.play(move)

    def wander(self, cost: float) -> None:
        """Moves until so much is spent. Now and then, one call goes to every object."""
        writer, until = self.writer, self.writer.cost + cost
        while writer.cost < until and not writer.over:
            self.move()
            if writer.palette.chance(0.02):
                self.to_each(writer.calls[-writer.palette.one((1, 1, 2)) :])
            elif writer.palette.chance(0.01):
                writer.survey(3)

    def to_each(self, calls: Sequence[Call]) -> None:
        """Makes the calls again for each object of the kind that the first is on."""
        writer = self.writer
        if not calls or calls[0].made or not calls[0].names:
            return
        subject = calls[0].names[0]
        others = writer.progress.alive(subject[0])[:: writer.palette.one((1, -1))]
        if writer.palette.chance(0.3):
            writer.palette.rng.shuffle(others)
        redraws = _redraws(writer)
        for other in others:
            names = {subject: other}
            for call in calls:
                writer.make(writer.redrawn(call, names, redraws))

    def loop(self, endurance: Endurance, most_cost: float) -> None:
        """A few calls, over and over."""
        writer, palette = self.writer, self.writer.palette
        start, wanted = len(writer.calls), palette.one((1, 1, 1, 2, 2, 2, 3, 4))
        checking, writer.checking = writer.checking, 0
        for _ in range(4 * wanted):
            if len(writer.calls) < start + wanted:
                self.move()
        writer.checking = checking
        body, redraws = writer.calls[start : start + _LONGEST_BODY], _redraws(writer)
        if body and body[-1].op.effect is WRITE:
            start = len(writer.calls)
            writer.check(body[-1].mentions[0], writing=False)
            body += writer.calls[start:][-1:]
        self.repeat(body, 1, redraws, most_cost)
        # A second round shows which of the calls can go on, and by which rows.
        start = len(writer.calls)
        self.repeat(body, 1, redraws, most_cost)
        if rows := frozenset(step.rows[0] for step in writer.steps[start:]):
            count = endurance.repeats(palette, rows)
            # Most faults of a long history show whatever the values, and new ones are dear.
            dear = redraws or any(call.made for call in body)
            most_cost /= 8 if dear and palette.chance(0.8) else 1
            self.repeat(writer.calls[start:], count, redraws, most_cost)

    def repeat(
        self,
        body: Sequence[Call],
        count: int,
        redraws: Callable[[Param], bool] | None,
        most_cost: float,
    ) -> None:
        writer, until = self.writer, self.writer.cost + most_cost
        colours = writer.palette.colours
        if redraws and writer.palette.chance(0.7):
            writer.palette.colours = count  # Enough to overflow a cache.
        same = not redraws and not any(call.made for call in body)
        for _ in range(count):
            before, names = len(writer.calls), dict[str, str]()
            for call in body:
                writer.make(call if same else writer.redrawn(call, names, redraws))
            if len(writer.calls) == before or writer.cost > until or writer.over:
                break
        writer.palette.colours = colours


def _redraws(writer: Writer) -> Callable[[Param], bool] | None:
    """Which arguments differ from one round to the next, if any."""
    return writer.palette.one(
        (None, None, None, None, _is_place_or_data, _is_place_or_data, _is_value)
    )


def _is_place_or_data(param: Param) -> bool:
    return param.type.kind in ("address", "bytes", "integer")


def _is_value(param: Param) -> bool:
    return param.type.kind != "name" and (param.type.kind != "choice" or param.name == "dtype")
