"""Values at which code tends to go wrong, for the boundary cases of every family."""

import struct
from collections.abc import Iterator
from functools import lru_cache
from itertools import product
from math import prod
from random import Random
from typing import NamedTuple

from handlespec.core.values import BASIC_DTYPES, ELEMENT_BYTES, SHAPE, tensor_bytes


class Tensor(NamedTuple):
    """A description, which prints as the arguments of a call."""

    dtype: str
    shape: tuple[int, ...]

    @property
    def size(self) -> int:
        return tensor_bytes(self.dtype, self.shape)

    def __str__(self) -> str:
        return f"dtype={self.dtype} shape={SHAPE.write(self.shape)}"


#: Numbers of objects alive at once, and of repeats of a cycle.
CROWDS = (4, 5, 9, 17, 33)
#: The same, past the capacities and the widths of counters that are usual: 256 and 1,024.
THRONG, MARATHON = 260, 1030
#: A network's input as bytes and as floats, a video frame, and the weights of two layers.
REAL = (
    Tensor("uint8", (1, 224, 224, 3)),
    Tensor("float32", (1, 3, 299, 299)),
    Tensor("uint8", (1080, 1920, 3)),
    Tensor("float16", (512, 3, 3, 512)),
    Tensor("float32", (1000, 1280)),
)
#: No elements, and no dimensions.
DEGENERATE = (Tensor("uint8", (0,)), Tensor("float32", (2, 0, 3)), Tensor("float32", ()))
#: A row either side of where a count of bits, a signed size and an unsigned one pass 32 bits.
#: Each is tried after `fail`, and never touched.
HUGE = tuple(
    Tensor(dtype, ((1 << bits) // (4096 * ELEMENT_BYTES[dtype]) + rows, 4096))
    for bits in (29, 31, 32)
    for dtype, rows in (("float32", -1), ("float32", 0), ("float32", 1), ("uint8", 1))
)
#: Too large for a bounded cache to keep, so its memory must be given back. Never touched.
UNCACHEABLE = Tensor("float32", (24, 1024, 1024))
#: For a pool that must grow again and again, by a little and by a lot.
GROWING = tuple(Tensor("uint8", (n + n**3 // 4,)) for n in range(1, 41))
SMALL = Tensor("float32", (2, 3))
#: Sizes that divide no ring or page, so that a long run of copies straddles its end.
ODD = Tensor("uint8", (7, 13)), Tensor("float16", (7, 13))
#: Large enough that its storage can be told from an implementation's own records.
ORDINARY = Tensor("float32", (32, 16))
#: The sides of the images, and the numbers of channels and classes, of well-known networks.
NETWORK_EXTENTS = (
    7, 13, 14, 26, 28, 32, 56, 64, 96, 112, 128, 192, 224, 224, 227, 256, 299, 300, 320, 384, 416,
    480, 512, 608, 640, 720, 768, 1000, 1001, 1024, 1080, 1280, 1920, 2048,
)  # fmt: skip
_LONGEST_RUN = 132
#: In 64, 32 and 16 bits.
SIGNALLING_NANS = b"\1\0\0\0\0\0\xf0\x7f", b"\1\0\x80\x7f", b"\1\x7c"


def around_powers_of_two(largest: int) -> list[int]:
    powers = (1 << exponent for exponent in range(largest.bit_length()))
    return sorted({power + step for power in powers for step in (-1, 0, 1)} - {0})


def tensors() -> Iterator[Tensor]:
    """Each data type at element counts round powers of two. One type goes past 16 bits."""
    for dtype in ELEMENT_BYTES:
        largest = 1 << 16 if dtype == "uint8" else 64 if dtype in BASIC_DTYPES else 2
        yield from (Tensor(dtype, (count,)) for count in around_powers_of_two(largest))


def every_size() -> Iterator[list[Tensor]]:
    """Each number of bytes up to 512 and a little more, a few at a time."""
    for first in range(1, 520, 8):
        yield [Tensor("uint8", (size,)) for size in range(first, first + 8)]


def relatives() -> Iterator[tuple[Tensor, Tensor]]:
    """Pairs of which a cache, a pool or a free list might take the second for the first."""
    for shape in ((3, 5), (3, 5, 7), (2, 3, 5, 7), (1, 8, 12, 16), (2, 3, 4, 5, 6)):
        first = Tensor("float16", shape)
        yield from ((first, Tensor(dtype, shape)) for dtype in ("uint8", "float32"))
        others = [(prod(shape),), (1, *shape[1:]), (*shape[:-1], shape[-1] + 1)]
        for at in range(len(shape) - 1):
            others.append((*shape[:at], shape[at + 1], shape[at], *shape[at + 2 :]))
        yield from ((first, Tensor(first.dtype, other)) for other in others)
        yield Tensor("uint8", (*shape[:-1], 4 * shape[-1])), Tensor("float32", shape)
    for size in (33, 64, 256, 1000, 4096):
        yield Tensor("uint8", (size,)), Tensor("uint8", (size + 1,))
        yield Tensor("uint8", (size + 1,)), Tensor("int32", (size // 4,))
        yield Tensor("uint8", (size + size // 2,)), Tensor("uint8", (size + 6,))


def images() -> Iterator[Tensor]:
    """With channels last or first, square or not, in rows that vectors do not fill; and stereo."""
    for dtype, batch in product(("uint8", "float16", "float32"), (1, 2)):
        yield from (Tensor(dtype, (batch, 3, *row)) for row in ((8, 3), (35, 3), (35, 4), (35, 1)))
        yield Tensor(dtype, (batch, 3, 5, 35))
        yield from (Tensor(dtype, (batch, *sides)) for sides in ((7, 7, 3), (3, 7, 7), (19, 2)))


def patterns(size: int) -> Iterator[str]:
    """Contents, one after another, that code which compresses or skips a copy treats apart."""
    noise = bytes.fromhex(data(size))
    third = size // 3
    yield from [noise.hex()] * 9
    # A checksum, or a look at the ends, sees no change.
    yield (noise[:third] + noise[third:-third][::-1] + noise[-third:]).hex()
    for word in (b"\0", b"\xff", noise[:4], struct.pack("<f", -0.0), *SIGNALLING_NANS):
        same = (word * size)[:size]
        yield from (same.hex(), (same[:-1] + b"\x80").hex(), (same[:third] + noise[third:]).hex())
    # By turns, so that a byte which is not written differs from the one that was there.
    for both in zip(_runs(b"\0", noise), _runs(b"\x55", noise), strict=True):
        yield from both


def _runs(byte: bytes, noise: bytes) -> Iterator[str]:
    """A run of each length, as many at a time as fit."""
    runs = b""
    for length in range(1, min(len(noise) - 1, _LONGEST_RUN)):
        if len(runs) + length >= len(noise):
            yield (runs + noise[len(runs) :]).hex()
            runs = b""
        runs += byte * length + b"\1"
    yield (runs + noise[len(runs) :]).hex()


def assorted(count: int) -> list[Tensor]:
    """Of up to 108 bytes."""
    rng = Random(0)
    ranks = rng.choices((1, 2, 3), k=count)
    return [
        Tensor(rng.choice(("uint8", "float16", "float32")), tuple(rng.choices((1, 2, 3), k=n)))
        for n in ranks
    ]


def shapes(rank: int) -> list[str]:
    """Each pattern of unit and larger extents up to a rank, and a cube of each rank."""
    patterns = (p for length in range(1, rank + 1) for p in product((0, 1), repeat=length))
    uneven = (tuple(1 + big * (at + 1) for at, big in enumerate(p)) for p in patterns)
    return list(map(SHAPE.write, [*uneven, *((3,) * length for length in range(2, rank + 1))]))


def schedules(letter: str) -> Iterator[tuple[list[int], list[str]]]:
    """More tensors than a scope has: their sizes, and their lifetimes in some order."""
    rng = Random(0)
    for count in (4, 4, 5, 7) * 10:
        turns = rng.sample(2 * list(range(count)), 2 * count)
        ops = ("allocate" if n in turns[:at] else "manage" for at, n in enumerate(turns))
        calls = [f"{op} {letter}{n}" for op, n in zip(ops, turns, strict=True)]
        yield rng.choices((4, 4, 8, 16), k=count), calls


def data(size: int, salt: int = 0) -> str:
    return (_remembered_noise if size < 1 << 13 else _noise)(size, salt)


def _noise(size: int, salt: int) -> str:
    return Random(size * 8 + salt).randbytes(size).hex()


_remembered_noise = lru_cache(1 << 8)(_noise)


def spot_checks(bases: list[str], size: int) -> list[str]:
    """Writes a few bytes at the start, middle and end of each base, and then reads them all."""
    spots = [f"{base}+{offset}" for base in bases for offset in (0, size // 2, size - 8)]
    pokes = [f"poke {spot} {data(8, salt)}" for salt, spot in enumerate(spots)]
    return [*pokes, *(f"peek {spot} size=8" for spot in spots)]
