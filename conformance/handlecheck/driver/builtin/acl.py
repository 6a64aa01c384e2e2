"""Adapters for `handleimpl.acl`."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any, ClassVar

from handleimpl import acl
from handleimpl.acl import AuxTensorHandler, Tensor, TensorInfo, TensorPack
from handleimpl.acl.groups import MemoryGroup

from ..adapter import Shape, Unsupported
from ..families.allocator import AllocatorAdapter, BasicTensorAdapter
from ..families.auxiliary import AuxAdapter
from . import LibraryAdapter

_info = lru_cache(maxsize=1024)(TensorInfo)  # safe to share: tensors copy their description


class _Tensors(LibraryAdapter, BasicTensorAdapter[Tensor]):
    scalars = False  # Compute Library has no rank 0
    tensor_class: ClassVar[type[Tensor]] = acl.Tensor2311

    def begin(self) -> None:
        self.source = self.memory()

    def destroy(self, tensor: Tensor) -> None:
        tensor.destroy()

    def allocate(self, tensor: Tensor) -> None:
        tensor.allocate()

    def free(self, tensor: Tensor) -> None:
        tensor.free()

    def import_(self, tensor: Tensor, address: int) -> bool:
        return tensor.import_memory(address)

    def map(self, tensor: Tensor) -> int:
        return tensor.buffer()

    def resizable(self, tensor: Tensor) -> bool:
        return tensor.info.resizable


class Acl2311(_Tensors, AllocatorAdapter[Tensor]):
    spec = "acl-23.11"
    group_class: ClassVar[type[MemoryGroup[Any]]] = acl.MemoryGroup2311

    def begin(self) -> None:
        super().begin()
        self.group = self.group_class(self.source)

    def end(self) -> None:
        self.group.destroy()

    def new(self, dtype: str | None, shape: Shape, alignment: int) -> Tensor:
        return self.tensor_class(self.source, _info(dtype, shape, alignment))

    def info(self, tensor: Tensor) -> TensorInfo:
        return tensor.info

    def move(self, target: Tensor, source: Tensor) -> None:
        target.move_from(source)

    def move_new(self, source: Tensor) -> Tensor:
        target = self.tensor_class(self.source)
        target.move_from(source)
        return target

    def subtensor(
        self,
        view: Tensor,
        parent: Tensor,
        coords: Shape,
        dtype: str,
        shape: Shape,
        has_format: bool,
    ) -> None:
        view.init_subtensor(parent, coords, _info(dtype, shape, 0, has_format))

    def manage(self, tensor: Tensor) -> None:
        self.group.manage(tensor)

    def populate(self) -> None:
        self.group.populate()

    def acquire(self) -> None:
        self.group.acquire()

    def release(self) -> None:
        self.group.release()

    def lock(self, tensor: Tensor) -> int:
        return tensor.lock()

    def read(self, tensor: Tensor, coords: Shape, size: int) -> bytes:
        return tensor.read(size, coords)

    def write(self, tensor: Tensor, coords: Shape, data: bytes) -> None:
        tensor.write(data, coords)


class Acl2411(Acl2311):
    spec = "acl-24.11"
    group_class = acl.MemoryGroup2411


class Acl1805(Acl2311):
    spec = "acl-18.05"
    tensor_class = acl.Tensor1805
    group_class = acl.MemoryGroup1805

    def new(self, dtype: str | None, shape: Shape, alignment: int) -> Tensor:
        if alignment:
            raise Unsupported
        return super().new(dtype, shape, alignment)

    def import_owning(self, tensor: Any, address: int, release: Callable[[], None]) -> Any:
        return tensor.import_memory(address, release)


class AclAux(_Tensors, AuxAdapter[Tensor, AuxTensorHandler, TensorInfo]):
    spec = "acl-aux"
    handler_class: ClassVar[type[AuxTensorHandler]] = AuxTensorHandler
    pack_class: ClassVar[type[TensorPack]] = TensorPack

    def begin(self) -> None:
        super().begin()
        self.pack = self.pack_class()

    def new(self, dtype: str, shape: Shape) -> Tensor:
        return self.tensor_class(self.source, _info(dtype, shape))

    def describe(self, dtype: str, shape: Shape) -> TensorInfo:
        return _info(dtype, shape).copy()

    def description_of(self, tensor: Tensor) -> TensorInfo:
        return tensor.info

    def tensor_of(self, handler: AuxTensorHandler) -> Tensor:
        return handler.tensor

    def destroy_handler(self, handler: AuxTensorHandler) -> None:
        handler.destroy()

    def handler(
        self,
        slot: int,
        info: TensorInfo,
        pack_inject: bool,
        bypass_alloc: bool,
        bypass_import: bool,
    ) -> AuxTensorHandler:
        return self.handler_class.for_slot(
            self.source,
            slot,
            info,
            self.pack,
            pack_inject=pack_inject,
            bypass_alloc=bypass_alloc,
            bypass_import=bypass_import,
        )

    def wrap(self, info: TensorInfo, tensor: Tensor, bypass_import: bool) -> AuxTensorHandler:
        return self.handler_class.wrap(self.source, info, tensor, bypass_import=bypass_import)

    def add(self, slot: int, tensor: Tensor, const: bool) -> None:
        self.pack.add(slot, tensor, const)

    def remove(self, slot: int) -> None:
        self.pack.remove(slot)

    def get(self, slot: int, const: bool) -> Tensor | None:
        return self.pack.get(slot, const)
