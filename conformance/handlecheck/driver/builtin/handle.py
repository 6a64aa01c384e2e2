"""Adapters for the handles of `handleimpl`."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any, ClassVar

import handleimpl
from handleimpl import MemoryManager, TensorInfo
from handleimpl.dtypes import ELEMENT_SIZES
from handleimpl.handles import MALLOC_FLAG, StorageHandle

from ..adapter import Shape, Unsupported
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

    def __get__(self, instance: object, owner: type[BasicHandles]) -> Any:
        if owner.new is BasicHandles.new and not hasattr(owner.handle_class, "decorate"):
            return getattr(owner.handle_class, self._name)
        return self._dispatch

    def _dispatch(self, handle: object, *arguments: object) -> Any:
        return getattr(handle, self._name)(*arguments)


class BasicHandles(LibraryAdapter, BasicHandleAdapter[Any]):
    handle_class: ClassVar[type[StorageHandle]]
    manager_class: ClassVar[type[MemoryManager]] = MemoryManager
    assertions: ClassVar[bool] = True
    _other_managers: dict[int, MemoryManager] = {}  # noqa: RUF012

    def begin(self) -> None:
        self.manager = self.manager_class(self.memory(), self.assertions)
        self._other_managers = {}

    def end(self) -> None:
        for manager in self._other_managers.values():
            manager.destroy()
        self.manager.destroy()

    def _other_manager(self, number: int) -> MemoryManager:
        if number not in self._other_managers:
            self._other_managers[number] = self.manager_class(self.manager.memory, self.assertions)
        return self._other_managers[number]

    def new(self, dtype: str, shape: Shape, kind: str, manager: int = 0) -> Any:
        chosen = self._other_manager(manager) if manager else self.manager
        return self.handle_class(_info(dtype, shape), chosen, kind == "importable")

    destroy: Any = _Forward()
    allocate: Any = _Forward()
    map: Any = _Forward()
    import_: Any = _Forward()


class _Handles(BasicHandles, HandleAdapter[Any]):
    dtypes: ClassVar[Sequence[str]] = [dtype for dtype in ELEMENT_SIZES if dtype != "int64"]
    managers = True
    dmabuf = False
    manage: Any = _Forward()
    unmap: Any = _Forward()
    import_flags: Any = _Forward()
    subtensor: Any = _Forward()
    parent: Any = _Forward()
    shape: Any = _Forward()
    strides: Any = _Forward()

    def acquire(self, manager: int = 0) -> None:
        (self._other_manager(manager) if manager else self.manager).acquire()

    def release(self, manager: int = 0) -> None:
        (self._other_manager(manager) if manager else self.manager).release()

    def device_write(self, handle: Any, data: bytes) -> None:
        """A workload runs on the host, and goes through `map`."""
        self.manager.memory.write(self.map(handle), data)
        self.unmap(handle)

    def device_read(self, handle: Any) -> bytes:
        data = self.manager.memory.span(self.map(handle), handle.info.size).tobytes()
        self.unmap(handle)
        return data

    def factory_flags(self, side: str) -> int:
        return MALLOC_FLAG

    def capability(self, name: str) -> bool:
        if name not in ("subtensors", "map-unmap"):
            raise Unsupported
        return name == "map-unmap"


class Sample(_Handles):
    spec = "sample"
    handle_class = handleimpl.SampleHandle
    manager_class = handleimpl.SampleMemoryManager


class Ref2008(_Handles):
    spec = "ref-20.08"
    handle_class = handleimpl.Ref2008Handle
    copy_in: Any = _Forward()
    copy_out: Any = _Forward()


class Ref2111(Ref2008):
    spec = "ref-21.11"
    dtypes = tuple(ELEMENT_SIZES)
    handle_class = handleimpl.LegacyHandle
    unimport: Any = _Forward()


class RefLegacy(Ref2111):
    spec = "ref-legacy"
    can_import: Any = _Forward()


class RefOverlay(RefLegacy):
    spec = "ref-overlay"
    handle_class = handleimpl.OverlayHandle


class Ref2308(RefOverlay):
    spec = "ref-23.08"
    handle_class = handleimpl.Ref24Handle

    def decorate(self, handle: Any, dtype: str, shape: Shape) -> Any:
        return handle.decorate(_info(dtype, shape))


class Ref24(Ref2308):
    spec = "ref-24"
    manager_class = handleimpl.Ref24MemoryManager
