"""Faults in one Arm NN handle: imports, own storage, copies and queries."""

from handlecheck.driver.builtin.handle import Ref24, Ref2008, RefLegacy, RefOverlay, Sample
from handleimpl import (
    LegacyHandle,
    OverlayHandle,
    Ref24Handle,
    Ref24View,
    Ref2008Handle,
    SampleHandle,
)

from .calls import BUFFER, handle
from .registry import fault

H0 = handle()
LENT = f"{BUFFER}; {H0}"
IMPORTABLE = f"{BUFFER}; {handle(kind='importable')}"
GOOD, OTHER, MISALIGNED = (f"import h0 u0+{offset} malloc" for offset in (0, 8, 1))
FILL = "copy_in h0 01020304"


@fault(RefOverlay, f"{LENT}; {MISALIGNED}")
class ImportIgnoresAlignment(OverlayHandle):
    def import_(self, address, source):
        if source == "malloc":
            self.imported = address
        return source == "malloc"


@fault(RefOverlay, f"{H0}; can_import h0 null dmabuf")
class ProbeAcceptsAnySource(OverlayHandle):
    def can_import(self, address, source):
        return self.is_aligned(address)


@fault(RefOverlay, f"{H0}; allocate h0; allocate h0")
class SecondAllocateIsSilent(OverlayHandle):
    def allocate(self):
        if not self.storage:
            super().allocate()


@fault(RefOverlay, f"{LENT}; allocate h0; {GOOD}; map h0")
class StorageHidesImport(OverlayHandle):
    def map(self):
        return self.storage or super().map()


@fault(RefOverlay, f"{LENT}; {GOOD}; end")
class DestructionFreesLentBuffer(OverlayHandle):
    def destroy(self):
        super().destroy()
        self.memory.free(self.imported)


@fault(RefOverlay, f"{LENT}; {GOOD}; import h0 u0+0 dmabuf; map h0")
class WrongSourceDropsImport(OverlayHandle):
    def import_(self, address, source):
        self.imported = 0
        return super().import_(address, source)


@fault(RefOverlay, f"{LENT}; allocate h0; {GOOD}; {MISALIGNED}; map h0")
class RefusalDropsStorage(OverlayHandle):
    def import_(self, address, source):
        if source == "malloc" and self.imported and not self.is_aligned(address):
            self.storage = 0
        return super().import_(address, source)


@fault(RefOverlay, f"{handle(dtype='float16')}; allocate h0; copy_in h0 0102; copy_out h0")
class CopyInSkipsHalfFloats(OverlayHandle):
    def copy_in(self, data):
        self.map()
        if self.info.dtype != "float16":
            super().copy_in(data)


@fault(RefOverlay, f"{handle(dtype='int64')}; allocate h0; map h0")
class StorageIsAlignedToFour(OverlayHandle):
    def take_storage(self):
        return self.memory.allocate(self.info.size + 4) + 4

    def destroy(self):
        self.memory.free(self.storage and self.storage - 4)


@fault(RefOverlay, f"{BUFFER}; {handle(dtype='int64')}; import h0 u0+4 malloc")
class AlignmentCheckStopsAtFour(OverlayHandle):
    def is_aligned(self, address):
        return address % min(self.info.element_size, 4) == 0


@fault(RefOverlay, f"{handle(dtype='uint8', shape=65537)}; allocate h0; map h0")
class SizeIsKeptInSixteenBits(OverlayHandle):
    def take_storage(self):
        return self.memory.allocate((self.info.size - 1) % 65536 + 1)


@fault(RefOverlay, f"{handle(dtype='uint8', shape=64)}; allocate h0; map h0")
class WholeCacheLinesComeUpShort(OverlayHandle):
    def take_storage(self):
        return self.memory.allocate(self.info.size - (self.info.size % 64 == 0))


@fault(RefOverlay, f"{handle(shape='1x1x1x1x2')}; strides h0")
class StridesStopAtFourDimensions(OverlayHandle):
    def strides(self):
        return super().strides()[-4:]


@fault(RefOverlay, f"{handle(shape='2x1x2')}; shape h0")
class InnerUnitDimensionIsSqueezed(OverlayHandle):
    def shape(self):
        shape = super().shape()
        return shape[::2] if len(shape) == 3 and shape[1] == 1 < min(shape[::2]) else shape


@fault(
    RefOverlay,
    f"{handle(dtype='uint8', shape=17)}; allocate h0; copy_in h0 {'01' * 17}; copy_out h0",
)
class VectorCopyLosesTheTail(OverlayHandle):
    def copy_in(self, data):
        whole = len(data) - len(data) % 16
        self.memory.write(self.map(), data[:whole] or data)


@fault(RefOverlay, f"{LENT}; {GOOD}; {OTHER}; {GOOD}; map h0")
class ThirdImportIsIgnored(OverlayHandle):
    imports = 0

    def import_(self, address, source):
        good = bool(address) and self.can_import(address, source)
        self.imports += good
        return (good and self.imports == 3) or super().import_(address, source)


@fault(RefOverlay, f"{LENT}; {GOOD}; {OTHER}; {MISALIGNED}; map h0")
class RefusalRestoresEarlierImport(OverlayHandle):
    earlier = 0

    def import_(self, address, source):
        before, accepted = self.imported, super().import_(address, source)
        if accepted:
            self.earlier = before
        elif source == "malloc":
            self.imported = self.earlier
        return accepted


@fault(RefOverlay, f"{LENT}; allocate h0; map h0; {GOOD}; map h0")
class MappingOfStorageIsCached(OverlayHandle):
    cached = False

    def map(self):
        address = self.storage if self.cached else super().map()
        self.cached = address == self.storage
        return address


@fault(RefOverlay, f"{LENT}; allocate h0; {GOOD}; end")
class StorageLeaksIfCoveredBeforeAnyMap(OverlayHandle):
    """A search that looks after every call never sees this one."""

    mapped = lost = False

    def map(self):
        self.mapped = True
        return super().map()

    def import_(self, address, source):
        accepted = super().import_(address, source)
        self.lost |= bool(self.imported and self.storage and not self.mapped)
        return accepted

    def destroy(self):
        if not self.lost:
            super().destroy()


@fault(RefOverlay, f"{LENT}; {GOOD}; map h0; unmap h0; map h0")
class UnmapEndsTheImport(OverlayHandle):
    mapped = False

    def map(self):
        self.mapped = bool(self.imported)
        return super().map()

    def unmap(self):
        if self.mapped:
            self.imported = 0


@fault(RefOverlay, f"{LENT}; allocate h0; {FILL}; {GOOD}; copy_out h0")
class ImportCarriesTheBytesOver(OverlayHandle):
    """The zeros in the caller's buffer are overwritten, but only with bytes that were copied in."""

    written = b""

    def copy_in(self, data):
        super().copy_in(data)
        self.written = b"" if self.imported else data

    def import_(self, address, source):
        accepted = super().import_(address, source)
        if accepted and address and self.written:
            self.memory.write(address, self.written[:1])
        return accepted


@fault(
    RefOverlay,
    f"{LENT}; allocate h0; {FILL}; {GOOD}; copy_in h0 05060708; {MISALIGNED}; copy_out h0",
)
class CopyWritesThroughToHiddenStorage(OverlayHandle):
    def copy_in(self, data):
        super().copy_in(data)
        if self.storage:
            self.memory.write(self.storage, data)


@fault(RefOverlay, f"{LENT}; {GOOD}; {FILL}; poke u0+0 09; copy_out h0")
class CopyOutRepeatsTheLastCopyIn(OverlayHandle):
    last = (0, b"")

    def copy_in(self, data):
        super().copy_in(data)
        self.last = self.imported, data

    def copy_out(self):
        return self.last[1] if self.map() == self.last[0] else super().copy_out()


@fault(RefOverlay, f"{LENT}; {GOOD}; {FILL}; destroy h0; peek u0+0 size=1")
class DestructionWipesLentBuffer(OverlayHandle):
    dirty = 0

    def copy_in(self, data):
        super().copy_in(data)
        self.dirty = self.imported

    def destroy(self):
        if self.imported and self.imported == self.dirty:
            self.memory.write(self.imported, bytes(1))
        super().destroy()


@fault(RefOverlay, f"{LENT}; can_import h0 u0+1 malloc; {GOOD}")
class ImportTrustsTheLastProbe(OverlayHandle):
    refused = False

    def can_import(self, address, source):
        self.refused = not self.is_aligned(address)
        return super().can_import(address, source)

    def import_(self, address, source):
        refused, self.refused = self.refused, False
        return super().import_(address, source) and not refused


@fault(RefOverlay, f"{LENT}; {handle(1)}; {GOOD}; import h1 u0+0 malloc; destroy h1; map h0")
class DestructionUnregistersASharedBuffer(OverlayHandle):
    def import_(self, address, source):
        vars(self.manager).setdefault("importers", set()).add(self)
        return super().import_(address, source)

    def destroy(self):
        shared = self.imported
        for other in vars(self.manager).get("importers", ()):
            if other.imported == shared:
                other.imported = 0
        super().destroy()


@fault(RefLegacy, f"{IMPORTABLE}; {GOOD}; unimport h0; map h0")
class UnimportReallyUnimports(LegacyHandle):
    def unimport(self):
        if self.storage_is_imported:
            self.storage = 0


@fault(Ref2008, f"{IMPORTABLE}; {GOOD}; {MISALIGNED}; {GOOD}; end")
class ImportAfterRefusalIsTakenForOwn(Ref2008Handle):
    dropped = False

    def import_(self, address, source):
        before, accepted = self.storage, super().import_(address, source)
        self.dropped |= bool(before) and not self.storage and not accepted
        return accepted

    def destroy(self):
        self.storage_is_imported &= not self.dropped
        super().destroy()


@fault(Sample, f"{handle(kind='importable')}; allocate h0; import h0 null malloc")
class ImportReplacesOwnStorage(SampleHandle):
    def import_(self, address, source):
        if self.imports_from(source) and self.is_aligned(address):
            self.storage_is_imported = True
        return super().import_(address, source)


class _StickyView(Ref24View):
    address = 0

    def map(self):
        self.address = self.address or super().map()
        return self.address


@fault(
    Ref24, f"{H0}; decorate h1 of=h0 dtype=uint8 shape=1; {BUFFER}; {GOOD}; map h1; {OTHER}; map h1"
)
class ViewKeepsItsFirstAddress(Ref24Handle):
    def decorate(self, info):
        return _StickyView(info, self)
