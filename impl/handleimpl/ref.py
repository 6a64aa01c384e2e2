"""The versions of Arm NN's `RefTensorHandle`, each written as its changes to the one before."""

from .errors import NullPointerException
from .handles import MALLOC, MALLOC_FLAG, StorageHandle, TensorHandle, TensorInfo
from .memory import Buffer
from .pools import MemoryManager


class Ref2008Handle(StorageHandle):
    """`ref-20.08`: a handle either imports or has memory, as its constructor decides."""

    def manage(self) -> None:
        if not self.importable:
            self.check_can_manage()
            super().manage()

    def check_can_manage(self) -> None:
        if self.pool:
            self.manager.misuse("manage was called twice")
        if self.storage:
            self.manager.misuse("manage was called after allocate")

    def allocate(self) -> None:
        if not self.importable:
            super().allocate()

    def map(self) -> int:
        if self.storage:
            return self.storage
        if self.pool:
            return self.manager.pointer(self.pool)
        raise NullPointerException

    def copy_in(self, data: Buffer) -> None:
        """Copy exactly the tensor's bytes in, from any buffer."""
        if type(data) is not bytes:
            data = memoryview(data).tobytes()
        if len(data) != self.info.size:
            raise ValueError(f"got {len(data)} bytes, and the tensor has {self.info.size}")
        self.memory.write(self.map(), data)

    def copy_out(self) -> bytes:
        """A copy of the tensor's bytes."""
        return self.memory.span(self.map(), self.info.size).tobytes()


class LegacyHandle(Ref2008Handle):
    """`ref-21.11`: imports need only an element's alignment. `ref-legacy` adds `can_import`."""

    def is_aligned(self, address: int) -> bool:
        return address % self.info.element_size == 0

    def can_import(self, address: int, source: str = MALLOC) -> bool:
        """Whether `import_` would accept this. Nothing changes."""
        return self.imports_from(source) and self.is_aligned(address)

    def unimport(self) -> None:
        """Nothing: the C++ inherits an empty method, so the import stays."""


class OverlayHandle(LegacyHandle):
    """`ref-overlay`: every handle imports, and an import lies over whatever memory it has."""

    def __init__(self, info: TensorInfo, manager: MemoryManager, importable: bool = False) -> None:
        super().__init__(info, manager, importable)
        self.imported = 0

    def manage(self) -> None:
        self.check_can_manage()
        if not self.importable:  # in the C++, that kind has no manager
            self.pool = self.manager.manage(self.info.size)

    allocate = StorageHandle.allocate

    def map(self) -> int:
        address = self.imported or self.storage
        if address:
            return address
        if self.pool:
            return self.manager.pointer(self.pool)
        raise NullPointerException

    def import_flags(self) -> int:
        return MALLOC_FLAG

    def imports_from(self, source: str) -> bool:
        return source == MALLOC

    def import_(self, address: int, source: str = MALLOC) -> bool:
        if not self.imports_from(source):
            return False
        accepted = self.is_aligned(address)
        self.imported = address if accepted else 0
        return accepted

    def destroy(self) -> None:
        self.memory.free(self.storage)
        self._pin = None


class Ref24Handle(OverlayHandle):
    """`ref-23.08` adds views. With a `Ref24MemoryManager`, misuse throws, as in `ref-24`."""

    def decorate(self, info: TensorInfo) -> Ref24View | None:
        """A view of this handle's data under another description."""
        return Ref24View(info, self)


class Ref24View(TensorHandle):
    """`RefTensorHandleDecorator`: it maps to what its parent maps to, and does nothing else."""

    def __init__(self, info: TensorInfo, viewed: TensorHandle) -> None:
        self.info = info
        self.memory = viewed.memory
        self.viewed = viewed

    def map(self) -> int:
        return self.viewed.map()

    def import_flags(self) -> int:
        return MALLOC_FLAG

    def import_(self, address: int, source: str = MALLOC) -> bool:
        return False

    def can_import(self, address: int, source: str = MALLOC) -> bool:
        return False

    def copy_out(self) -> bytes:
        """The destination as it was: all zeros."""
        return bytes(self.info.size)

    def decorate(self, info: TensorInfo) -> None:
        return None

    def manage(self) -> None:
        pass

    def allocate(self) -> None:
        pass

    def unimport(self) -> None:
        pass

    def copy_in(self, data: Buffer) -> None:
        pass

    def destroy(self) -> None:
        pass
