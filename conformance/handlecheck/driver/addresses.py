"""Addresses as reply lines."""

import sys

from handleimpl.heap import LIVE, Block, Heap

from . import replies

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
        need.known[address] = block, (live, freed, "wild")
        self._cached.append(need)
        return live if block.state == LIVE else freed

    def _warn_once(self) -> None:
        if not self._warned:
            self._warned = True
            print(
                "An address lies outside the heap. If the implementation takes memory from"
                " anywhere but self.heap, its adapter must not set observes_heap.",
                file=sys.stderr,
            )
