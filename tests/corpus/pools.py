"""Faults in the way that Arm NN's handles share pools."""

from handlecheck.driver.builtin.handle import Ref24, RefOverlay
from handleimpl import MemoryManager, OverlayHandle, Ref24MemoryManager

from .calls import BUFFER, handle, handles, on_each
from .registry import fault

POOLED = f"{handle()}; manage h0"
GROWING = f"{handle()}; {handle(1, shape=4)}; manage h0; allocate h0"
CYCLE = "acquire; release"


@fault(RefOverlay, f"{GROWING}; manage h1; acquire; map h1")
class PoolDoesNotGrow(MemoryManager):
    def reserve(self, pool, size):
        super().reserve(pool, 0)


@fault(
    RefOverlay,
    f"{handle(shape=4)}; {handle(1)}; manage h0; allocate h0; manage h1; acquire; map h0",
)
class PoolShrinksToItsLastTensor(MemoryManager):
    def reserve(self, pool, size):
        super().reserve(pool, size)
        pool.size = size


@fault(RefOverlay, f"{GROWING}; {CYCLE}; manage h1; acquire; map h1")
class PoolRemembersItsFirstSize(MemoryManager):
    def acquire_pool(self, pool):
        pool.size = vars(pool).setdefault("first_size", pool.size)
        super().acquire_pool(pool)


@fault(
    RefOverlay,
    f"{handles(3)}; manage h0; acquire; manage h1; allocate h0; allocate h1; manage h2",
)
class OldestOfferIsTaken(MemoryManager):
    def allocate(self, pool):
        self.on_offer.insert(0, pool)


@fault(
    RefOverlay,
    f"""{BUFFER}; {POOLED}; acquire; import h0 u0+0 malloc; release; acquire;
    import h0 u0+1 malloc; map h0""",
)
class OldAddressComesBackAfterRelease(OverlayHandle):
    saved = 0

    def import_(self, address, source):
        accepted = super().import_(address, source)
        if accepted and self.pool:
            self.saved = self.pool.address
        elif not accepted and source == "malloc":
            self.imported, self.saved = self.saved, 0
        return accepted


@fault(
    RefOverlay,
    f"""{BUFFER}; {handles(2)}; manage h0; import h0 u0+0 malloc; allocate h0; manage h1; acquire;
    import h0 u0+1 malloc; map h0; map h1""",
)
class ImportedHandleKeepsItsPool(OverlayHandle):
    def allocate(self):
        if not (self.pool and self.imported):
            super().allocate()


@fault(
    RefOverlay,
    f"""{BUFFER}; {POOLED}; acquire; import h0 u0+0 malloc; import h0 u0+1 malloc; release;
    acquire; map h0""",
)
class OldImportComesBackAfterRelease(OverlayHandle):
    dropped = (0, 0)

    def import_(self, address, source):
        before, accepted = self.imported, super().import_(address, source)
        if before and not self.imported and self.pool and self.pool.address:
            self.dropped = before, self.pool.address
        return accepted

    def map(self):
        old_import, pool_address = self.dropped
        is_back = old_import and not self.imported and self.pool.address != pool_address
        return old_import if is_back else super().map()


@fault(RefOverlay, f"{POOLED}; acquire; map h0; release; acquire; map h0")
class PoolAddressIsCached(OverlayHandle):
    cached = 0

    def map(self):
        if self.pool and self.pool.address and not self.imported:
            self.cached = self.cached or self.pool.address
            return self.cached
        return super().map()


@fault(RefOverlay, f"{POOLED}; {CYCLE}; {CYCLE}; {CYCLE}; end")
class ThirdReleaseLeaks(MemoryManager):
    def release(self):
        for pool in self.pools:
            pool.releases = vars(pool).get("releases", 0) + 1
            if pool.releases == 3:
                self.memory.allocate(1)
        super().release()


@fault(Ref24, f"{POOLED}; {'; '.join([CYCLE] * 8)}; acquire; map h0")
class NinthAcquireReusesAFreedBlock(Ref24MemoryManager):
    def acquire_pool(self, pool):
        super().acquire_pool(pool)
        vars(pool).setdefault("history", []).append(pool.address)

    def pointer(self, pool):
        address = super().pointer(pool)
        return pool.history[0] if len(pool.history) > 8 else address


@fault(RefOverlay, f"{handles(4)}; {on_each('manage', 'h', range(4))}; acquire; map h2; map h3")
class FourthPoolIsTheThirdAgain(MemoryManager):
    def manage(self, size):
        if len(self.pools) == 3 and not self.on_offer and not self.pools[-1].address:
            self.on_offer.append(self.pools[-1])
        return super().manage(size)


@fault(
    RefOverlay,
    f"""{handles(2)}; {handle(2, shape=4)}; manage h0; allocate h0; manage h1; allocate h1;
    manage h2; acquire; map h2""",
)
class ThirdTenantCannotGrowThePool(MemoryManager):
    def reserve(self, pool, size):
        pool.reuses = vars(pool).get("reuses", 0) + 1
        super().reserve(pool, size if pool.reuses < 2 else 0)


@fault(
    RefOverlay,
    f"{handles(2)}; manage h0; allocate h0; manage h1; acquire; destroy h0; map h1",
)
class FirstTenantTakesThePoolAlong(OverlayHandle):
    gone = False

    def manage(self):
        super().manage()
        if self.pool:
            vars(self.pool).setdefault("tenants", []).append(self)

    def map(self):
        address = super().map()
        return 0 if self.pool and not self.imported and self.pool.tenants[0].gone else address

    def destroy(self):
        self.gone = bool(self.pool and self.pool.address)
        super().destroy()


@fault(RefOverlay, f"{POOLED}; acquire; copy_in h0 01020304; allocate h0; copy_out h0")
class EndOfLifetimeWipesThePool(MemoryManager):
    def allocate(self, pool):
        super().allocate(pool)
        if pool.address:
            self.memory.write(pool.address, bytes(pool.size))


@fault(RefOverlay, f"{handles(2)}; manage h0; manage h1; acquire; end")
class DestructorFreesOnlyTheNewestPool(MemoryManager):
    def destroy(self):
        del self.pools[:-1]
        super().destroy()
