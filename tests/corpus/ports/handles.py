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
)

from ..calls import BUFFER, handle, handles
from ..registry import fault

H0 = handle()
LENT = f"{BUFFER}; {H0}"
IMPORTABLE = f"{BUFFER}; {handle(kind='importable')}"
GOOD, MISALIGNED = (f"import h0 u0+{offset} malloc" for offset in (0, 1))
NULL = "import h0 null malloc"
FILL = "copy_in h0 01020304"
OFFERED = "manage h0; allocate h0"
VIEW = "decorate h1 of=h0 dtype=uint8 shape=4"


@fault(Ref2008, f"{IMPORTABLE}; {GOOD}; {FILL}; {NULL}; {FILL}")
class CopyInKeepsItsFirstDestination(Ref2008Handle):
    destination = 0

    def copy_in(self, data):
        self.destination = self.destination or self.map()
        self.memory.write(self.destination, data)


@fault(Ref2008, f"{IMPORTABLE}; {GOOD}; {MISALIGNED}; {GOOD}; map h0")
class SameAddressShortcutOutlivesARefusal(Ref2008Handle):
    latest = None

    def import_(self, address, source):
        if self.imports_from(source) and address == self.latest:
            return True
        accepted = super().import_(address, source)
        if accepted:
            self.latest = address
        return accepted


@fault(Ref2008, f"{handles(2)}; {OFFERED}; acquire; release; manage h1; acquire; map h0; map h1")
class ReleaseForgetsTheOffers(MemoryManager):
    def release(self):
        super().release()
        self.on_offer.clear()


@fault(
    Ref2008,
    f"{handle(shape=4)}; {handle(1)}; {OFFERED}; acquire; release; manage h1; acquire; map h0",
)
class ReleasedPoolIsSizedAfresh(MemoryManager):
    def release_pool(self, pool):
        super().release_pool(pool)
        pool.released = True

    def reserve(self, pool, size):
        if vars(pool).pop("released", False):
            pool.size = 0
        super().reserve(pool, size)


@fault(RefLegacy, f"{handles(2)}; manage h0; acquire; destroy h0; manage h1")
class DestructorEndsARunningLifetime(LegacyHandle):
    ended = False

    def allocate(self):
        super().allocate()
        self.ended = True

    def destroy(self):
        if self.pool and not self.ended:
            self.manager.allocate(self.pool)
        super().destroy()


@fault(
    RefLegacy,
    f"""{IMPORTABLE}; {handle(1, dtype="uint8", kind="importable")}; {MISALIGNED};
    import h1 u0+1 malloc""",
)
class AlignmentVerdictIsSharedByAddress(LegacyHandle):
    def is_aligned(self, address):
        verdicts = vars(self.manager).setdefault("verdicts", {})
        return verdicts.setdefault(address, super().is_aligned(address))


@fault(
    RefLegacy,
    f"{handle(dtype='uint8', shape='2x1x1x1')}; allocate h0; copy_in h0 0102; copy_out h0",
)
class CopyOutOfRankFourStopsAfterOneBatch(LegacyHandle):
    def copy_out(self):
        data = super().copy_out()
        if len(self.info.shape) == 4:
            return data[: self.strides()[0]].ljust(len(data), b"\0")
        return data


@fault(
    RefLegacy,
    f"""{H0}; {handle(1, shape=2)}; {handle(2)}; manage h0; acquire; manage h1; allocate h0;
    allocate h1; manage h2""",
)
class OfferOfExactSizeJumpsTheStack(MemoryManager):
    def manage(self, size):
        self.on_offer[:] = self._exact_on_top(size)
        return super().manage(size)

    def _exact_on_top(self, size):
        offers = list(self.on_offer)
        exact = [at for at, pool in enumerate(offers) if pool.size == size]
        if exact:
            offers.append(offers.pop(exact[-1]))
        return offers


@fault(RefOverlay, f"{LENT}; allocate h0; {FILL}; {GOOD}; {NULL}; copy_out h0")
class CoveredStorageIsGivenBackAndTakenAgain(OverlayHandle):
    def import_(self, address, source):
        was_covered = self._covered()
        accepted = super().import_(address, source)
        if was_covered and not self.imported:
            old, self.storage = self.storage, self.take_storage()
            self.memory.free(old)
        return accepted

    def _covered(self):
        inside = 0 <= self.imported - self.storage <= self.info.size
        return self.storage and self.imported and not inside


@fault(RefOverlay, f"{BUFFER}; {handles(2)}; {OFFERED}; manage h1; acquire; {GOOD}; map h1")
class ImportRedirectsTheWholePool(OverlayHandle):
    def import_(self, address, source):
        accepted = super().import_(address, source)
        if self.pool and source == "malloc":
            self.pool.redirected = self.imported
        return accepted

    def map(self):
        address = super().map()
        if self.pool and not self.imported:
            return vars(self.pool).get("redirected") or address
        return address


@fault(RefOverlay, f"{LENT}; {GOOD}; manage h0; map h0")
class TakingAPoolDropsTheImport(OverlayHandle):
    def manage(self):
        super().manage()
        if self.pool:
            self.imported = 0


@fault(
    RefOverlay, f"{handle(shape=4)}; {handle(1)}; {OFFERED}; manage h1; destroy h0; acquire; map h1"
)
class DestroyedTenantTakesBackItsGrowth(OverlayHandle):
    growth = 0

    def manage(self):
        offers = self.manager.on_offer
        before = offers[-1].size if offers else 0
        super().manage()
        if self.pool:
            self.growth = self.pool.size - before

    def destroy(self):
        if self.pool:
            self.pool.size -= self.growth
        super().destroy()


@fault(RefOverlay, f"{LENT}; {GOOD}; {FILL}; poke u0+0 09; {FILL}; copy_out h0")
class RepeatedCopyInIsSkipped(OverlayHandle):
    latest = None

    def copy_in(self, data):
        request = self.map(), bytes(data)
        if request != self.latest:
            super().copy_in(data)
        self.latest = request


class _StorageFirstView(Ref24View):
    def map(self):
        return self.viewed.storage or super().map()


@fault(Ref24, f"{LENT}; allocate h0; {GOOD}; {VIEW}; map h1")
class ViewLooksUnderTheImport(Ref24Handle):
    def decorate(self, info):
        return _StorageFirstView(info, self)


@fault(Ref24, f"{H0}; {VIEW}; decorate h2 of=h0 dtype=float32 shape=1; shape h2")
class ViewDescriptionsAreCachedBySize(Ref24Handle):
    def decorate(self, info):
        known = vars(self).setdefault("known", {})
        return super().decorate(known.setdefault(info.size, info))


class _ForwardingView(Ref24View):
    def allocate(self):
        if self.viewed.pool:
            self.viewed.allocate()


@fault(Ref24, f"{H0}; {VIEW}; {handle(2)}; manage h0; acquire; allocate h1; manage h2")
class AllocatingAViewOffersTheParentsPool(Ref24Handle):
    def decorate(self, info):
        return _ForwardingView(info, self)


class _UnimportingView(Ref24View):
    def destroy(self):
        self.viewed.imported = 0


@fault(Ref24, f"{LENT}; {GOOD}; {VIEW}; destroy h1; map h0")
class DestroyingAViewEndsTheParentsImport(Ref24Handle):
    def decorate(self, info):
        return _UnimportingView(info, self)


@fault(Sample, f"{IMPORTABLE}; {NULL}; {MISALIGNED}; allocate h0; end")
class RefusalLeavesTheMarkSet(SampleHandle):
    def import_(self, address, source):
        marked = self.storage_is_imported
        accepted = super().import_(address, source)
        self.storage_is_imported |= marked
        return accepted


@fault(Sample, f"{handle(dtype='uint8')}; {handle(1)}; {OFFERED}; manage h1; acquire; map h1")
class PoolGrowthIsJudgedByElementCount(SampleHandle):
    def manage(self):
        count, offers = self.info.size // self.info.element_size, self.manager.on_offer
        most = offers[-1].count if offers else 0
        self.pool = self.manager.manage(self.info.size if count > most else 0)
        self.pool.count = max(count, most)


@fault(Sample, f"{IMPORTABLE}; {GOOD}; manage h0; acquire; {NULL}; map h0")
class ImportedHandleTakesNoPool(SampleHandle):
    def manage(self):
        if not (self.storage and self.storage_is_imported):
            super().manage()
