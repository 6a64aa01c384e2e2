"""Addresses as reply lines, and the bytes that the caller may touch at them."""

import sys

from handleimpl import Heap
from handleimpl.blocks import LIVE, Block, GuardedBlock
from handleimpl.memory import raw_span

from . import replies
from .mappings import Mappings
from .replies import Skipped

_MOST_CACHED = 1 << 14


class Need:
    """What a tensor asks of an address, with the replies worked out so far for such tensors.

    `element_size` binds only addresses that the implementation chose, and `alignment` all.
    """

    __slots__ = ("alignment", "element_size", "known", "size")

    def __init__(self, size: int, alignment: int, element_size: int) -> None:
        self.size = size
        self.alignment = alignment or 1
        self.element_size = element_size or 1
        # Blocks come back in later traces, so each address has one reply for each block state.
        self.known: dict[int, tuple[Block, tuple[str, str, str]]] = {}


class Addresses:
    """Says where an address lies in the heap, and what is wrong with it."""

    def __init__(self, heap: Heap, observed: bool) -> None:
        self.mappings = Mappings()
        self.lent: set[int] = set()
        """The addresses in the implementation's own memory that the caller has passed back."""
        self.has_dmabufs = False
        self._heap = heap
        self._observed = observed
        self._generation = heap.generation
        self._cached: list[Need] = []
        self._warned = False
        self._nothing = Need(0, 0, 0)

    def refresh(self) -> None:
        """Between traces, let go of blocks that the heap has given back."""
        self.lent.clear()
        if self._generation != self._heap.generation or len(self._cached) > _MOST_CACHED:
            self._generation = self._heap.generation
            for need in self._cached:
                need.known.clear()
            self._cached.clear()

    def reply(self, result: object, need: Need, name: str = "") -> str:
        """For the result of a call on the object `name`."""
        address, room = (
            (result, None) if type(result) is int and result >= 0 else replies.pointer(result)
        )
        if not address:
            return "null"
        if room is None and address in need.known:
            known, by_state = need.known[address]
            return by_state[known.state]
        splits_element = address % need.element_size
        is_misaligned = address % need.alignment or (splits_element and address not in self.lent)
        misaligned = " misaligned" if is_misaligned else ""
        short = " short" if room is not None and room < need.size else ""
        block = self._heap.find(address)
        if block is None:
            # The implementation may map the caller's descriptor for itself.
            if self._observed and not self.has_dmabufs:
                self._warn_once()
                return "wild"
            if room is not None:
                self.mappings.add(name, address, room, result)
            elif self.mappings.by_base:
                self.mappings.note_bare_address(address)
        if block is None or not (block.lender or self._observed):
            return f"@{address:x}{short}{misaligned}"
        offset = address - block.base
        flaws = " short" if offset + need.size > block.size else ""
        if block.lender:
            place = f"{block.lender}+{offset}"
        else:
            place = f"@{block.base:x}+{offset}/{block.size}"
            flaws += misaligned
        live, freed = place + flaws, f"{place} freed{flaws}"
        # Other allocators reuse their addresses, and what was lent depends on the trace.
        if room is None and isinstance(block, GuardedBlock) and not splits_element:
            need.known[address] = block, (live, freed, "wild")
            self._cached.append(need)
        return live if block.state == LIVE else freed

    def inspect(self, address: int) -> str:
        return (
            f"@{address:x}" if self.mappings.find(address) else self.reply(address, self._nothing)
        )

    def span(self, anchor: int, offset: int, size: int) -> memoryview:
        """Bytes for the caller's own access, which must be live and in the block of `anchor`."""
        whole: memoryview | None
        if block := self._heap.find(anchor):
            if block.state != LIVE:
                raise Skipped
            base = block.base
            whole = block.data if type(block) is GuardedBlock else raw_span(base, block.size)
        elif mapping := self.mappings.find(anchor):
            base, whole = mapping.base, mapping.bytes_now()
        elif self._observed and not self.has_dmabufs:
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
                "An address lies outside the heap. With observes_heap, all memory must come from"
                " self.heap, or be reported to self.heap.note_allocation.",
                file=sys.stderr,
            )
