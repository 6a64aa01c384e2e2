"""`Tensor` together with its `TensorAllocator`, as of 18.05 and of 23.11."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any

lazy import numpy
lazy from numpy.typing import NDArray

from ..dtypes import ELEMENT_SIZES, numpy_name
from ..errors import ComputeError, Segfault
from ..memory import Buffer, Memory
from .info import TensorInfo
from .regions import Region
lazy from .groups import MemoryGroup

DEFAULT_ALIGNMENT = 64


class Tensor(ABC):
    """What both versions do alike. The tensor takes a copy of `info`."""

    def __init__(self, memory: Memory, info: TensorInfo | None = None) -> None:
        self.memory = memory
        self.info = info.copy() if info else TensorInfo()
        self.group: MemoryGroup[Any] | None = None
        self.identity: Tensor | None = self  # the allocator's `_owner`, which a move takes along
        self.region: Region | None = None
        self.owns_region = False
        self.destroyed = False
        self.clear_region()

    @abstractmethod
    def clear_region(self) -> None:
        """Be left with no memory."""

    @abstractmethod
    def allocate(self) -> None:
        """Take a zero-filled block or, as a member of a group, end the lifetime."""

    @abstractmethod
    def import_memory(self, address: int) -> bool:
        """Use the caller's memory. False is the C++'s error status."""

    def require(self, condition: object, message: str) -> None:
        """`ARM_COMPUTE_ERROR_ON`, which a release build leaves out."""
        if not condition:
            raise ComputeError(message)

    def set_region(self, region: Region | None, owned: bool) -> None:
        """The region that the tensor owned dies, even if it is the new one too."""
        if self.region and self.owns_region:
            self.region.destroy()
        self.region = region
        self.owns_region = owned

    def buffer(self) -> int:
        """The start of the memory, without the description's offset."""
        return self.region.buffer() if self.region else 0

    def lock(self) -> int:
        self.require(self.region, "the tensor has no region")
        return self.buffer()

    def free(self) -> None:
        self.clear_region()
        self.info.resizable = True

    def join(self, group: MemoryGroup[Any]) -> None:
        """Become a member. The group's `manage` calls this."""
        self.require(not self.buffer(), "a tensor that has memory cannot be managed")
        self.group = group

    def move_from(self, source: Tensor) -> None:
        """Move assignment. Into a new tensor, it is move construction."""
        if source is self:
            return
        self.info = source.info.copy()
        self.group, source.group = source.group, None
        self.identity, source.identity = source.identity, None
        self.set_region(source.region, source.owns_region)
        source.owns_region = False
        source.clear_region()

    def init_subtensor(self, parent: Tensor, coords: Sequence[int], info: TensorInfo) -> None:
        """Become a view of the part of `parent` that starts at `coords`."""
        self.require(parent.info.contains(info, coords), "the view does not fit its parent")
        self.set_region(parent.region, owned=False)
        offset = parent.offset_of(coords)
        if not info.has_format:
            raise ComputeError("a view's description needs a format")
        view = info.copy()
        view.strides = parent.info.strides
        view.offset = offset
        view.size = offset + info.size
        view.alignment = 0
        self.info = view

    def offset_of(self, coords: Sequence[int]) -> int:
        self.require(not any(coords[self.info.rank :]), "a coordinate lies beyond the rank")
        return self.info.offset_of(coords)

    def element_address(self, coords: Sequence[int] = ()) -> int:
        """`ptr_to_element`, for a caller who is about to touch the bytes."""
        buffer, offset = self.buffer(), self.offset_of(coords)
        if not buffer:
            raise Segfault("the tensor has no memory")
        return buffer + offset

    def read(self, size: int, coords: Sequence[int] = ()) -> bytes:
        return self.memory.span(self.element_address(coords), size).tobytes()

    def write(self, data: bytes, coords: Sequence[int] = ()) -> None:
        self.memory.write(self.element_address(coords), data)

    def import_buffer(self, buffer: Buffer) -> bool:
        """Import a NumPy array or any writable, contiguous buffer, and keep it alive."""
        pin = self.memory.pin(buffer, self.info.size)
        accepted = self.import_memory(pin.address)
        if accepted and self.region:
            self.region.pin = pin
        return accepted

    def array(self) -> NDArray[Any]:
        """A NumPy view without a copy. It is indexed by coordinates, dimension 0 first."""
        info = self.info
        if info.dtype is None:
            raise ValueError("the tensor has no description")
        last = info.offset_of([extent - 1 for extent in info.shape]) - info.offset
        data = self.memory.span(self.element_address(), last + ELEMENT_SIZES[info.dtype])
        return numpy.ndarray(
            info.shape, numpy_name(info.dtype), data, strides=info.strides[: info.rank]
        )

    def destroy(self) -> None:
        """The destructor."""
        self.free()
        self.info.destroyed = self.destroyed = True


class Tensor1805(Tensor):
    """`acl-18.05`: a tensor always has a region, if only an empty one."""

    def clear_region(self) -> None:
        self.set_region(Region(), owned=True)

    def allocate(self) -> None:
        self.require(not self.buffer(), "the tensor has memory already")
        if self.group:
            self.group.finalize_memory(self.identity, self.region, self.info.size, 16)
        else:
            self.set_region(Region.allocate(self.memory, self.info.size, 16), owned=True)
        self.info.resizable = False

    def join(self, group: MemoryGroup[Any]) -> None:
        self.require(not self.group, "the tensor is managed already")
        super().join(group)

    def import_memory(self, address: int, release: Callable[[], None] | None = None) -> bool:
        """With `release` the import is owning: it is called once the tensor has let go."""
        region = Region(address, release)
        if not address or self.group:
            region.destroy()
            return False
        self.set_region(region, owned=release is not None)
        self.info.resizable = False
        return True


class Tensor2311(Tensor):
    """`acl-23.11`: a tensor may have no region, and may ask for an alignment."""

    def clear_region(self) -> None:
        self.set_region(None, owned=False)

    def block_alignment(self) -> int:
        return self.info.alignment or DEFAULT_ALIGNMENT

    def allocate(self) -> None:
        size, alignment = self.info.size, self.block_alignment()
        if self.group:
            self.group.finalize_memory(self.identity, self, size, alignment)
        else:
            self.set_region(Region.allocate(self.memory, size, alignment), owned=True)
        self.info.resizable = False

    def can_import(self, address: int) -> bool:
        return bool(address) and not self.group and address % (self.info.alignment or 1) == 0

    def import_memory(self, address: int) -> bool:
        if not self.can_import(address):
            return False
        self.set_region(Region(address if self.info.size else 0), owned=True)
        self.info.resizable = False
        return True
