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


class _Forward:
    """An adapter method that calls the handle's method of the same name.

    Where all handles are of one class, it *is* that class's function: a frame in between would
    cost as much as the call, and far more when an exception has to leave it.
    """

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __get__(self, instance: object, owner: type["BasicHandles"]) -> Any:
        if owner.new is BasicHandles.new and not hasattr(owner.handle_class, "decorate"):
            return getattr(owner.handle_class, self._name)
        return self._dispatch

    def _dispatch(self, handle: object, *arguments: object) -> Any:
        return getattr(handle, self._name)(*arguments)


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

    destroy: Any = _Forward()
    allocate: Any = _Forward()
    map: Any = _Forward()
    import_: Any = _Forward()


class _Handles(BasicHandles, HandleAdapter[Any]):
    manage: Any = _Forward()
    unmap: Any = _Forward()
    import_flags: Any = _Forward()
    subtensor: Any = _Forward()
    parent: Any = _Forward()
    shape: Any = _Forward()
    strides: Any = _Forward()

    def acquire(self) -> None:
        self.manager.acquire()

    def release(self) -> None:
        self.manager.release()


class Sample(_Handles):
    spec = "sample"
    handle_class = handleimpl.SampleHandle
    manager_class = handleimpl.SampleMemoryManager


class Ref2008(_Handles):
    spec = "ref-20.08"
    handle_class = handleimpl.Ref2008Handle
    copy_in: Any = _Forward()
    copy_out: Any = _Forward()


class RefLegacy(Ref2008):
    spec = "ref-legacy"
    dtypes = (*Ref2008.dtypes, "int64")
    handle_class = handleimpl.LegacyHandle
    can_import: Any = _Forward()
    unimport: Any = _Forward()


class RefOverlay(RefLegacy):
    spec = "ref-overlay"
    handle_class = handleimpl.OverlayHandle


class Ref24(RefOverlay):
    spec = "ref-24"
    handle_class = handleimpl.Ref24Handle
    manager_class = handleimpl.Ref24MemoryManager

    def decorate(self, handle: Any, dtype: str, shape: Shape) -> Any:
        return handle.decorate(_info(dtype, shape))
