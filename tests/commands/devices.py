"""Backends whose bytes lie on a device: lawful ones, and the same with one fault each."""

import ctypes
import mmap
import os
from dataclasses import dataclass
from itertools import chain
from math import prod

from handlecheck.driver import ErrorStatus, HandleAdapter
from handlespec.core.values import ELEMENT_BYTES

#: The name of each broken adapter, and the law that must catch it.
BROKEN = {}
LAWFUL = []


def lawful(adapter):
    LAWFUL.append(adapter.__name__)
    return adapter


def breaks(law):
    def register(adapter):
        BROKEN[adapter.__name__] = law
        return adapter

    return register


class Misused(Exception):
    pass


@dataclass(eq=False)
class Tensor:
    size: int
    shape: tuple
    importable: bool = False
    own: int = 0
    pool: list | None = None
    imported: int = 0
    mapping: mmap.mmap | None = None
    staging: int = 0
    maps: int = 0
    parent: Tensor | None = None
    offset: int = 0


@lawful
class MapOnly(HandleAdapter):
    """Each map stages a copy at a new address, and is the only way to the bytes."""

    observes_heap = True
    dtypes = ("uint8", "int8", "float32")

    def new(self, dtype, shape, kind):
        return Tensor(ELEMENT_BYTES[dtype] * prod(shape), shape, kind == "importable")

    def allocate(self, handle):
        if not handle.own:
            handle.own = self.heap.allocate(handle.size or 1)

    def device(self, handle):
        if handle.parent:
            return self.device(handle.parent) + handle.offset
        if not (address := handle.imported or handle.own or (handle.pool and handle.pool[1])):
            raise Misused("no storage")
        return address

    def stage(self, handle):
        device = self.device(handle)
        handle.staging = self.heap.allocate(handle.size or 1)
        ctypes.memmove(handle.staging, device, handle.size)

    def write_back(self, handle):
        ctypes.memmove(self.device(handle), handle.staging, handle.size)

    def unstage(self, handle):
        self.heap.free(handle.staging)

    def unmapped(self, handle):
        if handle.maps:
            raise Misused("still mapped")
        return handle

    def map(self, handle):
        self.stage(self.unmapped(handle))
        handle.maps = 1
        return handle.staging

    def unmap(self, handle):
        if not handle.maps:
            raise Misused("not mapped")
        handle.maps = 0
        self.write_back(handle)
        self.unstage(handle)

    def destroy(self, handle):
        self.heap.free(self.unmapped(handle).own)


@lawful
class Pooled(MapOnly):
    """Its pools are shared as Ref's are, and its views are whole rows, staged by themselves."""

    def begin(self):
        self.pools, self.offered = [], []

    def end(self):
        self.release()

    def manage(self, handle):
        if not self.offered:
            self.pools.append([1, 0])
        handle.pool = self.offered.pop() if self.offered else self.pools[-1]
        handle.pool[0] = max(handle.pool[0], handle.size)

    def allocate(self, handle):
        if handle.pool:
            self.offered.append(handle.pool)
        else:
            super().allocate(handle)

    def acquire(self):
        for pool in self.pools:
            pool[1] = self.heap.allocate(pool[0])

    def release(self):
        for pool in self.pools:
            self.heap.free(pool[1])
            pool[1] = 0

    def device_write(self, handle, data):
        ctypes.memmove(self.device(self.unmapped(handle)), data, handle.size)

    def device_read(self, handle):
        return ctypes.string_at(self.device(self.unmapped(handle)), handle.size)

    def subtensor(self, handle, shape, origin):
        whole = handle.shape
        if shape[1:] != whole[1:] or any(origin[1:]) or origin[0] + shape[0] > whole[0]:
            return None
        row = handle.size // whole[0] if whole[0] else 0
        return Tensor(row * shape[0], shape, parent=handle, offset=row * origin[0])

    def capability(self, name):
        return name in ("subtensors", "map-unmap")


@lawful
class OneStagingArea(Pooled):
    """Staging buffers are reused, so different tensors show the same address in turn."""

    def begin(self):
        super().begin()
        self.spare = {}

    def end(self):
        super().end()
        for address in chain(*self.spare.values()):
            self.heap.free(address)

    def stage(self, handle):
        device, spare = self.device(handle), self.spare.get(handle.size)
        handle.staging = spare.pop() if spare else self.heap.allocate(handle.size or 1)
        ctypes.memmove(handle.staging, device, handle.size)

    def unstage(self, handle):
        self.spare.setdefault(handle.size, []).append(handle.staging)


@lawful
class Counted(Pooled):
    """Maps nest, and the last unmap writes back."""

    def map(self, handle):
        if not handle.maps:
            self.stage(handle)
        handle.maps += 1
        return handle.staging

    def unmap(self, handle):
        if handle.maps == 1:
            super().unmap(handle)
        handle.maps = max(handle.maps - 1, 0)


@lawful
class StagesHostImports(Pooled):
    dmabuf = False

    def import_(self, handle, address, source):
        accepted = source == "malloc" and address and address % 64 == 0 and not handle.parent
        if accepted:
            self.unmapped(handle).imported = address
        return bool(accepted)


@lawful
class DmaBuf(Pooled):
    """Takes signed 8-bit tensors and descriptors only, and refuses the rest by status."""

    def new(self, dtype, shape, kind):
        if dtype != "int8":
            raise ErrorStatus
        return super().new(dtype, shape, kind)

    def import_flags(self, handle):
        return 0 if handle.parent else 2

    def factory_flags(self, side):
        return 2

    def import_(self, handle, address, source):
        if source != "dmabuf" or not address or handle.parent:
            raise ErrorStatus
        self.unimport(handle)
        self.bind(handle, ctypes.c_int.from_address(address).value)
        return True

    def bind(self, handle, descriptor, sharing=mmap.MAP_SHARED):
        handle.mapping = mmap.mmap(descriptor, 0, sharing)
        handle.imported = ctypes.addressof(ctypes.c_char.from_buffer(handle.mapping))

    def unimport(self, handle):
        if self.unmapped(handle).mapping:
            handle.mapping.close()
        handle.mapping, handle.imported = None, 0

    def destroy(self, handle):
        self.unimport(handle)
        super().destroy(handle)


@lawful
class BindsOnce(HandleAdapter):
    """Only importable handles, of host memory that is given once. Everything else is a status."""

    def new(self, dtype, shape, kind):
        if kind != "importable":
            raise ErrorStatus
        return [0]

    def import_(self, handle, address, source):
        if handle[0] or source != "malloc" or not address or address % 32:
            raise ErrorStatus
        handle[0] = address
        return True

    def map(self, handle):
        if not handle[0]:
            raise ErrorStatus
        return handle[0]

    def destroy(self, handle):
        pass


@lawful
class BornWithMemory(HandleAdapter):
    """A lock on memory that comes with the object. It has no empty tensors."""

    observes_heap = True

    def new(self, dtype, shape, kind):
        if not (size := ELEMENT_BYTES[dtype] * prod(shape)):
            raise ErrorStatus
        return Tensor(size, shape, own=self.heap.allocate(size, 64))

    def map(self, handle):
        if handle.maps:
            raise ErrorStatus
        handle.maps = 1
        return handle.own

    def unmap(self, handle):
        if not handle.maps:
            raise ErrorStatus
        handle.maps = 0

    def destroy(self, handle):
        self.heap.free(handle.own)


@breaks("bytes-round-trip")
class NoWriteBack(MapOnly):
    def write_back(self, handle):
        pass


@breaks("bytes-round-trip")
class WritesBackOnePage(MapOnly):
    def write_back(self, handle):
        ctypes.memmove(self.device(handle), handle.staging, min(handle.size, 4096))


@breaks("bytes-round-trip")
class ViewsWriteBackToTheStart(Pooled):
    def write_back(self, handle):
        ctypes.memmove(self.device(handle.parent or handle), handle.staging, handle.size)


@breaks("bytes-round-trip")
class OnePoolForAll(Pooled):
    """No address shows it, since every mapping is a copy."""

    def manage(self, handle):
        self.offered = self.pools[:1]
        super().manage(handle)


@breaks("bytes-round-trip")
class NestedMapsNeverWriteBack(Counted):
    def map(self, handle):
        handle.nested = bool(handle.maps)
        return super().map(handle)

    def write_back(self, handle):
        if not handle.nested:
            super().write_back(handle)


@breaks("host-and-device-agree")
class DeviceWritesAreLate(Pooled):
    """The host goes on seeing what it saw before, once it has seen anything."""

    def stage(self, handle):
        super().stage(handle)
        if getattr(handle, "stale", None):
            ctypes.memmove(handle.staging, handle.stale, handle.size)
            handle.stale = None

    def write_back(self, handle):
        super().write_back(handle)
        handle.seen = handle.size < 1 << 20

    def device_write(self, handle, data):
        handle.stale = getattr(handle, "seen", False) and self.device_read(handle)
        super().device_write(handle, data)


@breaks("import-aliases")
class ImportsACopy(DmaBuf):
    def bind(self, handle, descriptor):
        super().bind(handle, descriptor, mmap.MAP_PRIVATE)


@breaks("import-aliases")
class CopiesHostImports(StagesHostImports):
    def import_(self, handle, address, source):
        if accepted := super().import_(handle, address, source):
            handle.imported = 0
            MapOnly.allocate(self, handle)
            ctypes.memmove(handle.own, address, handle.size)
        return accepted


@breaks("caller-keeps-ownership")
class ClosesTheDescriptor(DmaBuf):
    def bind(self, handle, descriptor):
        super().bind(handle, descriptor)
        os.close(descriptor)


@breaks("factory-tells-the-truth")
class FactoryOffersHostMemory(DmaBuf):
    def factory_flags(self, side):
        return 3 if side == "export" else 2


@breaks("factory-tells-the-truth")
class PromisesViews(Pooled):
    def subtensor(self, handle, shape, origin):
        return None


@breaks("no-use-after-free")
class WritesBackAfterDestroy(BornWithMemory):
    def destroy(self, handle):
        super().destroy(handle)
        if handle.size < 4096:
            ctypes.memset(handle.own, 0, handle.size)


@breaks("memory-is-given-back")
class KeepsBlocksUntilTheEnd(BornWithMemory):
    def begin(self):
        self.kept_blocks = []

    def destroy(self, handle):
        self.kept_blocks.append(handle.own)

    def end(self):
        for address in self.kept_blocks:
            self.heap.free(address)


@breaks("allocation-failure-is-reported")
class LeaksWhenAcquireFails(Pooled):
    def acquire(self):
        blocks = [self.heap.allocate(pool[0]) for pool in self.pools]
        for pool, block in zip(self.pools, blocks, strict=True):
            pool[1] = block
