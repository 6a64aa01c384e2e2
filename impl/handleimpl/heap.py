"""A heap that keeps a ledger, and on which nothing works by luck."""

from collections import defaultdict
from collections.abc import Callable
from typing import Any
from weakref import WeakSet

from .blocks import (
    FREED,
    GUARD,
    GUARD_SIZE,
    LIVE,
    POISON,
    SMALL,
    SPARE,
    Block,
    ExtentIndex,
    GuardedBlock,
    Kind,
    Survivors,
)
from .errors import Segfault
from .memory import Buffer, Memory, Pin, malloc, raw_span

__all__ = ["FREED", "LIVE", "SPARE", "Block", "Heap"]

_BOTH_GUARDS = GUARD * 2
_BUFFER_ALIGNMENT = 256
_RECENT_GUARDS = 128
_MOST_KEPT_BYTES = 8 << 20
_MOST_POISONED_BYTES = 16 << 20


class Heap(Memory):
    """Real memory with a ledger. No address is handed out twice until `reset`.

    Mistakes do no harm, and are noted in `faults`: `double-free`, `foreign-free`, `overrun` and
    `use-after-free`. `source` makes a writable buffer of a given size, as `bytearray` does.
    """

    def __init__(self, source: Callable[[int], Buffer] = malloc) -> None:
        self.blocks: list[Block] = []
        self.faults: list[str] = []
        self.generation = 0  # counts the times that memory went back to the source
        self.before_allocation: Callable[[int], None] | None = None
        """Is told the size of each block to come, and may raise `MemoryError`."""
        self._source = source
        self._guards: list[memoryview] = []
        self._poisoned: list[memoryview] = []
        self._poisoned_bytes = 0
        self._spares: defaultdict[Kind, list[Any]] = defaultdict(list)
        self._own: dict[int, GuardedBlock] = {}
        self._noted: dict[int, Block] = {}
        self._index: ExtentIndex[Block] = ExtentIndex()
        self._new_bytes = 0  # taken from the source since the spares last went back
        self._pins: WeakSet[Pin] = WeakSet()

    def __enter__(self) -> Heap:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def allocate(self, size: int, alignment: int = 16, zeroed: bool = False) -> int:
        """A block filled with `a5` or zeros, aligned as asked and no better."""
        if self.before_allocation:
            self.before_allocation(size)
        return self._take((size, alignment, zeroed, ""))

    def free(self, address: int) -> None:
        if not address:
            return
        block = self._own.get(address)
        if block is None or block.lender or block.state == SPARE:
            self.faults.append("foreign-free")
        else:
            self._retire(block)

    def lend(self, size: int, name: str = "caller") -> int:
        """A zero-filled buffer that is the caller's: `drop` ends it, and `free` is a fault."""
        return self._take((size, _BUFFER_ALIGNMENT, True, name))

    def drop(self, address: int) -> None:
        """End a buffer that `lend` made."""
        noted = self._noted.get(address)
        if noted and noted.lender:
            noted.state = FREED
        else:
            self._retire(self._own[address])

    def note_allocation(self, address: int, size: int, lender: str = "") -> None:
        """Enter a block that another allocator has made. With `lender`, it is as from `lend`."""
        earlier = self._noted.get(address)
        if earlier:
            self._index.remove(earlier)
        block = self._noted[address] = Block(address, size, lender)
        self._index.add(block)
        self.blocks.append(block)

    def note_release(self, address: int) -> bool:
        """Say that such a block is about to be freed. If that is a fault, do not free it."""
        block = self._noted.get(address)
        if block and block.lender:
            block = None
        if block and block.state == LIVE:
            self._mark_freed(block)
            return True
        if address:
            self.faults.append("double-free" if block else "foreign-free")
        return False

    def find(self, address: int) -> Block | None:
        """The live or freed block that holds an address, or ends at it."""
        own = self._own.get(address)
        if own and not self._noted:
            return None if own.state == SPARE else own
        # Another allocator's blocks may touch, lie in an arena, or reuse freed addresses.
        return min(
            (block for block in self._index.at(address) if block.state != SPARE),
            key=lambda block: (address >= block.base + (block.size or 1), block.state, block.size),
            default=None,
        )

    def span(self, address: int, size: int) -> memoryview:
        """The bytes at an address. As in C, they may be freed or run a little past the end."""
        block = self.find(address)
        if block is not None:
            start = address - block.base
            if isinstance(block, GuardedBlock):
                if start + size <= block.size + GUARD_SIZE:
                    return block.reach[start : start + size]
            elif block.state == LIVE and start + size <= block.size:
                return raw_span(address, size)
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
        elif block.state == FREED and end > start:
            self.faults.append("use-after-free")
        elif isinstance(block, GuardedBlock):
            block.data[start:end] = data
        else:
            raw_span(address, len(data))[:] = data

    def pin(self, buffer: Buffer, size: int) -> Pin:
        pin = super().pin(buffer, size)
        self._pins.add(pin)
        return pin

    def leaks(self) -> list[Block]:
        """The blocks that are still held, without the caller's buffers."""
        return [block for block in self.blocks if block.state == LIVE and not block.lender]

    def check_guards(self, recent_only: bool = False) -> None:
        """Note a write through a raw pointer to a guard or a freed block.

        `recent_only` looks at the guards of the newest 64 blocks, so that frequent checks stay
        linear.
        """
        guards = self._guards
        if recent_only and len(guards) > _RECENT_GUARDS:
            guards = guards[-_RECENT_GUARDS:]
        if b"".join(guards) != GUARD * len(guards):
            self.faults.append("overrun")
        if self._poisoned and not recent_only:
            freed = b"".join(self._poisoned)
            if freed != POISON * len(freed):
                self.faults.append("use-after-free")

    def reset(self, survivors: Survivors | None = None, guards_checked: bool = False) -> None:
        """Start a new ledger. A few megabytes are kept for reuse, and the rest goes back.

        Blocks that are still held end too, unless `survivors` takes them.
        """
        if not guards_checked and b"".join(self._guards) != GUARD * len(self._guards):
            for guard in self._guards:
                guard[:] = GUARD
        for block in self.blocks:
            if block.state == LIVE and not block.lender and survivors and survivors.adopt(block):
                continue
            block.state = SPARE
            if block.spares is None:
                self._forget(block)
            else:
                block.spares.append(block)
        if self._new_bytes > _MOST_KEPT_BYTES:
            self._forget_spares()
        self._clear_ledger()

    def close(self) -> None:
        """Give all memory back. A block that an array still shows goes when that array does."""
        self._forget_spares()
        self._own.clear()
        self._noted.clear()
        self._index.clear()
        self.generation += 1
        self._clear_ledger()

    def _clear_ledger(self) -> None:
        self.blocks.clear()
        self.faults.clear()
        self._guards.clear()
        self._poisoned.clear()
        self._poisoned_bytes = 0

    def _forget_spares(self) -> None:
        for spares in self._spares.values():
            while spares:  # blocks point back at these lists, and must not wait for the collector
                self._forget(spares.pop())
        self._new_bytes = 0

    def _forget(self, block: Block) -> None:
        if isinstance(block, GuardedBlock):
            del self._own[block.base]
            self.generation += 1
        elif self._noted.get(block.base) is block:
            del self._noted[block.base]
        else:
            return  # a later block has taken its address
        self._index.remove(block)

    def _take(self, kind: Kind) -> int:
        block: GuardedBlock
        spares = self._spares[kind]
        if spares:
            block = spares.pop()
            block.state = LIVE
        else:
            block = GuardedBlock(self._source, kind, spares)
            self._own[block.base] = block
            self._index.add(block)
            self._new_bytes += block.cost
        if block.size <= SMALL:
            block.data[:] = block.fresh
        else:
            block.fill(block.fresh, whole=not block.is_lazy)
        self.blocks.append(block)
        self._guards += block.guards
        return block.base

    def _retire(self, block: GuardedBlock) -> None:
        if block.state == FREED:
            self.faults.append("double-free")
            return
        if b"".join(block.guards) != _BOTH_GUARDS:
            self.faults.append("overrun")
        if block.keeper:
            self._guards += block.guards
            self._mark_freed(block)
        block.state = FREED
        if block.size <= SMALL:
            block.data[:] = block.poison
            self._poisoned.append(block.data)
            return
        # A freed block keeps its addresses, but a long trace cannot afford all their pages.
        whole = not block.is_lazy and self._poisoned_bytes + block.size <= _MOST_POISONED_BYTES
        if whole:
            self._poisoned_bytes += block.size
        else:
            block.discard_pages()
        self._poisoned += block.fill(block.poison, whole)

    def _mark_freed(self, block: Block) -> None:
        block.state = FREED
        if block.keeper:
            block.keeper.remove(block)
            self.blocks.append(block)
