"""A backend that copies nobody, and one that meets ref-overlay, each with changes to catch."""

import os
import time
from pathlib import Path

from handlecheck.driver.builtin.handle import RefOverlay


def target(name):
    return f"python:{__file__}:{name}"


class Own(RefOverlay):
    """It declares nothing, and imports only what is aligned to 64."""

    spec = None

    def can_import(self, handle, address, source):
        return not address % 64 and super().can_import(handle, address, source)

    def import_(self, handle, address, source):
        return not address % 64 and super().import_(handle, address, source)


class CopiesOneByte(Own):
    def copy_in(self, handle, data):
        handle.memory.write(handle.map(), data[:1])


class DropsTheTailOfALargeCopy(Own):
    def copy_in(self, handle, data):
        handle.memory.write(
            handle.map(), data[: len(data) - len(data) % 64] if data[512:] else data
        )


class UnimportThrows(Own):
    def unimport(self, handle):
        if handle.imported:
            raise RuntimeError


class UnimportDropsOwnStorage(Own):
    """Lawful, since the laws promise nothing after unimport. But it is a change."""

    def unimport(self, handle):
        handle.memory.free(handle.storage)
        handle.storage = 0


class ProbesAnySource(Own):
    def can_import(self, handle, address, source):
        return super().can_import(handle, address, "malloc")


class IgnoresASecondAllocate(Own):
    def allocate(self, handle):
        if not handle.storage:
            handle.allocate()


class LosesUnimport(Own):
    unimport = None


class MakesNothing(Own):
    def new(self, dtype, shape, kind):
        raise RuntimeError


class NeverHasMemory(Own):
    manage = allocate = acquire = release = import_ = can_import = copy_in = copy_out = None
    device_read = device_write = None


class NullWithoutStorage(RefOverlay):
    def map(self, handle):
        return handle.map() if handle.imported or handle.storage or handle.pool else None


class NullAndUnmapDropsImport(NullWithoutStorage):
    def unmap(self, handle):
        handle.imported = 0


class SecondAllocateLeaks(RefOverlay):
    def allocate(self, handle):
        if handle.storage:
            self.heap.allocate(8)
        handle.allocate()


class EveryAllocateLeaks(SecondAllocateLeaks):
    def allocate(self, handle):
        super().allocate(handle)
        self.heap.allocate(8)


class OtherFlags(RefOverlay):
    def import_flags(self, handle):
        return 3


class OtherFlagsAgainWithStorage(RefOverlay):
    def import_flags(self, handle):
        return 7 if handle.storage else 3


class NeverPools(RefOverlay):
    def manage(self, handle):
        raise RuntimeError


class LeaksNowAndThen(RefOverlay):
    destroyed = 0

    def destroy(self, handle):
        self.destroyed += 1
        if self.destroyed % 1500 == 0:
            self.heap.allocate(8)
        super().destroy(handle)


class KeepsTheLastBlocks(RefOverlay):
    """A bounded cache, which takes 300 traces to fill."""

    ring = ()

    def end(self):
        self.ring = (*self.ring, self.heap.allocate(8))
        if len(self.ring) > 300:
            self.heap.free(self.ring[0])
            self.ring = self.ring[1:]
        super().end()


class StallsOnce(RefOverlay):
    traces = 0

    def begin(self):
        self.traces += 1
        if self.traces == 40 and not Path("stalled").exists():
            Path("stalled").write_text(str(os.getpid()))
            time.sleep(30)
        super().begin()
