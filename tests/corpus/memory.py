"""Faults that show only when memory is freed, scarce or large."""

import ctypes

from handlecheck.driver.builtin.acl import Acl2311
from handlecheck.driver.builtin.handle import RefOverlay
from handleimpl import OverlayHandle
from handleimpl.acl import MemoryGroup2311

from .calls import handle, on_each, tensors
from .registry import fault


@fault(RefOverlay, f"{handle()}; allocate h0; end")
class ScrubsStorageAfterFreeingIt(OverlayHandle):
    def destroy(self):
        super().destroy()
        if self.storage:
            ctypes.memset(self.storage, 0, min(self.info.size, 64))


@fault(RefOverlay, f"fail size={1 << 32}; {handle(shape=1 << 30)}; allocate h0; map h0")
class StorageSizeHas32Bits(OverlayHandle):
    def take_storage(self):
        return self.memory.allocate(self.info.size % (1 << 32))


@fault(
    Acl2311,
    f"""fail size=1 nth=2; {tensors(4, 4)}; {on_each("manage", "t", (0, 1))};
    {on_each("allocate", "t", (0, 1))}; populate; end""",
)
class FailedPopulateLosesEarlierBlobs(MemoryGroup2311):
    def populate(self):
        self.require(not self.running, "a lifetime is still running")
        self.require(self.pool is None, "the pool exists already")
        self.pool = [self.make_region(blob) for blob in self.plan]
