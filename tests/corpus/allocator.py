"""Faults in Compute Library's tensor: own memory, imports, views and moves."""

from handlecheck.driver.builtin.acl import Acl1805, Acl2311
from handleimpl.acl import Tensor1805, Tensor2311

from .calls import BUFFER, tensor, tensors
from .registry import fault

T0 = tensor()


def view(name, parent, coords, shape):
    return f"subtensor {name} {parent} coords={coords} dtype=uint8 shape={shape}"


@fault(Acl2311, f"{tensor(alignment=128)}; allocate t0; map t0")
class OwnAlignmentStopsAtSixtyFour(Tensor2311):
    def block_alignment(self):
        return super().block_alignment() if self.group else min(super().block_alignment(), 64)


@fault(Acl2311, f"{BUFFER}; {tensor(alignment=32)}; import t0 u0+16")
class ImportChecksOnlySixteenOfThirtyTwo(Tensor2311):
    def can_import(self, address):
        lax = self.info.alignment == 32 and address % 32 == 16
        return super().can_import(address + 16 * lax)


@fault(Acl2311, f"{T0}; allocate t0; allocate t0; read t0 size=1")
class SecondBlockIsNotCleared(Tensor2311):
    blocks = 0

    def allocate(self):
        super().allocate()
        self.blocks += 1
        if self.blocks > 1 and not self.group and self.info.size:
            self.memory.write(self.buffer(), b"\xa5")


@fault(Acl2311, f"{tensor(shape=4097)}; allocate t0; read t0 size=1 at=4096")
class OnlyTheFirstPageIsCleared(Tensor2311):
    def allocate(self):
        super().allocate()
        if not self.group and self.info.size > 4096:
            self.memory.write(self.buffer() + 4096, b"\xa5" * (self.info.size - 4096))


@fault(Acl2311, f"{BUFFER}; {T0}; import t0 u0+0; free t0; resizable t0")
class FreedImportStaysFixed(Tensor2311):
    def free(self):
        imported = self.owns_region and self.region.address and not self.region.on_death
        super().free()
        self.info.resizable = not imported


@fault(Acl2311, f"{T0}; allocate t0; import t0 null; map t0")
class RefusedImportFreesOwnBlock(Tensor2311):
    def import_memory(self, address):
        if not self.group:
            self.clear_region()
        return super().import_memory(address)


@fault(Acl2311, f"{tensor(shape='1x1x1x2')}; {view('t0', 't0', '0,0,0,1', '1')}; info t0 offset")
class OffsetIgnoresTheFourthCoordinate(Tensor2311):
    def offset_of(self, coords):
        super().offset_of(coords)
        return super().offset_of(coords[:3])


@fault(Acl2311, f"{T0}; {view('t0', 't0', 1, 2)}; {view('t0', 't0', 0, 1)}; info t0 offset")
class ViewOfAViewForgetsTheOffset(Tensor2311):
    def init_subtensor(self, parent, coords, info):
        inherited = parent.info.offset
        super().init_subtensor(parent, coords, info)
        self.info.offset -= inherited


@fault(Acl2311, f"{tensors(4, 4)}; allocate t0; {view('t1', 't0', 0, 2)}; free t1; map t0")
class FreeingAViewFreesItsParent(Tensor2311):
    parent = None

    def init_subtensor(self, parent, coords, info):
        super().init_subtensor(parent, coords, info)
        self.parent = parent

    def free(self):
        if self.parent and self.region and self.parent.region is self.region:
            self.parent.clear_region()
        super().free()

    def destroy(self):
        self.parent = None
        super().destroy()


@fault(Acl2311, f"{tensors(4, 4)}; allocate t0; allocate t1; move t0 from=t1; end")
class MoveOverABlockLeaksIt(Tensor2311):
    def move_from(self, source):
        if source is not self and source.buffer():
            self.owns_region = False
        super().move_from(source)


@fault(Acl2311, f"{T0}; allocate t0; move t0 from=t0; map t0")
class SelfMoveLosesTheBlock(Tensor2311):
    def move_from(self, source):
        super().move_from(source)
        source.clear_region()


@fault(Acl2311, f"{T0}; allocate t0; new t1 from=t0; move t0 from=t1; read t0 size=1")
class MovingBackSpoilsTheBytes(Tensor2311):
    came_from = None

    def move_from(self, source):
        super().move_from(source)
        if source.came_from is self is not source and self.owns_region and self.buffer():
            first = self.memory.span(self.buffer(), 1)
            first[0] ^= 1
        self.came_from = source


@fault(
    Acl1805,
    f"{BUFFER}; {T0}; import t0 u0+0 owning=true; import t0 u0+0; drop u0; map t0",
)
class ReplacedShareIsNeverGivenUp(Tensor1805):
    sharing = False

    def import_memory(self, address, release=None):
        if self.sharing and address and not self.group and self.region.address == address:
            self.region.on_death = None
        self.sharing = release is not None
        return super().import_memory(address, release)


@fault(Acl1805, f"{T0}; allocate t0; free t0; allocate t0; free t0; allocate t0; map t0")
class ThirdBlockIsHalfTheSize(Tensor1805):
    blocks = 0

    def allocate(self):
        size = self.info.size
        self.blocks += not self.buffer()
        self.info.size = size - size // 2 if self.blocks == 3 and not self.group else size
        try:
            super().allocate()
        finally:
            self.info.size = size
