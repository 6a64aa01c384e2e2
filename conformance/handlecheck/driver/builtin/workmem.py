"""Adapters for `handleimpl.workmem`."""

from collections.abc import Sequence
from typing import Any, ClassVar

from handleimpl import LegacyHandle, OverlayHandle, TensorHandle
from handleimpl.workmem import Layer, Layout, Slot, WorkingMemHandle

from ..adapter import Shape, Unsupported
from ..families.workmem import WorkmemAdapter
from .handle import BasicHandles


class _Watched:
    """Stands for a handle, and notes each time that it is unmapped after being mapped."""

    def __init__(self, handle: TensorHandle, synced: list[_Watched]) -> None:
        self._handle = handle
        self._synced = synced
        self.mapped = False

    def __getattr__(self, name: str) -> Any:
        return getattr(self._handle, name)

    def map(self) -> int:
        self.mapped = True
        return self._handle.map()

    def unmap(self) -> None:
        self._handle.unmap()
        if self.mapped:
            self._synced.append(self)
        self.mapped = False


class WorkmemLegacy(BasicHandles, WorkmemAdapter[Any, WorkingMemHandle]):
    spec = "workmem-legacy"
    handle_class = LegacyHandle
    memory_class: ClassVar[type[WorkingMemHandle]] = WorkingMemHandle

    def begin(self) -> None:
        super().begin()
        self._synced: list[_Watched] = []

    def new(self, dtype: str, shape: Shape, kind: str, manager: int = 0) -> Any:
        return _Watched(super().new(dtype, shape, kind), self._synced)

    def map(self, handle: Any) -> Any:
        return handle._handle.map()  # the caller's own look is no part of a sync

    def construct(
        self, layout: Layout, managed: list[Any], unmanaged: list[Any]
    ) -> WorkingMemHandle:
        return self.memory_class(layout, managed, unmanaged)

    def destroy_memory(self, memory: WorkingMemHandle) -> None:
        memory.destroy()

    def allocate_memory(self, memory: WorkingMemHandle) -> None:
        memory.allocate()

    def free(self, memory: WorkingMemHandle) -> None:
        memory.free()

    def is_allocated(self, memory: WorkingMemHandle) -> bool:
        return memory.is_allocated

    def handle(self, memory: WorkingMemHandle, side: str, id_: int) -> Any:
        return memory.handle(side, id_)

    def connections(self, memory: WorkingMemHandle, side: str, id_: int) -> Sequence[Slot]:
        return memory.connections(side, id_)

    def swap(self, memory: WorkingMemHandle, side: str, id_: int, handle: Any) -> None:
        memory.swap(side, id_, handle)

    def slots(self, memory: WorkingMemHandle, layer: int, by_guid: bool) -> Layer:
        return memory.layer_by_guid(layer) if by_guid else memory.layer_at(layer)

    def validate(self, memory: WorkingMemHandle, ids: Sequence[int]) -> None:
        memory.validate(ids)

    def sync(self, memory: WorkingMemHandle) -> Sequence[Any]:
        self._synced.clear()
        memory.sync_outputs()
        return self._synced


class WorkmemOverlay(WorkmemLegacy):
    spec = "workmem-overlay"
    handle_class = OverlayHandle


class Workmem2208(WorkmemLegacy):
    spec = "workmem-22.08"

    def slots(self, memory: WorkingMemHandle, layer: int, by_guid: bool) -> Layer:
        if by_guid:
            raise Unsupported
        return super().slots(memory, layer, by_guid)


class Workmem2302(Workmem2208):
    spec = "workmem-23.02"
    handle_class = OverlayHandle
