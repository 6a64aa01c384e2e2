"""Adapters for the handles of `handleimpl`."""

from functools import lru_cache
from typing import Any, ClassVar

import handleimpl
from handleimpl import MemoryManager, TensorInfo
from handleimpl.handles import StorageHandle

from ..adapter import Shape
from ..families.handle import BasicHandleAdapter, HandleAdapter
from . import LibraryAdapter

_info = lru_cache(maxsize=1024)(TensorInfo)


class BasicHandles(LibraryAdapter, BasicHandleAdapter[Any]):
    handle_class: ClassVar[type[StorageHandle]]
    manager_class: ClassVar[type[MemoryManager]] = MemoryManager
    assertions: ClassVar[bool] = True

    def begin(self) -> None:
        self.manager = self.manager_class(self.memory(), self.assertions)

    def end(self) -> None:
        self.manager.destroy()

    def new(self, dtype: str, shape: Shape, kind: str) -> Any:
        return self.handle_class(_info(dtype, shape), self.manager, kind == "importable")

    def destroy(self, handle: Any) -> None:
        handle.destroy()

    def allocate(self, handle: Any) -> None:
        handle.allocate()

    def map(self, handle: Any) -> Any:
        return handle.map()

    def import_(self, handle: Any, address: int, source: str) -> Any:
        return handle.import_(address, source)


class _Handles(BasicHandles, HandleAdapter[Any]):
    def manage(self, handle: Any) -> None:
        handle.manage()

    def acquire(self) -> None:
        self.manager.acquire()

    def release(self) -> None:
        self.manager.release()

    def unmap(self, handle: Any) -> None:
        handle.unmap()

    def import_flags(self, handle: Any) -> Any:
        return handle.import_flags()

    def subtensor(self, handle: Any, shape: Shape, origin: Shape) -> Any:
        return handle.subtensor(shape, origin)

    def parent(self, handle: Any) -> Any:
        return handle.parent()

    def shape(self, handle: Any) -> Any:
        return handle.shape()

    def strides(self, handle: Any) -> Any:
        return handle.strides()


class Sample(_Handles):
    spec = "sample"
    handle_class = handleimpl.SampleHandle
    manager_class = handleimpl.SampleMemoryManager


class Ref2008(_Handles):
    spec = "ref-20.08"
    handle_class = handleimpl.Ref2008Handle

    def copy_in(self, handle: Any, data: bytes) -> None:
        handle.copy_in(data)

    def copy_out(self, handle: Any) -> Any:
        return handle.copy_out()


class RefLegacy(Ref2008):
    spec = "ref-legacy"
    dtypes = (*Ref2008.dtypes, "int64")
    handle_class = handleimpl.LegacyHandle

    def can_import(self, handle: Any, address: int, source: str) -> Any:
        return handle.can_import(address, source)

    def unimport(self, handle: Any) -> None:
        handle.unimport()


class RefOverlay(RefLegacy):
    spec = "ref-overlay"
    handle_class = handleimpl.OverlayHandle


class Ref24(RefOverlay):
    spec = "ref-24"
    handle_class = handleimpl.Ref24Handle
    manager_class = handleimpl.Ref24MemoryManager

    def decorate(self, handle: Any, dtype: str, shape: Shape) -> Any:
        return handle.decorate(_info(dtype, shape))
