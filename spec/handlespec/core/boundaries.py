"""Values at which code tends to go wrong, for the sweeps of every family."""

from collections.abc import Iterator
from itertools import product
from random import Random

from handlespec.core.values import SHAPE


def around_powers_of_two(largest: int) -> list[int]:
    powers = (1 << exponent for exponent in range(largest.bit_length()))
    return sorted({power + step for power in powers for step in (-1, 0, 1)} - {0})


def tensors(dtypes: tuple[str, ...]) -> list[tuple[str, int]]:
    """Data types with element counts. One type goes past 16 bits."""
    counts = {dtype: around_powers_of_two(1 << (16 if dtype == "uint8" else 6)) for dtype in dtypes}
    return [(dtype, count) for dtype in dtypes for count in counts[dtype]]


def shapes(rank: int) -> list[str]:
    """Each pattern of unit and larger extents, up to a rank."""
    patterns = (p for length in range(1, rank + 1) for p in product((0, 1), repeat=length))
    return [SHAPE.write(tuple(1 + big * (at + 1) for at, big in enumerate(p))) for p in patterns]


def schedules(letter: str) -> Iterator[tuple[list[int], list[str]]]:
    """More tensors than a scope has: their sizes, and their lifetimes in some order."""
    rng = Random(0)
    for count in (4, 4, 5, 7) * 10:
        turns = rng.sample(2 * list(range(count)), 2 * count)
        ops = ("allocate" if n in turns[:at] else "manage" for at, n in enumerate(turns))
        calls = [f"{op} {letter}{n}" for op, n in zip(ops, turns, strict=True)]
        yield rng.choices((4, 4, 8, 16), k=count), calls


def data(size: int, salt: int = 0) -> str:
    return Random(size * 8 + salt).randbytes(size).hex()


#: Numbers of objects alive at once, and of repeats of a cycle.
CROWDS = (4, 5, 9, 17, 33)
