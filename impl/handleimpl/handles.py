"""What Arm NN's CPU tensor handles share, and the sample backend's handle."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from math import prod
from typing import Any

lazy import numpy
lazy from numpy.typing import NDArray

from .dtypes import ELEMENT_SIZES, dense_size, numpy_name
from .errors import InvalidArgumentException, Segfault
from .memory import Buffer, Memory, Pin
from .pools import MemoryManager, Pool

MALLOC = "malloc"
"""The one memory source that these handles import from."""
MALLOC_FLAG = 1


class TensorInfo:
    """A tensor's data type and shape. The last dimension is the fastest, as in NumPy."""

    def __init__(self, dtype: str, shape: Sequence[int]) -> None:
        self.size = dense_size(dtype, shape)
        self.dtype = dtype
        self.shape = tuple(shape)
        self.element_size = ELEMENT_SIZES[dtype]


class TensorHandle(ABC):
    """Arm NN's `ITensorHandle`."""

    info: TensorInfo
    memory: Memory
    _pin: Pin | None = None

    @abstractmethod
    def manage(self) -> None:
        """Begin a pooled lifetime."""

    @abstractmethod
    def allocate(self) -> None:
        """End the pooled lifetime or, with no pool, take storage of the handle's own."""

    @abstractmethod
    def map(self) -> int:
        """The address of the data."""

    @abstractmethod
    def import_flags(self) -> int:
        """The sources on offer, as bits."""

    @abstractmethod
    def import_(self, address: int, source: str = MALLOC) -> bool:
        """Use the caller's memory, whose size and lifetime are the caller's business."""

    @abstractmethod
    def destroy(self) -> None:
        """The destructor."""

    def unmap(self) -> None:  # noqa: B027
        """Nothing to do: CPU memory is always mapped."""

    def shape(self) -> tuple[int, ...]:
        return self.info.shape

    def strides(self) -> tuple[int, ...]:
        """Row-major, in bytes."""
        shape = self.info.shape
        return tuple(self.info.element_size * prod(shape[n + 1 :]) for n in range(len(shape)))

    def parent(self) -> TensorHandle | None:
        """None, since these backends have no sub-tensors."""
        return None

    def subtensor(self, shape: Sequence[int], origin: Sequence[int]) -> TensorHandle | None:
        """None, which is how a factory says that it makes no sub-tensors."""
        return None

    def import_buffer(self, buffer: Buffer) -> bool:
        """Import a NumPy array or any writable, contiguous buffer, and keep it alive."""
        pin = self.memory.pin(buffer, self.info.size)
        accepted = self.import_(pin.address)
        if accepted:
            self._pin = pin
        return accepted

    def array(self) -> NDArray[Any]:
        """A NumPy view, without a copy, of the bytes that `map` shows now."""
        data = self.memory.span(self.map(), self.info.size)
        return numpy.frombuffer(data, numpy_name(self.info.dtype)).reshape(self.info.shape)


class StorageHandle(TensorHandle):
    """The design of 2020: one pointer serves for own storage and for an import."""

    def __init__(self, info: TensorInfo, manager: MemoryManager, importable: bool = False) -> None:
        self.info = info
        self.manager = manager
        self.memory = manager.memory
        self.importable = importable
        self.pool: Pool | None = None
        self.storage = 0
        self.storage_is_imported = False

    def manage(self) -> None:
        self.pool = self.manager.manage(self.info.size)

    def allocate(self) -> None:
        if self.storage:
            raise InvalidArgumentException("the handle has memory already")
        if self.pool:
            self.manager.allocate(self.pool)
        else:
            self.storage = self.take_storage()

    def take_storage(self) -> int:
        """A block for this tensor alone."""
        return self.memory.allocate(self.info.size)

    def import_flags(self) -> int:
        return MALLOC_FLAG if self.importable else 0

    def imports_from(self, source: str) -> bool:
        return self.importable and source == MALLOC

    def is_aligned(self, address: int) -> bool:
        """Whether an address is aligned well enough to import."""
        return address % 8 == 0

    def import_(self, address: int, source: str = MALLOC) -> bool:
        if not self.imports_from(source):
            return False
        if not self.is_aligned(address):
            if self.storage_is_imported:
                self.storage_is_imported = False
                self.storage = 0
            return False
        if self.storage and not self.storage_is_imported:
            return False
        self.storage = address
        self.storage_is_imported = True
        return True

    def destroy(self) -> None:
        if not self.pool and not self.storage_is_imported:
            self.memory.free(self.storage)
        self._pin = None


class SampleHandle(StorageHandle):
    """`sample`: the sample backend's handle. It goes with a `SampleMemoryManager`."""

    def map(self) -> int:
        if self.storage:
            return self.storage
        if not self.pool:
            raise Segfault("the handle has neither storage nor a pool")
        return self.manager.pointer(self.pool)
