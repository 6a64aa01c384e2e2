"""What a caller knows of its backend, buffers, tensors and pools."""

from collections.abc import Iterator
from functools import lru_cache
from itertools import product
from math import prod
from operator import mul
from typing import Any, NamedTuple, Protocol

from handlespec.core.values import ELEMENT_BYTES, Address

#: Whether a tensor has storage apart from an import. Implementations differ on a `MAYBE`.
NONE, MAYBE, SURE = "none", "maybe", "sure"
#: What has become of the address in its own memory that a tensor last showed.
CURRENT, UNMAPPED, FREED, DOUBTFUL = "current", "unmapped", "freed", "doubtful"
#: A tensor's bytes have been written; or written through a mapping that is still held.
WRITTEN, DIRTY = "written", "dirty"
#: The end of a lifetime that is still open.
NEVER = 1 << 60


class Writable(Protocol):
    """Records by key. One that is absent, or has been put as `None`, reads `None`."""

    def get(self, key: str, /) -> Any: ...

    def put(self, key: str, record: Any, /) -> None: ...


class Records(dict[str, Any]):
    """A world that monitors write to at once."""

    put = dict.__setitem__


class Traits(NamedTuple):
    """Of a backend, known before a trace begins from what it offers and from its profile."""

    #: It has an unmap, so each map must be paired with one.
    pairs_maps: bool = False
    nests_maps: bool = False
    #: A view and its parent may be mapped together, and the view then lies within the parent.
    nests_views: bool = False
    can_map: bool = True
    #: Imported host memory maps to a copy.
    stages_imports: bool = False
    takes_dmabuf: bool = False
    takes_only_dmabuf: bool = False
    #: A handle that has imported refuses to do so again.
    binds_once: bool = False
    #: A pool's memory is taken by acquire, so release has it to give back.
    acquire_allocates: bool = False
    #: A map takes memory, so its address says nothing of what becomes of the storage.
    map_allocates: bool = False
    #: Each kind and data type of which it makes handles, if that is known.
    makes: tuple[tuple[str, str], ...] = ()


class Buffer(NamedTuple):
    size: int
    dmabuf: bool = False
    importers: int = 0
    #: How many handles hold a mapping of it, and how many of those are at other addresses.
    holders: int = 0
    staged: int = 0


class Lifetime(NamedTuple):
    """Counted in its pool's rounds. A round begins with each manage that follows an allocate."""

    pool: str
    first: int
    last: int = NEVER

    def may_share_with(self, other: Lifetime | None) -> bool:
        if other is None or other.pool != self.pool:
            return False
        return self.last < other.first or other.last < self.first


class Pool(NamedTuple):
    used: bool = False
    populated: bool = False
    acquired: bool = False
    #: A pooled tensor has gone, and the pool may still point at it.
    bereft: bool = False
    #: Every lifetime had ended when it was acquired.
    planned: bool = False
    #: A duty was broken, so that any of its tensors may lack storage or share it.
    muddled: bool = False
    round: int = 0
    #: The last lifetime event was an end.
    closing: bool = False
    open_lifetimes: int = 0
    #: How many handles hold a mapping of its tensors.
    holders: int = 0


@lru_cache(maxsize=1 << 8)
def _dense_steps(dtype: str, shape: tuple[int, ...]) -> tuple[int, ...]:
    return tuple(ELEMENT_BYTES[dtype] * prod(shape[dim + 1 :]) for dim in range(len(shape)))


class Tensor(NamedTuple):
    dtype: str = "uint8"
    #: The slowest dimension first.
    shape: tuple[int, ...] = (0,)
    #: Empty until they have been seen.
    strides: tuple[int, ...] = ()
    kind: str = ""
    alignment: int = 0
    flags: int | None = None
    #: The key of the pool that would manage it.
    pool: str = "pool"
    lifetime: Lifetime | None = None
    allocated: bool = False
    #: For a pooled tensor, `NONE` means that it has storage just when its pool has.
    backing: str = NONE
    #: Where its storage, or the staged copy of it, was seen, for as long as it must stay there.
    at: Address | None = None
    shown: str = ""
    contents: str = ""
    #: Maps of this handle that await their unmap; and how many of it and its views have any.
    maps: int = 0
    holders: int = 0
    #: The imported buffer of which this handle holds a mapping, and whether at another address.
    holding: str = ""
    staged: bool = False
    imported: Address | None = None
    #: What may have removed the import, until a map shows whether it did.
    doubt: str = ""
    #: The law that the next map puts to the test.
    on_trial: str = ""
    parent: str = ""
    #: Of the mapped address from the parent's, and of the first element from the mapped address.
    offset: int = 0
    inset: int = 0
    #: A view or borrower whose storage may have gone.
    orphan: bool = False

    @property
    def element(self) -> int:
        return ELEMENT_BYTES[self.dtype]

    @property
    def size(self) -> int:
        return ELEMENT_BYTES[self.dtype] * prod(self.shape)

    @property
    def steps(self) -> tuple[int, ...]:
        return self.strides or _dense_steps(self.dtype, self.shape)

    @property
    def extent(self) -> int:
        """From its first byte to its last, padding included."""
        if not (self.strides and self.size):
            return self.size
        return self.element + self.distance(tuple([extent - 1 for extent in self.shape]))

    def distance(self, coords: tuple[int, ...]) -> int:
        return sum(map(mul, coords, self.steps, strict=False))

    def _runs(self) -> tuple[int, int]:
        """How many of the slowest dimensions have gaps, and the length of a run between gaps."""
        outer, run = len(self.shape), self.element
        while outer and (self.shape[outer - 1] == 1 or self.steps[outer - 1] == run):
            outer -= 1
            run *= self.shape[outer]
        return outer, run

    def rows(self) -> Iterator[tuple[int, int]]:
        """The offset and length of each run of its bytes."""
        outer, run = self._runs() if self.strides else (0, self.size)
        for coords in product(*map(range, self.shape[:outer])):
            yield self.distance(coords), run

    def covers(self, offset: int, size: int) -> bool:
        """Whether these bytes, counted from the mapped address, are its own.

        A tensor owns its padding, but the gaps between the rows of a view are its parent's.
        """
        offset -= self.inset
        if not 0 <= offset <= self.extent - size:
            return False
        if not (self.parent and self.strides):
            return True
        outer, run = self._runs()
        for extent, step in zip(self.shape[:outer], self.steps, strict=False):
            offset -= step * min(offset // step, extent - 1)
        return offset + size <= run
