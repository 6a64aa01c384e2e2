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

#: Repeats that take a loop past the usual capacities and widths of counters: 32, 64, 256, 1,024.
_FEW, _USUAL, _SHORT, _MEDIUM, _LONG = 5, 34, 70, 270, 1040
_LONGEST_HINTED_LOOP = 70_000
_LONGEST_BODY = 14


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
            return palette.one((_USUAL, _USUAL, _USUAL, _SHORT, 2 * _SHORT))
        if palette.chance(0.02):
            return palette.one((_SHORT, _SHORT, _MEDIUM, _MEDIUM, _LONG))
        return _FEW + palette.below(palette.one((_FEW, 3 * _FEW, _USUAL)))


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
        writer.work += 0.2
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
        if writer.palette.chance(0.2):
            writer.palette.rng.shuffle(others)
        if writer.palette.chance(0.5):  # Those that are left out may be the ones to suffer.
            del others[-writer.palette.one((1, 1, 2, 1 + len(others) // 2)) :]
        redraws = self.redraws()
        for other in others:
            names = {subject: other}
            for call in calls:
                writer.make(writer.redrawn(call, names, redraws))

    def take_stock(self) -> None:
        """Probes every object after each call that bears on all, such as `acquire`."""
        writer = self.writer
        for call in writer.repertoire.general * 2:
            if writer.make(call):
                writer.survey(0)

    def sweep(self) -> None:
        """A move on one object, and then on each of the others."""
        writer, start = self.writer, len(self.writer.calls)
        writer.play(writer.palette.one(writer.repertoire.sweeping))
        if calls := [call for call in writer.calls[start:] if call.names and not call.made]:
            self.to_each(calls[:2])

    def loop(self, endurance: Endurance, most_cost: float, of_lives: bool = False) -> None:
        """A few calls, over and over. Each round `of_lives` has a new object."""
        writer, palette = self.writer, self.writer.palette
        body, redraws = self._first_round(of_lives), self.redraws()
        self.repeat(body, 1, redraws, most_cost)
        # A second round shows which of the calls can go on, and by which rows.
        start = len(writer.calls)
        self.repeat(body, 1, redraws, most_cost)
        if rows := frozenset(step.rows[0] for step in writer.steps[start:]):
            count = endurance.repeats(palette, rows)
            if of_lives and palette.chance(0.85):
                count = min(count, _FEW + palette.below(4 * _FEW))
            # Most faults of a long history show whatever the values, and new ones are dear.
            dear = redraws or any(call.made for call in body)
            most_cost /= 8 if dear and palette.chance(0.8) else 1
            self.repeat(body := writer.calls[start:], count, redraws, most_cost)
            if palette.chance(0.5):  # What has been learnt from a pattern must end with it.
                self.repeat(body, 1, _is_value, most_cost)

    def _first_round(self, of_lives: bool) -> list[Call]:
        writer, palette, repertoire = self.writer, self.writer.palette, self.writer.repertoire
        start, wanted = len(writer.calls), palette.one((1, 1, 1, 2, 2, 2, 3, 4))
        checking, writer.checking, writer.progress.focus = writer.checking, 0, 0.9
        if of_lives:
            writer.play(palette.one(repertoire.openings + repertoire.makers))
            moves = repertoire.sweeping
            if palette.chance(0.5):  # It is used too, and not only made.
                writer.glance()
            wanted += len(writer.calls) - start - palette.below(2)
        elif repertoire.valued and palette.chance(0.4):  # A few values take turns, as buffers do.
            moves = [palette.one(repertoire.valued)]
            palette.colours = max(palette.colours, wanted + 2)
        else:
            moves = repertoire.repeatable
        for _ in range(4 * wanted):
            if len(writer.calls) < start + wanted:
                writer.play(palette.one(moves))
        writer.checking = checking
        body = writer.calls[start : start + _LONGEST_BODY]
        if body and body[-1].op.effect is WRITE:
            start = len(writer.calls)
            writer.check(body[-1].mentions[0], writing=False)
            body += writer.calls[start:][-1:]
        return body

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
        # The calls before a body's own objects are made are on those of the round before.
        made, names = [call.made for call in body if call.made], dict[str, str]()
        earlier = [_predecessor(name, made, body) for name in made]
        for _ in range(count):
            before = len(writer.calls)
            names = {
                old: names.get(new, new) for old, new in zip(earlier, made, strict=True) if old
            }
            for call in body:
                writer.make(call if same else writer.redrawn(call, names, redraws))
            if len(writer.calls) == before or writer.cost > until or writer.over:
                break
        writer.palette.colours = colours

    def redraws(self) -> Callable[[Param], bool] | None:
        """Which arguments differ from one round to the next, if any."""
        return self.writer.palette.one(
            (None, None, None, None, _is_place_or_data, _is_place_or_data, _is_value)
        )


def _predecessor(name: str, made: Sequence[str], body: Sequence[Call]) -> str:
    """The object made one round before, if the body uses it only before it makes `name`."""
    earlier = f"{name[0]}{int(name[1:]) - sum(each[0] == name[0] for each in made)}"
    uses = [call.made == name for call in body if call.made == name or earlier in call.mentions]
    return earlier if len(uses) > 1 and uses[-1] else ""


def _is_place_or_data(param: Param) -> bool:
    return param.type.kind in ("address", "bytes", "integer")


def _is_value(param: Param) -> bool:
    return param.type.kind != "name" and (param.type.kind != "choice" or param.name == "dtype")
