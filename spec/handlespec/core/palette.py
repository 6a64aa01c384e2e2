"""The values of one random trace: its sizes, shapes, offsets and contents.

Each trace draws its own few ways of choosing, and comes back to values that it has had, since
most faults need two things to be equal. *Hints* are numbers that the implementation is known to
compare with. They turn up in every role, as nobody knows which they have.
"""

import struct
from collections.abc import Callable, Hashable, Sequence
from math import inf, nan, prod
from random import Random
from typing import Any

from handlespec.core.boundaries import NETWORK_EXTENTS, SIGNALLING_NANS, Tensor
from handlespec.core.values import ELEMENT_BYTES

#: A larger tensor is only asked for after `fail`.
LARGEST_TENSOR = 1 << 25
_FAMILIAR_VALUES = 3
#: Arm NN's limit.
USUAL_AXES = 5
_RANKS = (1, 1, 1, 2, 2, 3, 3, 4, 4, 4, 5, 5, 6)
_USUAL_EXTENTS = (1, 1, 1, 1, 2, 2, 2, 3, 3, 3, 4, 4, 5, 6, 7, 8, 16)
_FACTORS = (2, 2, 2, 3, 3, 4, 4, 5, 6, 7, 8, 9, 10, 11, 13, 14, 16, 28, 32, 64)
_ODD_FLOATS = [
    *(
        struct.pack(f"<{code}", x)
        for code in "efd"
        for x in (nan, -nan, inf, -inf, -0.0, 1.0, -1.0)
    ),
    *(b"\1\0\0\0", *SIGNALLING_NANS, b"\xff\xff\xff\x7f"),
]


class Palette:
    def __init__(
        self,
        rng: Random,
        dtypes: Sequence[str],
        reach: int = 1 << 12,
        hints: Sequence[int] = (),
        largest: int = LARGEST_TENSOR,
    ) -> None:
        """Most tensors have at most `reach` bytes, and none more than `largest`."""
        self.rng, self._random = rng, rng.random
        self._dtypes, self.hints = dtypes, hints
        self._reach, self._largest = min(reach, largest), min(largest, LARGEST_TENSOR)
        #: How many values of a kind are in play at a time.
        self.colours: float = self.one((1, 2, 3, 6, inf, inf))
        self.most_axes = USUAL_AXES
        #: How often a new tensor or offset is much like the last.
        self.kinship = 0.3
        #: If it is set, every tensor has this description.
        self.only: Tensor | None = None
        #: If it is set, new values mostly come from here, and so are those of other traces.
        self.familiar: dict[Hashable, list[Any]] | None = None
        self._had: dict[Hashable, list[Any]] = {}
        self._straying: dict[Hashable, float] = {}
        self._ways: Sequence[Callable[[Palette, int], int]] = rng.choices(_WAYS, k=3)
        if self.chance(0.08):
            self._ways = [Palette._rising]
        self._hinting = self.one((0.3, 0.6, 0.9)) if hints else 0
        self._even = False
        self._last_tensor: Tensor | None = None
        self._last_offset: int | None = None
        self._last_number, self._last_content = 1, b""

    def even_out(self) -> None:
        """Gives up the trace's leanings, so that each value is a trial of its own."""
        self._even, self._ways, self.colours = True, _WAYS, inf

    def one[Value](self, choices: Sequence[Value]) -> Value:
        """As `Random.choice`, in a third of its time."""
        return choices[int(self._random() * len(choices))]

    def shuffled[Value](self, values: Sequence[Value]) -> list[Value]:
        return sorted(values, key=lambda _: self._random())

    def below(self, limit: int) -> int:
        return int(self._random() * limit)

    def chance(self, probability: float) -> bool:
        return self._random() < probability

    def strays(self, kind: Hashable) -> bool:
        """Whether to leave the plainest value. For some kinds a trace never does."""
        if self._even:
            return self._random() < 0.2
        if kind not in self._straying:
            self._straying[kind] = self.one((0, 0, 0.1, 0.1, 0.4, 0.9))
        return self._random() < self._straying[kind]

    def usually(self, kind: Hashable, count: int) -> int:
        """One of so many ways, and more often than not the trace's last."""
        had = self._had.setdefault(("way", kind), [self.below(count)])
        if self.chance(0.4):
            had[0] = self.below(count)
        return int(had[0])

    def again[Value](self, kind: Hashable, draw: Callable[[], Value]) -> Value:
        """A value of this kind that the trace has had, or a new one from `draw`."""
        had: list[Value] = self._had.setdefault(kind, [])
        if len(had) < self.colours:
            if not had or self._random() < 0.85:
                had.append(self._new(kind, draw, len(had)))
                return had[-1]
        elif self._random() < 0.02 and self.familiar is None:
            had[self.below(len(had))] = self._new(kind, draw, 0)
        return self.one(had)

    def shared[Value](self, kind: Hashable, draw: Callable[[], list[Value]]) -> list[Value]:
        """The values of this kind that other traces have had, or else new ones from `draw`."""
        if self.familiar is None:
            return draw()
        return self.familiar.get(kind) or self.familiar.setdefault(kind, draw())

    def recall_tensor(self, tensor: Tensor) -> None:
        """As if it had just been drawn."""
        self._had.setdefault("tensor", []).append(tensor)
        self._last_tensor = tensor

    def recall_offset(self, offset: int) -> None:
        self._had.setdefault("offset", []).append(offset)
        self._last_offset = offset

    def _new[Value](self, kind: Hashable, draw: Callable[[], Value], count: int) -> Value:
        if self.familiar is None or count > _FAMILIAR_VALUES:
            return draw()
        values: list[Value] = self.familiar.setdefault(kind, [])
        if len(values) < _FAMILIAR_VALUES:
            values.append(draw())
        return self.one(values)

    def number(self, most: int, most_hinted: int = 0) -> int:
        """From 1 to `most`."""
        if self._random() < self._hinting:
            number = self._hinted()
            if 0 < number <= max(most, most_hinted):
                return number
        number = self.one(self._ways)(self, most)
        self._last_number = number if 0 < number <= most else self._spread(most)
        return self._last_number

    def count(self, usual: int) -> int:
        """How many of something: up to `usual`, but now and then many more."""
        if self.chance(self._hinting / 4) or (self.strays("count") and self.chance(0.3)):
            return self.number(8 * usual, 300)
        return 1 + self.below(usual)

    def integer(self, kind: Hashable) -> int:
        """An index or an id. Small ones are usual, and a few are negative."""

        def draw() -> int:
            if not self.strays(kind) and not self.chance(self._hinting):
                return self.below(self.one((2, 4, 9)))
            number = self.number(self.one((70, 1100, 1 << 17, 10**9 - 1000)), 10**9 - 1000)
            return self.one((number, number, number, number, -number, -1))

        # An id is of interest only when it comes again, however many there are.
        had = self._had.get(("integer", kind))
        return (
            self.one(had[-2:]) if had and self.chance(0.5) else self.again(("integer", kind), draw)
        )

    def part_of(self, whole: Sequence[int]) -> tuple[tuple[int, ...], list[int]]:
        """A shape that fits in `whole`, and where it starts."""
        if (axes := [at for at, extent in enumerate(whole) if extent > 1]) and self.chance(0.5):
            axis = self.one(axes)  # A slice, as a split or a concatenation makes.
            shape = (*whole[:axis], 1 + self.below(whole[axis] - 1), *whole[axis + 1 :])
        else:
            shape = tuple(self.one((n, min(1 + self.below(n), n))) for n in whole)
        spare = (extent - part for extent, part in zip(whole, shape, strict=True))
        return shape, [self.one((0, room, self.below(room + 1))) for room in spare]

    def reshaped(self, shape: Sequence[int]) -> tuple[int, ...]:
        """As many elements, in other extents."""
        return self._factors(prod(shape), self._rank())

    def nudged(self, tensor: Tensor) -> Tensor:
        """With one extent a little larger or smaller, and the longest cut down if it is dear."""
        shape = list(tensor.shape) or [1]
        axis = self.below(len(shape))
        shape[axis] = max(shape[axis] + self.one((1, 1, 2, -1)), 1)
        if tensor.size > self._reach and self.chance(0.7):
            shape[shape.index(max(shape))] = self.one((1, 2, 9))
        return Tensor(tensor.dtype, self._fitting(shape, ELEMENT_BYTES[tensor.dtype]))

    def tensor(self) -> Tensor:
        return self.only or self.again("tensor", self._tensor)

    def offset(self, element: int) -> int:
        """Into a buffer. Most suit elements of this size."""
        offset = self.again("offset", self._offset)
        if self.strays("misaligned"):
            return offset if offset % element else offset + self.one((1, 1, element // 2))
        if not offset % element:
            return offset
        return offset * element if offset < 64 else offset - offset % element

    def content(self, size: int) -> bytes:
        way = self._noise if not self.strays("content") and self.chance(0.6) else self._structured
        if self._random() < self._hinting / 3:
            return _tiled(self._word(), size)
        self._last_content = self.again(size, lambda: way(size)) if size <= 256 else way(size)
        return self._last_content

    def altered(self, data: bytes) -> bytes:
        """With a word or a run laid over it, or with a few bytes in another order."""
        size = len(data)
        patch = self._word() if self.chance(0.65) else _tiled(self._word(), self.number(size))
        room = max(size - len(patch), 0)
        at = self.one((0, 0, room, room, self.below(room + 1) & -4, self.number(room + 1) - 1))
        if self.chance(0.12):  # A checksum would miss that.
            patch = data[at : at + max(len(patch), 2)][::-1]
        elif data and self.chance(0.15):  # One bit, and often a sign.
            at = min(at | self.one((0, 1, 3, 3, 7)), size - 1)
            patch = bytes([data[at] ^ self.one((0x80, 0x80, 1, 1 << self.below(8)))])
        return (data[:at] + patch + data[at + len(patch) :])[:size]

    def with_extent(self, extent: int) -> Tensor:
        """Small but for one axis."""
        shape = [self.one((1, 2, 3)) for _ in range(self._rank())]
        shape[self.below(len(shape))] = extent
        return Tensor(self.one(self._dtypes), tuple(shape))

    def within(self, least: int, most: int) -> Tensor:
        """Of any data type, and about so many bytes."""
        dtype, size = self.one(self._dtypes), min(least + self.below(most - least), self._largest)
        return self.of_bytes(size - size % ELEMENT_BYTES[dtype], dtype)

    def of_bytes(self, size: int, dtype: str = "") -> Tensor:
        """Of this data type if its elements divide the size, and else of another."""
        if not dtype or size % ELEMENT_BYTES[dtype]:
            fitting = [each for each in self._dtypes if not size % ELEMENT_BYTES[each]]
            dtype = self.one(fitting or self._dtypes)
        count = max(size // ELEMENT_BYTES[dtype], 1)
        return Tensor(dtype, self._factors(count, self._rank()))

    def _rank(self) -> int:
        return min(self.one(_RANKS), self.most_axes)

    def _hinted(self) -> int:
        # A compiler may turn `< 64` into `<= 63`, or compare a number of words or of bits.
        hint = self.one(self.hints)
        if self._random() < 0.85:
            return hint + self.one((0, 0, 0, 0, 1, 1, -1))
        return self.one((2 * hint, 3 * hint, 8 * hint, hint // 8, hint + 2, hint + self.below(64)))

    def _small(self, most: int) -> int:
        return 1 + self.below(self.one((4, 12, 40)))

    def _uniform(self, most: int) -> int:
        return 1 + self.below(most)

    def _spread(self, most: int) -> int:
        """Each order of magnitude is as likely as the next."""
        return int((most + 1) ** self._random())

    def _near_power(self, most: int) -> int:
        power = 1 << max(self.below(most.bit_length()), self.below(most.bit_length()))
        return power + self.one((0, 0, 1, -1, self.below(17) - 8))

    def _round(self, most: int) -> int:
        number = max(self._spread(most), self._spread(most))
        if self.chance(0.3):
            unit: int = 10 ** max(len(str(number)) - self.one((1, 1, 2)), 0)
        else:
            unit = 1 << max(number.bit_length() - self.one((2, 3, 4, 6)), 0)
        return number - number % unit + self.one((0, 0, 0, 0, 1, -1))

    def _rising(self, most: int) -> int:
        return self._last_number + 1 + self.below(self.one((1, 8, self._last_number)))

    def _related(self, most: int) -> int:
        last = self._last_number
        near = (
            last + 1,
            last - 1,
            last + self.below(16),
            last * self.one((2, 2, 3, 4)),
            2 * last + 1,
            last // 2,
        )
        return self.one((*near, last + (1 << self.one((8, 12, 16)))))

    def _offset(self) -> int:
        last = self._last_offset
        if last is not None and self.chance(self.kinship / 2):
            step = self.one((1 + self.below(16), 1 << self.below(17), 64 * (1 + self.below(8))))
            self._last_offset = last + step if step > last or self.chance(0.7) else last - step
        else:
            self._last_offset = self._any_offset()
        return self._last_offset

    def _any_offset(self) -> int:
        way = self._random()
        if way < 0.25:
            return self.one((0, 0, 8, 16, 32, 64, 128, 256))
        if way < 0.65:
            return self.below(self.one((17, 130, 520, 4200)))
        return self.number(9000, 1 << 21)

    def _tensor(self) -> Tensor:
        last = self._last_tensor
        self._last_tensor = (
            self._sibling(last) if last and self.chance(self.kinship) else self._any_tensor()
        )
        return self._last_tensor

    def _sibling(self, last: Tensor) -> Tensor:
        """One that a cache or a pool might take for the last."""
        size, element = last.size, ELEMENT_BYTES[last.dtype]
        if self.chance(0.15):
            return Tensor(last.dtype, tuple(self.rng.sample(last.shape, len(last.shape))))
        if self.chance(0.25):
            other = Tensor(self.one(self._dtypes), last.shape)
            return (
                other if other.size <= self._largest and self.chance(0.6) else self.of_bytes(size)
            )
        near = size, size + 1, size + element, size - element, size + self.number(64, 1 << 16)
        size = self.one((*near, size + 1, 2 * size, self.one((3, 4, 8)) * size, size // 2))
        return self.of_bytes(size, last.dtype) if 0 < size <= self._largest else last

    def _any_tensor(self) -> Tensor:
        dtype, rank = self.again("dtype", lambda: self.one(self._dtypes)), self._rank()
        if rank > 1 and self._reach > 64 and self.chance(0.6):
            return Tensor(dtype, self._extents(rank, ELEMENT_BYTES[dtype]))
        number = self.number(self._reach, self._largest)
        # The number is of bytes, and now and then of elements.
        if self.chance(0.25) and number * ELEMENT_BYTES[dtype] <= self._largest:
            number *= ELEMENT_BYTES[dtype]
        return self.of_bytes(number, dtype)

    def _extents(self, rank: int, element: int) -> tuple[int, ...]:
        """Small ones, and one or two that need not be."""
        usual = _USUAL_EXTENTS if self.chance(0.5) else (1, 2, 3, 4)
        shape = [self.one(usual) for _ in range(rank)]
        if self.chance(0.12):  # As an image, with its channels first or last.
            side, channels = self.one(NETWORK_EXTENTS), self.one((1, 3, 3, 4))
            image = [side if side < 64 else self.one((1, 2, side)), side, channels]
            shape = [1] * rank + image[:: self.one((1, 1, -1))]
            return self._fitting(shape[-rank:], element)
        if self.chance(0.1):  # A matrix of a few tiles each way, mostly with ragged edges.
            return self._fitting([1] * (rank - 2) + [1 + self.below(72) for _ in "mn"], element)
        for axis in self.rng.sample(range(rank), self.one((0, 1, 1, 1, 1, 2, 2))):
            shape[axis] = 1
            room = self._largest // element // prod(shape)
            most = min(room, self.one((20, 70, 520, 520, 1100)), self._reach)
            twin = max(shape) if self.chance(0.25) and 4 < max(shape) <= room else 0
            shape[axis] = twin or self.number(max(most, 1), room // 16)
        return self._fitting(shape, element)

    def _fitting(self, shape: list[int], element: int) -> tuple[int, ...]:
        return tuple(shape) if prod(shape) * element <= self._largest else (1,) * len(shape)

    def _factors(self, count: int, rank: int) -> tuple[int, ...]:
        shape = []
        for _ in range(rank - 1):
            tries = (self.one(_FACTORS) for _ in range(3))
            shape.append(next((factor for factor in tries if not count % factor), 1))
            count //= shape[-1]
        shape.insert(self.below(rank), count)
        return tuple(shape)

    def _noise(self, size: int) -> bytes:
        # A prime period, so that a page in the wrong place still shows.
        return _tiled(self.rng.randbytes(min(size, 4099)), size)

    def _structured(self, size: int) -> bytes:
        """A background, which may have a few words or runs laid over it."""
        way = self.below(10)
        if way > 7:
            return self._series(size)
        if way < 2 and len(self._last_content) == size:
            data = self._last_content
        elif way < 4:
            data = bytes(size)
        else:
            data = _tiled(self._word(), size) if way < 7 else self._noise(size)
        for _ in range(self.one((0, 1, 1, 1, 2, 3))):
            data = self.altered(data)
        return data

    def _series(self, size: int) -> bytes:
        """Integers at a steady step, as indices are. The first and the step are mostly round."""
        width = self.one((1, 2, 4, 4, 8, 8))
        first, step = (
            self.one((0, 1, self._near_power(1 << bits))) * self.one((1, 1, -1))
            for bits in (8 * width - 1, min(8 * width - 1, 16))
        )
        numbers = ((first + n * step) % 256**width for n in range(min(size // width + 1, 300)))
        return _tiled(b"".join([number.to_bytes(width, "little") for number in numbers]), size)

    def _word(self) -> bytes:
        if self._random() < self._hinting:
            hint = self.one(self.hints)
            least = (hint.bit_length() + 7) // 8
            widths = [width for width in (1, 2, 4, 8) if width >= least] or [least]
            width = widths[0] if self.chance(0.7) else self.one(widths)
            return hint.to_bytes(width, "little" if self.chance(0.85) else "big")
        way = self.below(6)
        if way < 2:
            return self.one((b"\0", b"\xff", b"\x80", b"\x7f", b"\1", b"\xa5", bytes(range(256))))
        if way < 3:
            return self.one(_ODD_FLOATS)
        return self.rng.randbytes(self.one((1, 1, 1, 2, 4, 4, 8, 16, 32, 64)))


_WAYS = (
    Palette._small, Palette._uniform, Palette._uniform, Palette._uniform, Palette._spread,
    Palette._near_power, Palette._round, Palette._round, Palette._related,
)  # fmt: skip


def _tiled(pattern: bytes, size: int) -> bytes:
    return (pattern * (size // len(pattern) + 1))[:size]
