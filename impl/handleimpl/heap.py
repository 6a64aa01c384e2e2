"""A heap that keeps a ledger, and on which nothing works by luck."""

import ctypes
from bisect import bisect_right, insort
from collections import defaultdict
from collections.abc import Callable
from math import lcm
from weakref import WeakSet

from .errors import Segfault
from .memory import Buffer, Memory, Pin, address_of, malloc

LIVE, FREED, SPARE = range(3)
"""The states of a block. A spare block belongs to no trace, and waits to be used again."""

_FRESH_BYTE = 0xA5
_GUARD_SIZE = 64
_GUARD = b"\xfd" * _GUARD_SIZE
_BOTH_GUARDS = _GUARD * 2
_BUFFER_ALIGNMENT = 256
_SMALL_BLOCK = 4096
_RECENT_GUARDS = 128
_MOST_KEPT_BLOCKS = 4096
_MOST_KEPT_BYTES = 8 << 20

_Kind = tuple[int, int, bool, str]
"""Blocks of one size, alignment, filling and lender can stand in for each other."""


class Block:
    """An entry in the ledger: `size` bytes at `base`, between two guards."""

    __slots__ = ("base", "data", "fresh", "guards", "lender", "reach", "size", "spares", "state")

    def __init__(self, source: Callable[[int], Buffer], kind: _Kind, spares: list["Block"]) -> None:
        size, alignment, zeroed, lender = kind
        if size < 0:
            raise ValueError(f"cannot allocate {size} bytes")
        step = lcm(alignment or 1, 16)
        raw = memoryview(source(size + 2 * step + 2 * _GUARD_SIZE)).cast("B")
        origin = address_of(raw)
        start = _GUARD_SIZE + (step - origin - _GUARD_SIZE) % (2 * step)  # an odd multiple of step
        self.base = origin + start
        self.size = size
        self.lender = lender  # the name of a caller's buffer; empty for the implementation's own
        self.state = SPARE
        self.reach = raw[start : start + size + _GUARD_SIZE]
        self.data = self.reach[:size]
        self.guards = (raw[start - _GUARD_SIZE : start], self.reach[size:])
        self.guards[0][:] = self.guards[1][:] = _GUARD
        self.fresh = bytes([0 if zeroed else _FRESH_BYTE]) * (size if size <= _SMALL_BLOCK else 1)
        self.spares = spares


class Heap(Memory):
    """Real memory with a ledger. No address is handed out twice until `reset`.

    Mistakes are noted in `faults` as `double-free`, `foreign-free` or `overrun`, and do no harm.
    `source` makes a writable buffer of a given size: `bytearray` will do, or an `mmap`.
    """

    def __init__(self, source: Callable[[int], Buffer] = malloc) -> None:
        self.blocks: list[Block] = []
        self.faults: list[str] = []
        self.generation = 0  # counts the times that all memory went back to the source
        self._source = source
        self._guards: list[memoryview] = []
        self._spares: defaultdict[_Kind, list[Block]] = defaultdict(list)
        self._by_base: dict[int, Block] = {}
        self._bases: list[int] = []
        self._kept_bytes = 0
        self._pins: WeakSet[Pin] = WeakSet()

    def __enter__(self) -> "Heap":
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def allocate(self, size: int, alignment: int = 16, zeroed: bool = False) -> int:
        """A block filled with `a5` or zeros, aligned as asked and no better."""
        return self._take((size, alignment, zeroed, ""))

    def lend(self, size: int, name: str = "caller") -> int:
        """A zero-filled buffer that is the caller's: `drop` ends it, and `free` is a fault."""
        return self._take((size, _BUFFER_ALIGNMENT, True, name))

    def drop(self, address: int) -> None:
        """End a buffer that `lend` made."""
        self._retire(self._by_base[address])

    def free(self, address: int) -> None:
        if not address:
            return
        block = self._by_base.get(address)
        if block is None or block.lender or block.state == SPARE:
            self.faults.append("foreign-free")
        else:
            self._retire(block)

    def find(self, address: int) -> Block | None:
        """The live or freed block that holds an address, or ends at it."""
        block = self._by_base.get(address)
        if block is None:
            index = bisect_right(self._bases, address)
            if not index:
                return None
            block = self._by_base[self._bases[index - 1]]
            if address > block.base + block.size:
                return None
        return None if block.state == SPARE else block

    def span(self, address: int, size: int) -> memoryview:
        """The bytes at an address. As in C, they may be freed or run a little past the end."""
        block = self.find(address)
        if block is not None:
            start = address - block.base
            if start + size <= block.size + _GUARD_SIZE:
                return block.reach[start : start + size]
        for pin in self._pins:
            start = address - pin.address
            if start >= 0 and start + size <= len(pin.data):
                return pin.data[start : start + size]
        raise Segfault(f"there are no {size} bytes at {address:#x}")

    def write(self, address: int, data: bytes | memoryview) -> None:
        block = self.find(address)
        if block is None:
            super().write(address, data)
            return
        start = address - block.base
        end = start + len(data)
        if end > block.size:
            self.faults.append("overrun")
        else:
            block.data[start:end] = data

    def pin(self, buffer: Buffer, size: int) -> Pin:
        pin = super().pin(buffer, size)
        self._pins.add(pin)
        return pin

    def leaks(self) -> list[Block]:
        """The blocks that are still held, without the caller's buffers."""
        return [block for block in self.blocks if block.state == LIVE and not block.lender]

    def check_guards(self, recent_only: bool = False) -> None:
        """Note an overrun if a write through a raw pointer has hit a guard.

        `recent_only` stops at the newest 64 blocks, so that frequent checks stay linear.
        """
        guards = self._guards
        if recent_only and len(guards) > _RECENT_GUARDS:
            guards = guards[-_RECENT_GUARDS:]
        if b"".join(guards) != _GUARD * len(guards):
            self.faults.append("overrun")

    def reset(self) -> None:
        """Start a new ledger. A few megabytes are kept for reuse, and the rest goes back."""
        self.check_guards()
        too_much = len(self._bases) > _MOST_KEPT_BLOCKS or self._kept_bytes > _MOST_KEPT_BYTES
        if too_much or "overrun" in self.faults:
            self.close()
            return
        for block in self.blocks:
            block.state = SPARE
            block.spares.append(block)
        self._clear_ledger()

    def close(self) -> None:
        """Give all memory back. A block that an array still shows goes when that array does."""
        for spares in self._spares.values():
            spares.clear()  # blocks point back at these lists, and must not wait for the collector
        self._spares.clear()
        self._by_base.clear()
        self._bases.clear()
        self._kept_bytes = 0
        self.generation += 1
        self._clear_ledger()

    def _clear_ledger(self) -> None:
        self.blocks.clear()
        self.faults.clear()
        self._guards.clear()

    def _take(self, kind: _Kind) -> int:
        spares = self._spares[kind]
        if spares:
            block = spares.pop()
        else:
            block = Block(self._source, kind, spares)
            self._by_base[block.base] = block
            insort(self._bases, block.base)
            self._kept_bytes += block.size + 2 * kind[1]
        if block.size <= _SMALL_BLOCK:
            block.data[:] = block.fresh
        else:
            ctypes.memset(block.base, block.fresh[0], block.size)
        block.state = LIVE
        self.blocks.append(block)
        self._guards += block.guards
        return block.base

    def _retire(self, block: Block) -> None:
        if block.state == FREED:
            self.faults.append("double-free")
        elif b"".join(block.guards) != _BOTH_GUARDS:
            self.faults.append("overrun")
        block.state = FREED
