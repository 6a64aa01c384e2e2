"""Faults in Compute Library's memory group."""

from handlecheck.driver.builtin.acl import Acl1805, Acl2311
from handleimpl.acl import MemoryGroup1805, MemoryGroup2311
from handleimpl.acl.groups import Blob
from handleimpl.acl.regions import Region

from .calls import on_each, tensor, tensors
from .registry import fault

ROUND = "manage t0; allocate t0"
SERVE = "populate; acquire"


def overlapping(count):
    return "; ".join(on_each(op, "t", range(count)) for op in ("manage", "allocate"))


@fault(Acl2311, f"{tensor(alignment=128)}; {ROUND}; {SERVE}; map t0")
class PoolIgnoresAlignment(MemoryGroup2311):
    def make_region(self, blob):
        return Region.allocate(self.memory, blob.size, 64)


@fault(
    Acl2311,
    f"{tensor(alignment=128)}; {tensor(1)}; {ROUND}; manage t1; allocate t1; {SERVE}; map t0",
)
class BlobTakesTheLastAlignment(MemoryGroup2311):
    def finalize_memory(self, identity, target, size, alignment):
        super().finalize_memory(identity, target, size, alignment)
        if not self.running:
            self.plan[self.table[target]].alignment = max(alignment, 64)


@fault(Acl2311, f"{tensors(8, 4)}; {ROUND}; manage t1; allocate t1; {SERVE}; map t0")
class LaterRoundShrinksThePlan(MemoryGroup2311):
    def close_round(self):
        for blob in self.plan[: len(self.returned)]:
            blob.size = 0
        super().close_round()


@fault(
    Acl2311,
    f"""{tensors(4, 4, 4)}; manage t0; manage t1; allocate t1; manage t2; allocate t2; allocate t0;
    {SERVE}; map t1; map t2""",
)
class BlobsAreNeverReused(MemoryGroup2311):
    def pick_blob(self):
        return Blob()


@fault(Acl2311, f"{tensors(4, 4, 4, 4)}; {overlapping(4)}; {SERVE}; map t0; map t1")
class FourthBlobIsTheThirdAgain(MemoryGroup2311):
    def close_round(self):
        super().close_round()
        self.table = {target: min(index, 2) for target, index in self.table.items()}


@fault(Acl2311, f"{tensors(4, 4)}; {overlapping(2)}; {SERVE}; release; map t0")
class ReleaseServesOnlyTheFirstBlob(MemoryGroup2311):
    def serve(self, target, region):
        if region or not self.table[target]:
            super().serve(target, region)


@fault(Acl2311, f"{tensor()}; {ROUND}; {SERVE}; write t0 01; release; acquire; read t0 size=1")
class ReleaseWipesThePool(MemoryGroup2311):
    def release(self):
        for region in self.pool if self.acquired else ():
            if region.address:
                self.memory.write(region.address, bytes(1))
        super().release()


@fault(Acl1805, f"{tensor()}; {ROUND}; {SERVE}; release; acquire; release; acquire; map t0")
class ThirdAcquireServesNobody(MemoryGroup1805):
    acquires = 0

    def acquire(self):
        self.acquires += bool(self.table) and self.pool is not None
        super().acquire()

    def serve(self, target, region):
        super().serve(target, None if self.acquires == 3 else region)


@fault(Acl1805, f"{tensors(4, 4)}; {overlapping(2)}; populate; end")
class DestructorFreesOnlyTheFirstBlob(MemoryGroup1805):
    def destroy(self):
        self.pool = self.pool and self.pool[:1]
        super().destroy()
