"""The addresses of one trace: the caller's buffers, and the implementation's own blocks."""

from collections.abc import Callable
from dataclasses import dataclass

from handlecheck.record.events import FREED, TAKEN_DURING_A_CALL, Location
from handlespec import Address
from handlespec.core import limits

#: A trace's buffers begin at an odd multiple of this.
_ALIGNMENT = 256


@dataclass(slots=True)
class Region:
    """A buffer or block, with the real addresses that its name stands for."""

    name: str
    #: The address of `name+0`.
    origin: int
    start: int
    end: int
    freed: bool = False

    def holds(self, address: int) -> bool:
        return self.start <= address <= self.end

    def place(self, address: int) -> Address:
        return Address(self.name, address - self.origin)


class Memory:
    def __init__(self, write: Callable[[str], None]) -> None:
        """`write` is given the lines that make and drop buffers."""
        self._write = write
        #: By the number of their heap block.
        self._buffers: dict[int, Region] = {}
        self._blocks: dict[int, Region] = {}
        #: Buffers whose freeing cannot be seen, by address and size or by their file.
        self._lasting: dict[tuple[int, int] | int, Region] = {}
        self.buffer_count = self.outside_heap = 0

    def lend(self, at: Location, needed: int) -> Region:
        """What an address that the caller offers for import lies in."""
        if not at.block:
            return self._around(at.address, needed)
        if region := self._buffers.get(at.block) or self._blocks.get(at.block):
            return region
        if at.size + _ALIGNMENT > limits.MEMORY_BYTES:
            return self._around(at.address, min(needed, at.size - at.offset))
        region = self._buffer(at.address - at.offset, at.size, "from the heap")
        self._buffers[at.block] = region
        if at.state == FREED:
            self.free(at.block)
        return region

    def lend_file(self, inode: int, size: int) -> Region:
        if inode not in self._lasting:
            self._lasting[inode] = region = Region(self._buffer_name(), 0, 0, -1)
            self._write(f"buffer {region.name} size={size} space=dmabuf -> ok")
        return self._lasting[inode]

    def show(self, at: Location, earlier: Region | None) -> Region:
        """What a mapped address lies in. The handle last imported or showed `earlier`."""
        # An allocator hands a freed address out again, but only a call gives a handle storage.
        renewed = earlier and earlier.freed and at.state == TAKEN_DURING_A_CALL
        if earlier and earlier.holds(at.address) and not renewed:
            return earlier
        if buffer := self._buffers.get(at.block):
            return buffer
        if at.block not in self._blocks:
            # All memory outside the heap is one block, so that distances within it are kept.
            name, start = f"m{len(self._blocks)}", at.address - at.offset
            end = start + at.size if at.block else -1
            self._blocks[at.block] = Region(name, at.address, start, end, at.state == FREED)
        return self._blocks[at.block]

    def free(self, block: int) -> None:
        if own := self._blocks.get(block):
            own.freed = True
        elif (buffer := self._buffers.get(block)) and not buffer.freed:
            buffer.freed = True
            self._write(f"drop {buffer.name} -> ok")

    def _around(self, address: int, size: int) -> Region:
        if (address, size) not in self._lasting:
            self._lasting[address, size] = self._buffer(address, size, "or more")
            self.outside_heap += 1
        return self._lasting[address, size]

    def _buffer(self, start: int, size: int, kind: str) -> Region:
        # Bytes put in front give every address its real alignment, and leave the end where it is.
        lead = start % _ALIGNMENT
        region = Region(self._buffer_name(), start - lead, start, start + size)
        remark = f"{size} bytes {kind}, at {region.place(start)}"
        self._write(f"buffer {region.name} size={lead + size} -> ok  # {remark}")
        return region

    def _buffer_name(self) -> str:
        self.buffer_count += 1
        return f"u{self.buffer_count - 1}"
