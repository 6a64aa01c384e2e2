"""Python buffers that `map` has returned, such as NumPy arrays, outside the heap."""

from collections import deque

from handleimpl.blocks import ExtentIndex
from handleimpl.memory import Buffer, address_of, raw_span

_MOST_RETIRED_BYTES = 32 << 20


class Mapping:
    def __init__(self, base: int, size: int, owner: Buffer) -> None:
        self.base = base
        self.size = size
        self.owner = owner  # None once it has been let go
        self.holds = 0

    def bytes_now(self) -> memoryview | None:
        """None if the owner has been closed, resized or let go."""
        try:
            whole = memoryview(self.owner)
        except TypeError, ValueError:
            return None
        if 0 <= self.base - address_of(whole) <= whole.nbytes - self.size:
            return raw_span(self.base, self.size)
        return None


class Mappings:
    """Keeps them alive as a caller would, so that `poke` and `peek` never meet freed memory.

    Each object's latest is held, and earlier ones while there is room. What is held is the object
    that owns the bytes: a view or a weak reference would stop it from being closed or resized.
    """

    def __init__(self) -> None:
        self.latest: dict[str, Mapping] = {}
        self.by_base: dict[int, Mapping] = {}
        self._index: ExtentIndex[Mapping] = ExtentIndex()
        self._retired: deque[Mapping] = deque()
        self._retired_bytes = 0

    def add(self, name: str, address: int, size: int, buffer: Buffer) -> None:
        owner = _owner_of(buffer)
        mapping = self.by_base.get(address)
        if not (mapping and mapping.owner is owner and len(mapping.bytes_now() or b"") >= size):
            if mapping:
                self._forget(mapping)
            mapping = self.by_base[address] = Mapping(address, size, owner)
            self._index.add(mapping)
        if self.latest.get(name) is not mapping:
            mapping.holds += 1
            self.retire(name)
            self.latest[name] = mapping

    def retire(self, name: str) -> None:
        if name in self.latest:
            self._retired.append(self.latest.pop(name))
            self._retired_bytes += self._retired[-1].size
        while self._retired_bytes > _MOST_RETIRED_BYTES:
            oldest = self._retired.popleft()
            self._retired_bytes -= oldest.size
            oldest.holds -= 1
            if not oldest.holds:
                oldest.owner = None

    def note_bare_address(self, address: int) -> None:
        """An address that came as a number may lie where a buffer once was."""
        while (mapping := self.find(address)) and mapping.bytes_now() is None:
            self._forget(mapping)

    def find(self, address: int) -> Mapping | None:
        inside = [each for each in self._index.at(address) if address < each.base + each.size]
        return self.by_base.get(address) or min(
            inside, key=lambda each: each.bytes_now() is None, default=None
        )

    def clear(self) -> None:
        for collection in (self.latest, self.by_base, self._index, self._retired):
            collection.clear()
        self._retired_bytes = 0

    def _forget(self, mapping: Mapping) -> None:
        self._index.remove(self.by_base.pop(mapping.base))


def _owner_of(buffer: Buffer) -> Buffer:
    """The last contiguous buffer in a chain of memoryviews and NumPy views."""
    under: Buffer = buffer.obj if isinstance(buffer, memoryview) else getattr(buffer, "base", None)
    try:
        return _owner_of(under) if memoryview(under).c_contiguous else buffer
    except TypeError, ValueError:
        return buffer
