"""Slips in Arm NN's working memory."""

from handlecheck.driver.builtin.workmem import WorkmemLegacy, WorkmemOverlay
from handleimpl.workmem import WorkingMemHandle

from ..calls import handle
from ..registry import fault

H0, H1 = (handle(number, kind="importable") for number in (0, 1))
B0, B1 = (f"block b{number} size=16 source=malloc" for number in (0, 1))
PLACED = "place b0 offset=0; construct w0 managed=h0"
LOOP = "layer 0 in=h0 out=h0; output ids=0 from=0:0 reads=0:0"


@fault(WorkmemLegacy, f"{H0}; {B0}; {B1}; {PLACED}; allocate w0 fail=b1; map h0")
class PlacesAreImportedBlockByBlock(WorkingMemHandle):
    def take_blocks(self):
        for index, block in enumerate(self.blocks):
            self.bases[index] = block.allocator.allocate(block.size, 256)
            for owner, place in zip(self.managed, self.places, strict=False):
                if place.block == index:
                    self.import_place(owner, place)


@fault(WorkmemOverlay, f"{B0}; {B1}; construct w0; allocate w0 fail=b1; held")
class FailedAllocateGivesBackEarlierBlocks(WorkingMemHandle):
    def take_blocks(self):
        before = list(self.bases)
        try:
            super().take_blocks()
        except MemoryError:
            for index, block in enumerate(self.blocks):
                if self.bases[index] != before[index]:
                    block.allocator.free(self.bases[index])
                    self.bases[index] = 0
            raise


@fault(
    WorkmemLegacy,
    f"{H0}; layer 0 in=h0; input id=0 reads=0:0; input id=0 reads=0:0; construct w0;"
    " connections w0 input 0",
)
class SecondLineForAnIdReplacesItsConnections(WorkingMemHandle):
    def connect(self, side, id_, slots):
        if slots:
            self.connected[side].pop(id_, None)
        super().connect(side, id_, slots)


@fault(
    WorkmemOverlay,
    f"{H0}; {B0}; block b1 size=16 source=dmabuf; {PLACED}; allocate w0; map h0",
)
class EveryPlaceTakesTheLastBlocksSource(WorkingMemHandle):
    def import_place(self, handle, place):
        handle.import_(self.bases[place.block] + place.offset, self.blocks[-1].source)


@fault(WorkmemLegacy, f"{B0}; {B1}; place b0 offset=0; construct w0; allocate w0 fail=b1")
class BlocksAfterTheLastPlacedOneAreSkipped(WorkingMemHandle):
    def __init__(self, layout, managed, unmanaged=()):
        if layout.places:
            used = max(place.block for place in layout.places) + 1
            layout = layout._replace(blocks=layout.blocks[:used])
        super().__init__(layout, managed, unmanaged)


@fault(
    WorkmemOverlay,
    f"{H0}; {H1}; allocate h0; {LOOP}; construct w0; sync w0; swap w0 output 0 h1; sync w0",
)
class SyncKeepsItsFirstListOfHandles(WorkingMemHandle):
    to_sync = None

    def sync_outputs(self):
        if self.to_sync is None:
            firsts = (slots[0] for slots in self.connected["output"].values())
            self.to_sync = [self.layers[layer].inputs[position] for layer, position in firsts]
        for each in self.to_sync:
            each.map()
            each.unmap()


@fault(
    WorkmemOverlay,
    f"{H0}; allocate h0; {LOOP}; output ids=1 from=0:0 reads=0:0; construct w0; sync w0",
)
class SyncVisitsASharedHandleOnce(WorkingMemHandle):
    def sync_outputs(self):
        firsts = (slots[0] for slots in self.connected["output"].values())
        for each in dict.fromkeys(self.layers[layer].inputs[at] for layer, at in firsts):
            each.map()
            each.unmap()


@fault(
    WorkmemLegacy,
    f"""{H0}; {H1}; layer 0 in=h0,h0; input id=0 reads=0:0; construct w0; swap w0 input 0 h1;
    slots w0 0 in by=index""",
)
class SwapReplacesByValueWithinALayer(WorkingMemHandle):
    def swap(self, side, id_, handle):
        for layer, position in self.connections(side, id_):
            inputs = self.layers[layer].inputs
            old = inputs[position]
            inputs[:] = [handle if each is old else each for each in inputs]


@fault(
    WorkmemLegacy,
    f"""{H0}; layer 0 out=h0; output ids=0,1 from=0:0; construct w0; validate w0 ids=0,0;
    validate w0 ids=0,1""",
)
class FailedValidationLeavesItsMarks(WorkingMemHandle):
    def validate_side(self, side, ids):
        marks = vars(self).setdefault("marks", {}).setdefault(side, [])
        for id_ in ids:
            super().validate_side(side, [*marks, id_])
            marks.append(id_)
        marks.clear()


@fault(
    WorkmemOverlay,
    f"{H0}; {B0}; {PLACED}; allocate w0; import h0 null malloc; free w0; allocate w0; map h0",
)
class LaterRoundMovesOnlyHandlesStillInPlace(WorkingMemHandle):
    def import_place(self, handle, place):
        given = vars(self).setdefault("given", {})
        if given.get(handle, handle.imported) == handle.imported:
            super().import_place(handle, place)
            given[handle] = handle.imported


@fault(
    WorkmemLegacy,
    f"""{H0}; layer 0 in=h0; input id=1 reads=0:0; construct w0; validate w0 ids=1; allocate w0;
    free w0; validate w0""",
)
class FreeZeroesTheIdVector(WorkingMemHandle):
    def release_blocks(self):
        super().release_blocks()
        self.binding_ids = [0] * len(self.binding_ids)


@fault(
    WorkmemOverlay,
    f"""{H0}; {H1}; layer 0 in=h0; input id=0 reads=0:0; {B0}; {PLACED}; swap w0 input 0 h1;
    allocate w0; map h0""",
)
class PlaceGoesToTheHandleSwappedIn(WorkingMemHandle):
    def import_place(self, handle, place):
        stand_ins = (
            now
            for layer, declared in zip(self.layers, self.layers_by_guid, strict=True)
            for now, own in zip(layer.inputs, declared.inputs, strict=True)
            if own is handle
        )
        super().import_place(next(stand_ins, handle), place)
