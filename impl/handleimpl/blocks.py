"""The entries of the heap's ledger, and the two collections that hold them."""

import ctypes
import mmap
from collections import defaultdict
from collections.abc import Callable
from functools import lru_cache
from math import lcm
from typing import Protocol

from .memory import Buffer, malloc, map_lazily

LIVE, FREED, SPARE = range(3)
"""The states of a block. A spare block belongs to no trace, and waits to be used again."""

SMALL, LARGE = 4096, 1 << 20
GUARD_SIZE = 64
POISON = b"\xfd"
"""What guards and freed blocks are filled with."""
GUARD = POISON * GUARD_SIZE
_FRESH = b"\xa5"

Kind = tuple[int, int, bool, str]
"""Blocks of one size, alignment, filling and lender can stand in for each other."""


@lru_cache(maxsize=1024)
def _filling(byte: bytes, size: int) -> bytes:
    return byte * size


class Block:
    """`size` bytes at `base`. By itself it stands for memory that another allocator manages."""

    __slots__ = ("base", "keeper", "lender", "size", "spares", "state")

    def __init__(self, base: int, size: int, lender: str = "") -> None:
        self.base = base
        self.size = size
        self.lender = lender  # the name of a caller's buffer; empty for the implementation's own
        self.state = LIVE
        self.keeper: Survivors | None = None
        self.spares: list[Block] | None = None  # where it waits to be used again, if it can be

    @property
    def cost(self) -> int:
        """Roughly the bytes that it takes to keep this entry."""
        return 256


class GuardedBlock(Block):
    """Memory of the heap's own, between two guards."""

    __slots__ = ("data", "fresh", "guards", "is_lazy", "poison", "reach")

    def __init__(self, source: Callable[[int], Buffer], kind: Kind, spares: list[Block]) -> None:
        size, alignment, zeroed, lender = kind
        if size < 0:
            raise ValueError(f"cannot allocate {size} bytes")
        self.is_lazy = size >= LARGE and source is malloc
        if self.is_lazy:
            source = map_lazily
        step = lcm(alignment or 1, 16)
        raw = memoryview(source(size + 2 * step + 2 * GUARD_SIZE)).cast("B")
        origin = ctypes.addressof(ctypes.c_char.from_buffer(raw))
        start = GUARD_SIZE + (step - origin - GUARD_SIZE) % (2 * step)  # an odd multiple of step
        super().__init__(origin + start, size, lender)
        self.reach = raw[start : start + size + GUARD_SIZE]
        self.data = self.reach[:size]
        self.guards = (raw[start - GUARD_SIZE : start], self.reach[size:])
        self.guards[0][:] = self.guards[1][:] = GUARD
        self.fresh = _filling(b"\0" if zeroed else _FRESH, min(size, SMALL))
        self.poison = _filling(POISON, min(size, SMALL))
        self.spares = None if self.is_lazy else spares

    @property
    def cost(self) -> int:
        return 2048 + (2 * SMALL if self.is_lazy else len(self.reach.obj))  # type: ignore[arg-type]

    def fill(self, filling: bytes, whole: bool) -> tuple[memoryview, ...]:
        """Fill a block that is not small, or only both its ends. Returns what was filled."""
        if whole:
            ctypes.memset(self.base, filling[0], self.size)
            return (self.data,)
        self.data[:SMALL] = self.data[-SMALL:] = filling
        return self.data[:SMALL], self.data[-SMALL:]

    def discard_pages(self) -> None:
        """Give the pages within the block back to the system. Their addresses stay taken."""
        start = self.base + -self.base % mmap.PAGESIZE
        length = (self.base + self.size - start) // mmap.PAGESIZE * mmap.PAGESIZE
        if length > 0:
            _madvise(ctypes.c_void_p(start), ctypes.c_size_t(length), mmap.MADV_DONTNEED)


_madvise = ctypes.CDLL(None).madvise


class Survivors:
    """Blocks that stay valid after their ledger, since a cache may point at them.

    They might as well be leaks, so those beyond `room` bytes are only counted.
    """

    def __init__(self, room: int) -> None:
        self.count = 0
        self._room = room

    def adopt(self, block: Block) -> bool:
        self.count += 1
        if block.cost > self._room:
            return False
        self._room -= block.cost
        block.keeper = self
        return True

    def remove(self, block: Block) -> None:
        self.count -= 1
        self._room += block.cost
        block.keeper = None


class Extent(Protocol):
    base: int
    size: int


class ExtentIndex[E: Extent]:
    """Finds the extents at an address, in a time that does not depend on their number.

    Each size class cuts the address space into cells that are larger than its extents.
    """

    def __init__(self) -> None:
        self._cells: defaultdict[int, dict[int, list[E]]] = defaultdict(dict)

    def add(self, extent: E) -> None:
        shift, numbers = _cells_of(extent)
        for number in numbers:
            self._cells[shift].setdefault(number, []).append(extent)

    def remove(self, extent: E) -> None:
        shift, numbers = _cells_of(extent)
        cells = self._cells[shift]
        for number in numbers:
            cells[number].remove(extent)
            if not cells[number]:
                del cells[number]

    def at(self, address: int) -> list[E]:
        """The extents that hold an address or end at it."""
        return [
            extent
            for shift, cells in self._cells.items()
            for extent in cells.get(address >> shift, ())
            if extent.base <= address <= extent.base + extent.size
        ]

    def clear(self) -> None:
        self._cells.clear()


def _cells_of(extent: Extent) -> tuple[int, set[int]]:
    shift = max(8, (extent.size.bit_length() + 3) // 4 * 4)
    return shift, {extent.base >> shift, (extent.base + extent.size) >> shift}
