"""A frame as shapes. Each block is a column and each object a row, with a bar where it points."""

from collections.abc import Iterable, Iterator
from itertools import combinations
from typing import NamedTuple

from handlecheck.report.memory import Frame, Holder
from handlespec.core.outcomes import Pointer

_WIDTH, _NAMES, _GAP, _NARROWEST, _WIDEST = 420, 108, 12, 96, 190
_HEAD, _BLOCK, _ROW, _BAR = 14, 12, 20, 14
#: A generous width for one character of a label.
_CHARACTER = 5.9


class Shape(NamedTuple):
    """A rectangle, or with no width a text. `kind` is its style."""

    kind: str
    x: float
    y: float
    width: float = 0
    height: float = 0
    text: str = ""


class Picture(NamedTuple):
    width: float
    height: float
    shapes: list[Shape]
    description: str


class Canvas:
    """The columns for all frames of one trace, so that a block stays in its place."""

    def __init__(self, frames: Iterable[Frame]) -> None:
        self._bytes: dict[str, int] = {}
        for frame in frames:
            ends = [(key, block.size) for key, block in frame.blocks.items()]
            ends += ((p.address.base, _end(p)) for _, p in _pointers(frame))
            for key, end in ends:
                self._bytes[key] = max(self._bytes.get(key, 1), end)
        share = (_WIDTH - _NAMES) / max(len(self._bytes), 1) - _GAP
        self._column = min(max(share, _NARROWEST), _WIDEST)
        self._left = {key: _NAMES + n * (self._column + _GAP) for n, key in enumerate(self._bytes)}
        self._width = max(_WIDTH, _NAMES + len(self._bytes) * (self._column + _GAP))

    def draw(self, frame: Frame) -> Picture:
        top = _HEAD + _BLOCK + 5 if frame.blocks else 0
        rows = {holder.name: top + n * _ROW for n, holder in enumerate(frame.holders)}
        height = max(top + len(rows) * _ROW, _ROW)
        shapes = [*self._blocks(frame, height), *self._overlaps(frame, rows)]
        for holder in frame.holders:
            shapes += self._holder(holder, frame, rows[holder.name])
        if not shapes:
            shapes = [Shape("absent", 0, 13, text="nothing is held")]
        return Picture(self._width, height, shapes, "; ".join(_in_words(frame)))

    def _span(self, key: str, start: int, end: int) -> tuple[float, float]:
        scale = self._column / self._bytes[key]
        width = max((end - start) * scale, 3)
        return self._left[key] + min(max(start * scale, 0), self._column - 3), width

    def _blocks(self, frame: Frame, height: float) -> Iterator[Shape]:
        for key, block in frame.blocks.items():
            x, width = self._span(key, 0, block.size or self._bytes[key])
            label = f"{block.label}, {block.size} B" if block.size else block.label
            if len(label) * _CHARACTER > self._column + _GAP:
                label = label.replace("block of ", "")
            yield Shape("lane", x, _HEAD, width, height - _HEAD)
            kind = "freed" if block.freed else "buffer" if block.callers else "block"
            yield Shape(kind, x, _HEAD, width, _BLOCK)
            yield Shape("label", x, _HEAD - 4, text=label)
            if block.freed:
                yield Shape("warning", x + 3, _HEAD + _BLOCK - 2.5, text="freed")

    def _overlaps(self, frame: Frame, rows: dict[str, int]) -> Iterator[Shape]:
        for (one, a), (other, b) in combinations(_pointers(frame), 2):
            start, end = max(a.address.offset, b.address.offset), min(_end(a), _end(b))
            if a.address.base == b.address.base and start < end:
                x, width = self._span(a.address.base, start, end)
                yield Shape("overlap", x, rows[one], width, rows[other] - rows[one] + _BAR)

    def _holder(self, holder: Holder, frame: Frame, y: int) -> Iterator[Shape]:
        shows, line = holder.shows, y + _BAR - 3.5
        yield Shape("name wrong" if holder.departs else "name", 0, line, text=holder.name)
        yield Shape("state", 9 + 7 * len(holder.name), line, text=holder.state)
        for key, offset in (address for address in holder.keeps if address.base in frame.blocks):
            x, width = self._span(key, offset, frame.blocks[key].size)
            yield Shape("kept", x, y, width, _BAR)
            yield Shape("state", x + 4, line, text="hidden" if shows else "holds")
        if isinstance(shows, Pointer):
            yield from self._bar(shows, holder.departs, y)
        elif shows and (holder.departs or not holder.keeps):
            yield Shape("warning" if holder.departs else "absent", _NAMES, line, text=shows)

    def _bar(self, pointer: Pointer, departs: bool, y: int) -> Iterator[Shape]:
        key, offset = pointer.address
        x, width = self._span(key, offset, _end(pointer))
        yield Shape("tie", x, _HEAD + _BLOCK, 1, y - _HEAD - _BLOCK)
        kind = "departs" if departs else "dangling" if pointer.marks else "points"
        yield Shape(kind, x, y, width, _BAR)
        text, line = f"{offset:+d}, {pointer.extent} B{pointer.marks}", y + _BAR - 3.5
        needed = len(text) * _CHARACTER + 4
        if needed <= width:
            yield Shape("inside", x + 4, line, text=text)
        else:
            fits = x + width + needed <= self._width
            yield Shape("label", x + width + 4 if fits else x - needed, line, text=text)


def _end(pointer: Pointer) -> int:
    return pointer.address.offset + pointer.extent


def _pointers(frame: Frame) -> list[tuple[str, Pointer]]:
    return [(h.name, h.shows) for h in frame.holders if isinstance(h.shows, Pointer)]


def _in_words(frame: Frame) -> Iterator[str]:
    for name, pointer in _pointers(frame):
        key, offset = pointer.address
        yield f"{name} points {offset} bytes into {frame.blocks[key].label}{pointer.marks}"
    for holder in frame.holders:
        kept = (frame.blocks[key].label for key, _ in holder.keeps if key in frame.blocks)
        yield from (f"{holder.name} {'hides' if holder.shows else 'holds'} {each}" for each in kept)
    yield from (f"{block.label} is freed" for block in frame.blocks.values() if block.freed)
