"""Long runs of the same few calls, folded for reading. A saved trace has them all."""

import re
from collections.abc import Sequence
from typing import NamedTuple

_LONGEST_CYCLE = 12
_FEWEST_HIDDEN = 4
#: Names count up, and addresses and contents move, from one turn of a loop to the next.
_VARYING = re.compile(r"\d+|\b[0-9a-f?]{2,}\b")


class Fold(NamedTuple):
    """The lines from `start` up to `stop` repeat the `cycle` lines before them."""

    start: int
    stop: int
    cycle: int
    exact: bool

    def __str__(self) -> str:
        what = "that call" if self.cycle == 1 else f"those {self.cycle} calls"
        times = (self.stop - self.start) // self.cycle
        again = "once more" if times == 1 else f"{times:,} more times"
        return f"... {what} {again}{'' if self.exact else ', with other numbers'}"


def folded(lines: Sequence[str]) -> list[int | Fold]:
    """The indexes of the lines to show, and folds in place of the others. The last is shown."""
    shapes = [_VARYING.sub("#", line) for line in lines[:-1]]
    shown: list[int | Fold] = []
    at = 0
    while at < len(lines):
        cycles = range(1, _LONGEST_CYCLE + 1)
        cycle, hidden = max(((n, _repeated(shapes, at, n)) for n in cycles), key=lambda c: c[1])
        if hidden < _FEWEST_HIDDEN:
            shown.append(at)
            at += 1
            continue
        start, stop = at + cycle, at + cycle + hidden
        exact = lines[start:stop] == lines[at : stop - cycle]
        shown += [*range(at, start), Fold(start, stop, cycle, exact)]
        at = stop
    return shown


def _repeated(shapes: Sequence[str], at: int, cycle: int) -> int:
    """How many lines are whole repeats of the `cycle` lines from `at`."""
    end = at + cycle
    while end < len(shapes) and shapes[end] == shapes[end - cycle]:
        end += 1
    return (end - at - cycle) // cycle * cycle
