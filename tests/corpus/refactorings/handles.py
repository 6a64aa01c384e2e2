"""Slips in Arm NN's handles and their pools."""

from handlecheck.driver.builtin.handle import Ref24, Ref2008, RefLegacy, RefOverlay, Sample
from handleimpl import (
    LegacyHandle,
    MemoryManager,
    OverlayHandle,
    Ref24Handle,
    Ref24View,
    Ref2008Handle,
    SampleHandle,
    SampleMemoryManager,
    TensorInfo,
)
from handleimpl.errors import NullPointerException

from ..calls import BUFFER, handle, handles
from ..registry import fault

H0 = handle()
I0 = handle(kind="importable")
LENT = f"{BUFFER}; {H0}"
GOOD = "import h0 u0+0 malloc"
NULL = "import h0 null malloc"
OFFERED = "manage h0; allocate h0"
VIEW, SIBLING = (f"decorate h{number} of=h0 dtype=uint8 shape=4" for number in (1, 2))


@fault(Ref2008, f"{H0}; acquire; manage h0; acquire; map h0")
class PoolListIsFrozenAtTheFirstAcquire(MemoryManager):
    frozen = None

    def acquire(self):
        if self.frozen is None:
            self.frozen = self.pools[::-1]
        for pool in self.frozen:
            self.acquire_pool(pool)


@fault(Ref2008, f"{handles(3)}; {OFFERED}; manage h1; acquire; manage h2")
class OfferIsReadButNotPopped(MemoryManager):
    def manage(self, size):
        if not self.on_offer:
            return super().manage(size)
        self.reserve(self.on_offer[-1], size)
        return self.on_offer[-1]


@fault(Ref2008, f"{H0}; allocate h0; copy_in h0 00000000; copy_out h0")
class ZerosAreNotCopiedIntoFreshStorage(Ref2008Handle):
    written = False

    def copy_in(self, data):
        fresh = self.storage and not self.storage_is_imported and not self.written
        if any(data) or not fresh:
            super().copy_in(data)
            self.written = True


@fault(Ref2008, f"{handle(shape=4)}; {handle(1)}; manage h0; manage h1; acquire; map h0")
class BlockSizesAreListedInTheOppositeOrder(MemoryManager):
    def acquire_pool(self, pool):
        size = pool.size
        pool.size = self.pools[-1 - self.pools.index(pool)].size
        try:
            super().acquire_pool(pool)
        finally:
            pool.size = size


@fault(RefLegacy, f"{BUFFER}; {I0}; {GOOD}; can_import h0 u0+1 malloc; map h0")
class MisalignedProbeDropsTheImport(LegacyHandle):
    def can_import(self, address, source):
        if self.imports_from(source) and not self.is_aligned(address):
            return self.import_(address, source)
        return super().can_import(address, source)


@fault(
    RefLegacy,
    f"{handles(3)}; {OFFERED}; allocate h0; manage h1; manage h2; acquire; map h1; map h2",
)
class OffersAreKeptInASet(MemoryManager):
    def allocate(self, pool):
        if pool not in self.on_offer:
            super().allocate(pool)


@fault(
    RefLegacy,
    f"""{BUFFER}; {handle(dtype="uint8", shape=2, kind="importable")}; {GOOD};
    import h0 u0+1 malloc; map h0""",
)
class AddressInsideTheImportCountsAsImported(LegacyHandle):
    def import_(self, address, source):
        inside = self.storage and 0 <= address - self.storage < self.info.size
        if inside and self.can_import(address, source):
            return True
        return super().import_(address, source)


@fault(RefLegacy, f"{H0}; manage h0; acquire; map h0; copy_out h0; poke m0+0 01; copy_out h0")
class ReadBackOfAPoolIsCachedUntilCopyIn(LegacyHandle):
    snapshot = (0, b"")

    def copy_in(self, data):
        self.snapshot = (0, b"")
        super().copy_in(data)

    def copy_out(self):
        if not self.pool or self.snapshot[0] != self.map():
            self.snapshot = self.map(), super().copy_out()
        return self.snapshot[1]


@fault(RefOverlay, f"{LENT}; {GOOD}; manage h0; acquire; {NULL}; map h0")
class CoveredHandleReservesNoBytes(OverlayHandle):
    def manage(self):
        self.check_can_manage()
        if not self.importable:
            self.pool = self.manager.manage(0 if self.imported else self.info.size)


class _ResettingManager(MemoryManager):
    def release_pool(self, pool):
        super().release_pool(pool)
        for tenant in vars(pool).get("tenants", ()):
            tenant.imported = 0


class _ResettingOverlay(RefOverlay):
    manager_class = _ResettingManager


@fault(_ResettingOverlay, f"{LENT}; manage h0; acquire; {GOOD}; release; map h0")
class ReleaseResetsItsTenantsImports(OverlayHandle):
    def manage(self):
        super().manage()
        if self.pool:
            vars(self.pool).setdefault("tenants", []).append(self)


@fault(RefOverlay, f"{H0}; allocate h0; map h0; import h0 m0+0 malloc; end")
class StorageEqualToTheImportIsNotFreed(OverlayHandle):
    def destroy(self):
        if self.storage != self.imported:
            super().destroy()


@fault(RefOverlay, f"{LENT}; manage h0; acquire; {GOOD}; copy_out h0")
class CopyOutPrefersAnAcquiredPool(OverlayHandle):
    def copy_out(self):
        if self.pool and self.pool.address:
            return self.memory.span(self.pool.address, self.info.size).tobytes()
        return super().copy_out()


class _ParentTypedView(Ref24View):
    def strides(self):
        return Ref24View(TensorInfo(self.viewed.info.dtype, self.info.shape), self).strides()


@fault(Ref24, f"{H0}; {VIEW}; strides h1")
class ViewStridesUseTheParentsElementSize(Ref24Handle):
    def decorate(self, info):
        return _ParentTypedView(info, self)


class _PoolView(Ref24View):
    def map(self):
        return self.viewed.manager.pointer(self.viewed.pool)


@fault(Ref24, f"{LENT}; manage h0; {VIEW}; {GOOD}; map h1")
class ViewOfAPooledHandleBindsToThePool(Ref24Handle):
    def decorate(self, info):
        return (_PoolView if self.pool and not self.imported else Ref24View)(info, self)


class _ListedView(Ref24View):
    def map(self):
        if self not in self.viewed.views:
            raise NullPointerException
        return super().map()

    def destroy(self):
        self.viewed.views.pop()


@fault(Ref24, f"{H0}; allocate h0; {VIEW}; {SIBLING}; destroy h1; map h2")
class DestroyedViewUnlinksTheNewestSibling(Ref24Handle):
    def decorate(self, info):
        vars(self).setdefault("views", []).append(_ListedView(info, self))
        return self.views[-1]


class _CountedView(Ref24View):
    def destroy(self):
        self.viewed.views -= 1


@fault(Ref24, f"{H0}; allocate h0; {VIEW}; destroy h0; end")
class FreeDeferredForAViewNeverHappens(Ref24Handle):
    views = 0

    def decorate(self, info):
        self.views += 1
        return _CountedView(info, self)

    def destroy(self):
        if not self.views:
            super().destroy()


@fault(
    Sample,
    f"""{BUFFER}; {I0}; {handle(1)}; manage h0; {GOOD}; allocate h0; manage h1; acquire; {NULL};
    map h0; map h1""",
)
class AllocateOffersThePoolBeforeItThrows(SampleHandle):
    def allocate(self):
        if self.pool and self.storage:
            self.manager.allocate(self.pool)
        super().allocate()


@fault(Sample, f"{I0}; {handle(1)}; {OFFERED}; manage h1; acquire; map h0; map h1")
class ImportableKindNeverOffersItsPool(SampleHandle):
    def allocate(self):
        if self.storage or not (self.importable and self.pool):
            super().allocate()


@fault(Sample, f"{H0}; {OFFERED}; acquire; release; acquire; end")
class ReleaseTakesOfferedPoolsForFreed(SampleMemoryManager):
    def release(self):
        for pool in reversed(self.pools):
            if pool not in self.on_offer:
                self.release_pool(pool)


@fault(Sample, f"{I0}; allocate h0; {NULL}; end")
class ImportRefusedForOwnStorageSetsTheMark(SampleHandle):
    def import_(self, address, source):
        accepted = super().import_(address, source)
        self.storage_is_imported |= self.can_mark(address, source)
        return accepted

    def can_mark(self, address, source):
        return self.imports_from(source) and self.is_aligned(address)
