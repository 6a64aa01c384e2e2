"""Addresses as reply lines."""

import sys

from handleimpl import Heap
from handleimpl.blocks import LIVE, Block, GuardedBlock
from handleimpl.memory import raw_span

from . import replies
from .mappings import Mappings
from .replies import Skipped

_MOST_CACHED = 1 << 14


class Need:
    """What a tensor asks of an address, with the replies worked out so far for such tensors."""

    __slots__ = ("alignment", "known", "size")

    def __init__(self, size: int, alignment: int) -> None:
        self.size = size
        self.alignment = alignment or 1
        # Blocks come back in later traces, so each address has one reply for each block state.
        self.known: dict[int, tuple[Block, tuple[str, str, str]]] = {}


class Addresses:
    """Says where an address lies in the heap, and what is wrong with it."""

    def __init__(self, heap: Heap, observed: bool) -> None:
        self._heap = heap
        self._observed = observed
        self._generation = heap.generation
        self._cached: list[Need] = []
        self._warned = False
        self._nothing = Need(0, 0)
        self.mappings = Mappings()

    def refresh(self) -> None:
        """Between traces, let go of blocks that the heap has given back."""
        if self._generation != self._heap.generation or len(self._cached) > _MOST_CACHED:
            self._generation = self._heap.generation
            for need in self._cached:
                need.known.clear()
            self._cached.clear()

    def reply(self, result: object, need: Need) -> str:
        address, room = (
            (result, None) if type(result) is int and result >= 0 else replies.pointer(result)
        )
        if not address:
            return "null"
        if address in need.known:
            known, by_state = need.known[address]
            return by_state[known.state]
        misaligned = " misaligned" if address % need.alignment else ""
        block = self._heap.find(address)
        if block is None and self._observed:
            self._warn_once()
            return "wild"
        if block is None and room is not None:
            self.mappings.add(address, room, result)
        elif address in self.mappings.by_base:
            self.mappings.forget(address)
        if block is None or not (block.lender or self._observed):
            short = " short" if room is not None and room < need.size else ""
            return f"@{address:x}{short}{misaligned}"
        offset = address - block.base
        flaws = " short" if offset + need.size > block.size else ""
        if block.lender:
            place = f"{block.lender}+{offset}"
        else:
            place = f"@{block.base:x}+{offset}/{block.size}"
            flaws += misaligned
        live, freed = place + flaws, f"{place} freed{flaws}"
        if isinstance(block, GuardedBlock):  # other allocators reuse their addresses
            need.known[address] = block, (live, freed, "wild")
            self._cached.append(need)
        return live if block.state == LIVE else freed

    def inspect(self, address: int) -> str:
        mapping = self.mappings.find(address)
        if mapping:
            return f"@{address:x}" + (" freed" if mapping.bytes_now() is None else "")
        return self.reply(address, self._nothing)

    def span(self, anchor: int, offset: int, size: int) -> memoryview:
        """Bytes for the caller's own access, which must be live and in the block of `anchor`."""
        block = self._heap.find(anchor)
        if block:
            base, live = block.base, block.state == LIVE
            if isinstance(block, GuardedBlock):
                whole = block.data if live else None
            else:
                whole = raw_span(base, block.size) if live else None
        elif mapping := self.mappings.find(anchor):
            base, whole = mapping.base, mapping.bytes_now()
        elif self._observed:
            raise Skipped
        else:
            return raw_span(anchor + offset, size)
        start = anchor + offset - base
        if whole is None or start < 0 or start + size > len(whole):
            raise Skipped
        return whole[start : start + size]

    def _warn_once(self) -> None:
        if not self._warned:
            self._warned = True
            print(
                "An address lies outside the heap. If the implementation takes memory from"
                " anywhere but self.heap, its adapter must not set observes_heap.",
                file=sys.stderr,
            )
