"""Python buffers that `map` has returned, such as NumPy arrays, outside the heap."""

from collections import deque
from collections.abc import Callable
from typing import Any
from weakref import ref

from handleimpl.blocks import ExtentIndex
from handleimpl.memory import Buffer, address_of, raw_span

_MOST_HELD_BYTES = 32 << 20


class Mapping:
    def __init__(self, base: int, size: int, owner: Callable[[], Any]) -> None:
        self.base = base
        self.size = size
        self.owner = owner

    def bytes_now(self) -> memoryview | None:
        """None if the owner has been closed, resized or collected."""
        try:
            whole = memoryview(self.owner())
        except (TypeError, ValueError):
            return None
        if 0 <= self.base - address_of(whole) <= whole.nbytes - self.size:
            return raw_span(self.base, self.size)
        return None


class Mappings:
    """Keeps them alive as a caller would, so that `poke` and `peek` never meet freed memory.

    What is held is the object that owns the bytes. A view would stop an `mmap` from closing.
    """

    def __init__(self) -> None:
        self.by_base: dict[int, Mapping] = {}
        self._index: ExtentIndex[Mapping] = ExtentIndex()
        self._held: deque[tuple[Any, int]] = deque()
        self._held_bytes = 0

    def add(self, address: int, size: int, buffer: Buffer) -> None:
        owner = _owner_of(buffer)
        earlier = self.by_base.get(address)
        if earlier:
            if earlier.owner() is owner and earlier.size >= size:
                return
            self.forget(address)
        try:
            mapping = Mapping(address, size, ref(owner))
        except TypeError:  # a bytearray takes no weak reference
            mapping = Mapping(address, size, lambda: owner)
        self.by_base[address] = mapping
        self._index.add(mapping)
        self._held.append((owner, size))
        self._held_bytes += size
        while self._held_bytes > _MOST_HELD_BYTES and len(self._held) > 1:
            self._held_bytes -= self._held.popleft()[1]

    def forget(self, address: int) -> None:
        self._index.remove(self.by_base.pop(address))

    def find(self, address: int) -> Mapping | None:
        found = self.by_base.get(address)
        inside = (each for each in self._index.at(address) if address < each.base + each.size)
        return found or next(inside, None)

    def clear(self) -> None:
        self.by_base.clear()
        self._index.clear()
        self._held.clear()
        self._held_bytes = 0


def _owner_of(buffer: Buffer) -> Buffer:
    """The last contiguous buffer in a chain of memoryviews and NumPy views."""
    under = buffer.obj if isinstance(buffer, memoryview) else getattr(buffer, "base", None)
    try:
        return _owner_of(under) if memoryview(under).c_contiguous else buffer  # type: ignore[arg-type]
    except (TypeError, ValueError):
        return buffer
