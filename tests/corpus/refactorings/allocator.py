"""Slips in Compute Library's tensor and its memory group."""

from handlecheck.driver.builtin.acl import Acl1805, Acl2311
from handleimpl.acl import MemoryGroup1805, MemoryGroup2311, Tensor1805, Tensor2311
from handleimpl.acl.groups import Blob
from handleimpl.acl.regions import Region
from handleimpl.dtypes import ELEMENT_SIZES

from ..calls import BUFFER, tensor, tensors
from ..registry import fault

T0 = tensor()
ROUND = "manage t0; allocate t0"
BOTH = "manage t0; manage t1; allocate t0; allocate t1"
SERVE = "populate; acquire"


def view(name, parent, coords=0, shape=2):
    return f"subtensor {name} {parent} coords={coords} dtype=uint8 shape={shape}"


@fault(Acl2311, f"{T0}; manage t0; new t1 from=t0; allocate t1")
class MovePointsTheOwnerAtTheTarget(Tensor2311):
    def move_from(self, source):
        super().move_from(source)
        if source is not self:
            self.identity = self


@fault(Acl2311, f"{T0}; {view('t0', 't0', 1)}; free t0; info t0 offset")
class FreeResetsAViewsOffset(Tensor2311):
    def free(self):
        super().free()
        self.info.offset = 0


@fault(Acl2311, f"{tensor(dtype='float32')}; {view('t0', 't0', 1)}; info t0 offset")
class FirstCoordinateIsScaledByTheViewsType(Tensor2311):
    def init_subtensor(self, parent, coords, info):
        error = sum(coords[:1]) * (ELEMENT_SIZES[info.dtype] - parent.info.stride(0))
        super().init_subtensor(parent, coords, info)
        self.info.offset += error
        self.info.size += error


@fault(Acl2311, f"{tensors(8, 4)}; {BOTH}; {ROUND}; {SERVE}; map t0; map t1")
class BlobsAreNumberedByRisingSize(MemoryGroup2311):
    def close_round(self):
        self.returned.reverse()
        for index, blob in enumerate(sorted(self.returned, key=lambda each: each.size)):
            if index == len(self.plan):
                self.plan.append(Blob())
            self.plan[index].grow(blob.size, blob.alignment)
            self.table.update((lifetime.target, index) for lifetime in blob.lifetimes)
        self.returned.clear()
        self.lifetimes.clear()


@fault(
    Acl2311,
    f"""{tensors(0, 0, 4, 4)}; manage t2; {BOTH}; manage t3; allocate t3; allocate t2; {SERVE};
    map t0""",
)
class ReturnedBlobsAreAQueue(MemoryGroup2311):
    def pick_blob(self):
        return self.returned.pop(0) if self.returned else Blob()


@fault(Acl2311, f"{tensors(4, 4)}; {ROUND}; manage t1; allocate t1; {SERVE}; map t0")
class EachRoundStartsAFreshTable(MemoryGroup2311):
    def close_round(self):
        self.table.clear()
        super().close_round()


@fault(
    Acl2311, f"{BUFFER}; {tensors(4, 4)}; allocate t0; {view('t1', 't0')}; import t1 u0+0; map t0"
)
class ImportIntoAViewRepointsTheParentsRegion(Tensor2311):
    def import_memory(self, address):
        borrowed = not self.owns_region and self.region
        accepted = super().import_memory(address)
        if accepted and borrowed:
            borrowed.address = self.region.address
        return accepted


@fault(Acl2311, f"{T0}; {ROUND}; free t0; {SERVE}; map t0")
class FreeStrikesAMemberOffTheTable(Tensor2311):
    def free(self):
        if self.group:
            self.group.table.pop(self, None)
        super().free()


@fault(Acl2311, f"{tensors(4, 4)}; {BOTH}; {SERVE}; read t0 size=1")
class OnlyTheFirstBlobIsCleared(MemoryGroup2311):
    def make_region(self, blob):
        if blob is self.plan[0] or not blob.size:
            return super().make_region(blob)
        address = self.memory.allocate(blob.size, blob.alignment)
        return Region(address, lambda: self.memory.free(address))


@fault(Acl2311, f"{tensor(0, 8, alignment=128)}; {tensor(1)}; {BOTH}; {SERVE}; map t0")
class SizesAreSortedWithoutTheirAlignments(MemoryGroup2311):
    def close_round(self):
        stack = self.returned[::-1]
        alignments = [blob.alignment for blob in stack]
        for at, blob in enumerate(sorted(stack, key=lambda each: -each.size)):
            blob.alignment = alignments[at]
        super().close_round()


@fault(Acl2311, f"{tensors(4, 4)}; manage t0; manage t1; allocate t0; resizable t0")
class MembersAreFixedOnlyWhenTheRoundCloses(Tensor2311):
    def allocate(self):
        resizable = self.info.resizable
        lifetimes = list(self.group.lifetimes.values()) if self.group else []
        super().allocate()
        if self.group and self.group.running:
            self.info.resizable = resizable
        else:
            for lifetime in lifetimes:
                lifetime.target.info.resizable = False


@fault(
    Acl1805,
    f"""{tensors(4, 4, 4)}; manage t0; manage t1; allocate t1; manage t2; allocate t2; allocate t0;
    {SERVE}; release; map t1""",
)
class ReleaseClearsOneTenantOfEachBlob(MemoryGroup1805):
    def release(self):
        if self.acquired:
            self.acquired = False
            for target in {index: target for target, index in self.table.items()}.values():
                self.serve(target, None)


@fault(Acl1805, f"{BUFFER}; {T0}; import t0 u0+0; {view('t0', 't0')}; map t0")
class CallersRegionIsTakenOverByAPlainImport(Tensor1805):
    def import_memory(self, address, release=None):
        accepted = super().import_memory(address, release)
        self.owns_region |= accepted
        return accepted


@fault(Acl1805, f"{tensors(4, 4)}; {ROUND}; manage t1; allocate t1")
class IgnoredManageStillMakesAMember(MemoryGroup1805):
    def manage(self, tensor):
        super().manage(tensor)
        tensor.group = self


@fault(Acl1805, f"{tensors(4, 4)}; allocate t0; move t0 from=t1; map t1")
class MoveAssignmentSwapsTheRegions(Tensor1805):
    def move_from(self, source):
        if source is not self:
            region, owned, self.owns_region = self.region, self.owns_region, False
            super().move_from(source)
            source.set_region(region, owned)


@fault(Acl1805, f"{T0}; {ROUND}; {SERVE}; release; resizable t0")
class ReleaseMakesMembersResizable(MemoryGroup1805):
    members = ()

    def close_round(self):
        self.members = list(self.lifetimes)
        super().close_round()

    def release(self):
        for member in self.members if self.acquired else ():
            member.info.resizable = True
        super().release()


@fault(Acl1805, f"{T0}; allocate t0; write t0 01; free t0; allocate t0; read t0 size=1")
class ElementBaseIsCachedAcrossFree(Tensor1805):
    base = 0

    def element_address(self, coords=()):
        address = super().element_address(coords)
        if self.group or not self.owns_region:
            return address
        self.base = self.base or self.buffer()
        return self.base + self.offset_of(coords)

    def import_memory(self, address, release=None):
        self.base = 0
        return super().import_memory(address, release)

    def move_from(self, source):
        self.base = source.base = 0
        super().move_from(source)


@fault(Acl1805, f"{tensors(4, 4)}; {BOTH}; {SERVE}; map t0; map t1")
class PoolBlocksAreKeyedBySize(MemoryGroup1805):
    def make_region(self, blob):
        made = vars(self).setdefault("made", {})
        if blob.size in made:
            return Region(made[blob.size].address)
        return made.setdefault(blob.size, super().make_region(blob))
