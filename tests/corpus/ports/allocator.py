"""Slips in Compute Library's tensor and its memory group."""

from handlecheck.driver.builtin.acl import Acl1805, Acl2311
from handleimpl.acl import MemoryGroup1805, MemoryGroup2311, Tensor1805, Tensor2311
from handleimpl.acl.regions import Region

from ..calls import BUFFER, tensor, tensors
from ..registry import fault

T0 = tensor()
ROUND = "manage t0; allocate t0"
BOTH = "manage t0; manage t1; allocate t0; allocate t1"
SERVE = "populate; acquire"


def view(name, parent, coords=0, shape=2):
    return f"subtensor {name} {parent} coords={coords} dtype=uint8 shape={shape}"


@fault(Acl2311, f"{T0}; allocate t0; write t0 01; allocate t0; read t0 size=1")
class AllocateKeepsABlockThatFits(Tensor2311):
    def allocate(self):
        if self.group or not (self.owns_region and self.region.on_death):
            super().allocate()
        self.info.resizable = False


@fault(Acl2311, f"{BUFFER}; {T0}; {tensor(1, alignment=16)}; move t0 from=t1; import t0 u0+1")
class MoveAssignmentKeepsTheOldAlignment(Tensor2311):
    def move_from(self, source):
        before = self.info
        super().move_from(source)
        if before.dtype:
            self.info.alignment = before.alignment


@fault(Acl2311, f"{tensors(4, 4)}; manage t0; move t0 from=t1; allocate t0")
class MoveFromANonMemberKeepsMembership(Tensor2311):
    def move_from(self, source):
        group = self.group
        super().move_from(source)
        self.group = self.group or group


@fault(Acl2311, f"{tensors(4, 4)}; allocate t0; {view('t1', 't0')}; move t0 from=t1; end")
class MoveTurnsABorrowerIntoAnOwner(Tensor2311):
    def move_from(self, source):
        alive = source is not self and source.region and not source.region.destroyed
        super().move_from(source)
        if alive:
            self.owns_region = True


@fault(Acl2311, f"{BUFFER}; {T0}; {ROUND}; {SERVE}; free t0; import t0 u0+0")
class FreeingPoolMemoryEndsMembership(Tensor2311):
    def free(self):
        if self.group and self.region in (self.group.pool or ()):
            self.group = None
        super().free()


@fault(Acl2311, f"{BUFFER}; {tensor(alignment=16)}; {view('t0', 't0')}; import t0 u0+1")
class ViewInheritsTheParentsAlignment(Tensor2311):
    def init_subtensor(self, parent, coords, info):
        alignment = parent.info.alignment
        super().init_subtensor(parent, coords, info)
        self.info.alignment = alignment


@fault(Acl2311, f"{T0}; {view('t0', 't0', 2)}; {ROUND}; {SERVE}; map t0")
class LifetimeLeavesOutAViewsOffset(MemoryGroup2311):
    def finalize_memory(self, identity, target, size, alignment):
        super().finalize_memory(identity, target, size - target.info.offset, alignment)


@fault(Acl2311, f"{tensors(4, 4)}; allocate t1; {view('t1', 't0')}; map t1")
class ViewOfAnEmptyParentKeepsItsOwnBlock(Tensor2311):
    def init_subtensor(self, parent, coords, info):
        if parent.region:
            return super().init_subtensor(parent, coords, info)
        kept = self.region, self.owns_region
        self.owns_region = False
        try:
            return super().init_subtensor(parent, coords, info)
        finally:
            self.region, self.owns_region = kept


@fault(Acl2311, f"{tensors(4, 8)}; {BOTH}; {ROUND}; {SERVE}; map t0; map t1")
class TableKeepsATensorsFirstIndex(MemoryGroup2311):
    def close_round(self):
        earlier = dict(self.table)
        super().close_round()
        self.table.update(earlier)


@fault(
    Acl2311, f"{T0}; {tensor(1, alignment=128)}; {ROUND}; manage t1; allocate t1; {SERVE}; map t1"
)
class PlanRaisesAlignmentOnlyWithSize(MemoryGroup2311):
    def close_round(self):
        earlier = [(blob, blob.size, blob.alignment) for blob in self.plan]
        super().close_round()
        for blob, size, alignment in earlier:
            if blob.size == size:
                blob.alignment = alignment


@fault(Acl2311, f"{tensors(4, 4)}; {BOTH}; {ROUND}; {SERVE}; map t0; map t1")
class EqualBlobsAreNumberedFromTheBottom(MemoryGroup2311):
    def close_round(self):
        self.returned.reverse()
        super().close_round()


@fault(Acl2311, f"{tensors(4, 4)}; {ROUND}; populate; manage t1; allocate t1; acquire; map t1")
class AcquireServesThoseListedAtPopulate(MemoryGroup2311):
    listed = ()

    def populate(self):
        super().populate()
        self.listed = set(self.table)

    def serve(self, target, region):
        if target in self.listed:
            super().serve(target, region)


@fault(Acl2311, f"{T0}; {ROUND}; {SERVE}; new t1 from=t0; allocate t0; release; map t0")
class ReleaseSparesATensorWithOtherMemory(MemoryGroup2311):
    def serve(self, target, region):
        if region or target.region in self.pool:
            super().serve(target, region)


@fault(Acl1805, f"{BUFFER}; {T0}; import t0 u0+0 owning=true; new t1 from=t0; drop u0; map t1")
class MoveGivesUpTheShareInABuffer(Tensor1805):
    def import_memory(self, address, release=None):
        accepted = super().import_memory(address, release)
        if accepted and release:
            self.region.shared = True
        return accepted

    def move_from(self, source):
        super().move_from(source)
        if source is not self and self.owns_region and vars(self.region).pop("shared", False):
            release, self.region.on_death = self.region.on_death, None
            release()


@fault(
    Acl1805,
    f"""{BUFFER}; {tensors(4, 4)}; manage t0; import t0 u0+0 owning=true; import t1 u0+0; drop u0;
    map t1""",
)
class RefusedImportHoldsOnToItsShare(Tensor1805):
    held = ()

    def import_memory(self, address, release=None):
        if self.group and release:
            self.held += (release,)
            release = None
        return super().import_memory(address, release)

    def destroy(self):
        for release in self.held:
            release()
        super().destroy()


@fault(Acl1805, f"{tensors(4, 4)}; {ROUND}; {view('t1', 't0')}; {SERVE}; map t1")
class ViewOfPoolMemoryCopiesTheAddress(Tensor1805):
    def init_subtensor(self, parent, coords, info):
        super().init_subtensor(parent, coords, info)
        if parent.group and self.region in parent.group.table:
            self.region = Region(self.region.address)


@fault(
    Acl1805,
    f"""{tensors(4, 4, 8)}; manage t0; manage t1; allocate t1; manage t2; allocate t2; allocate t0;
    {SERVE}; map t2""",
)
class ReusedBlobKeepsItsFirstSize(MemoryGroup1805):
    def finalize_memory(self, identity, target, size, alignment):
        lifetime = self.lifetimes.get(identity)
        earlier = lifetime.blob.size if lifetime else 0
        super().finalize_memory(identity, target, earlier or size, alignment)


@fault(Acl1805, f"{T0}; {ROUND}; populate; release; acquire; map t0")
class IdleReleaseUnbalancesTheUseCount(MemoryGroup1805):
    uses = 0

    def acquire(self):
        self.uses += self.pool is not None
        super().acquire()

    def release(self):
        self.uses -= self.pool is not None
        super().release()

    def serve(self, target, region):
        if not region or self.uses > 0:
            super().serve(target, region)
