"""Faults in Arm NN's working memory."""

from handlecheck.driver.builtin.workmem import WorkmemLegacy, WorkmemOverlay
from handleimpl.workmem import WorkingMemHandle

from .calls import handle
from .registry import fault

H0, H1 = (handle(number, kind="importable") for number in (0, 1))
ROUND = "allocate w0; free w0"


def blocks(count):
    return "; ".join(f"block b{number} size=16 source=malloc" for number in range(count))


def placed(offset=0):
    return f"{H0}; {blocks(1)}; place b0 offset={offset}; construct w0 managed=h0"


@fault(WorkmemOverlay, f"{blocks(1)}; construct w0; allocate w0; allocate w0 fail=b0")
class SecondAllocateTakesMoreBlocks(WorkingMemHandle):
    def allocate(self):
        self.is_allocated = False
        super().allocate()


@fault(WorkmemOverlay, f"{placed()}; {ROUND}; allocate w0; map h0")
class PlacesAreImportedOnlyOnce(WorkingMemHandle):
    def import_place(self, handle, place):
        done = vars(self).setdefault("done", set())
        if handle not in done:
            done.add(handle)
            super().import_place(handle, place)


@fault(WorkmemOverlay, f"{blocks(1)}; construct w0; {ROUND}; {ROUND}; allocate w0; end")
class ThirdFreeKeepsTheBlocks(WorkingMemHandle):
    frees = 0

    def release_blocks(self):
        self.frees += 1
        if self.frees != 3:
            super().release_blocks()


@fault(WorkmemLegacy, f"{blocks(4)}; construct w0; allocate w0; end")
class FourthBlockIsNeverFreed(WorkingMemHandle):
    def release_blocks(self):
        self.bases[3:] = [0] * len(self.bases[3:])
        super().release_blocks()


@fault(WorkmemOverlay, f"{blocks(1)}; construct w0; allocate w0 fail=b0; is_allocated w0")
class FailureClearsTheFlag(WorkingMemHandle):
    def take_blocks(self):
        self.is_allocated = False
        super().take_blocks()
        self.is_allocated = True


@fault(WorkmemLegacy, f"{placed(1)}; allocate w0; map h0")
class MisalignedPlaceIsRoundedDown(WorkingMemHandle):
    def import_place(self, handle, place):
        offset = place.offset - place.offset % handle.info.element_size
        super().import_place(handle, place._replace(offset=offset))


@fault(
    WorkmemOverlay,
    f"""{H0}; {H1}; block b0 size=260 source=malloc; place b0 offset=0; place b0 offset=256;
    construct w0 managed=h0,h1; allocate w0; map h0; map h1""",
)
class OffsetIsKeptInEightBits(WorkingMemHandle):
    def import_place(self, handle, place):
        super().import_place(handle, place._replace(offset=place.offset % 256))


@fault(WorkmemOverlay, f"{handle()}; allocate h0; construct w0 unmanaged=h0; end")
class UnmanagedHandlesAreNotDestroyed(WorkingMemHandle):
    def destroy_handles(self):
        self.unmanaged.clear()
        super().destroy_handles()


@fault(
    WorkmemOverlay,
    f"""{H0}; {H1}; layer 0 in=h0,h0,h0; input id=0 reads=0:0,0:1,0:2; construct w0;
    swap w0 input 0 h1; slots w0 0 in by=index""",
)
class SwapReachesTwoConnections(WorkingMemHandle):
    def swap(self, side, id_, handle):
        for layer, position in self.connections(side, id_)[:2]:
            self.layers[layer].inputs[position] = handle


@fault(
    WorkmemLegacy,
    f"""{H0}; {H1}; layer 0 in=h0; input id=0 reads=0:0; construct w0; swap w0 input 0 h1;
    swap w0 input 0 h0; swap w0 input 0 h1; slots w0 0 in by=index""",
)
class SwappingTheSameHandleInAgainIsSkipped(WorkingMemHandle):
    def swap(self, side, id_, handle):
        history = vars(self).setdefault("history", [])
        history.append((side, id_, handle))
        if handle is self.handle(side, id_) or history.count(history[-1]) == 1:
            super().swap(side, id_, handle)
        self.connections(side, id_)


@fault(
    WorkmemOverlay,
    f"""{H0}; {H1}; layer 0 in=h0; input id=0 reads=0:0; construct w0; swap w0 input 0 h1;
    {ROUND}; slots w0 0 in by=index""",
)
class FreeUndoesSwaps(WorkingMemHandle):
    def release_blocks(self):
        super().release_blocks()
        for layer, declared in zip(self.layers, self.layers_by_guid, strict=True):
            layer.inputs[:] = declared.inputs


@fault(
    WorkmemOverlay,
    f"{H0}; layer 0 out=h0; output ids=0,1,2 from=0:0; construct w0; validate w0 ids=0,1,0",
)
class OnlyNeighboursCountAsDuplicates(WorkingMemHandle):
    def validate_side(self, side, ids):
        for at in range(len(ids)):
            super().validate_side(side, ids[max(at - 1, 0) : at + 1])


@fault(
    WorkmemOverlay,
    f"""{H0}; layer 0 in=h0; input id=1 reads=0:0; construct w0; validate w0 ids=1;
    validate w0 ids=0""",
)
class ValidationPassesForEverOnceItHas(WorkingMemHandle):
    passed = False

    def validate(self, ids=()):
        if not self.passed:
            super().validate(ids)
        self.passed = True
