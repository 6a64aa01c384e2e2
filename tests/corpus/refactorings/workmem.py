"""Slips in Arm NN's working memory."""

from handlecheck.driver.builtin.workmem import WorkmemLegacy, WorkmemOverlay
from handleimpl.errors import InvalidArgumentException
from handleimpl.workmem import WorkingMemHandle

from ..calls import handle
from ..registry import fault

H0, H1 = (handle(number, kind="importable") for number in (0, 1))
B0, B1 = (f"block b{number} size=16 source=malloc" for number in (0, 1))
INPUT = "input id=0 reads=0:0"
LOOP = "layer 0 in=h0 out=h0; output ids=0 from=0:0 reads=0:0"
ODD_FIRST = f"{H0}; {H1}; {B0}; place b0 offset=1; place b0 offset=0; construct w0 managed=h0,h1"


@fault(WorkmemLegacy, f"{ODD_FIRST}; allocate w0; map h1")
class RefusedPlaceEndsTheImportLoop(WorkingMemHandle):
    def take_blocks(self):
        self.accepted = True
        super().take_blocks()

    def import_place(self, handle, place):
        address, source = self.bases[place.block] + place.offset, self.blocks[place.block].source
        self.accepted = self.accepted and handle.import_(address, source)


@fault(WorkmemOverlay, f"{ODD_FIRST}; allocate w0; map h0")
class PlacesAreSortedWithoutTheirHandles(WorkingMemHandle):
    def take_blocks(self):
        self.places.sort()
        super().take_blocks()


@fault(
    WorkmemOverlay,
    f"{H0}; {H1}; {LOOP}; construct w0; swap w0 output 0 h1; slots w0 0 out by=index",
)
class OutputSwapAlsoRewritesTheProducer(WorkingMemHandle):
    def bind_output(self, binding):
        super().bind_output(binding)
        vars(self).setdefault("producers", {}).update((n, binding.written_by) for n in binding.ids)

    def swap(self, side, id_, handle):
        super().swap(side, id_, handle)
        if side == "output":
            layer, position = self.producers[id_]
            self.layers[layer].outputs[position] = handle


@fault(
    WorkmemLegacy,
    f"{H0}; layer 0 in=h0,h0; input id=0 reads=0:1,0:0; construct w0; connections w0 input 0",
)
class ConnectionsAreKeptInSlotOrder(WorkingMemHandle):
    def connect(self, side, id_, slots):
        super().connect(side, id_, slots)
        self.connected[side].get(id_, []).sort()


@fault(WorkmemOverlay, f"{H0}; {LOOP}; construct w0; allocate w0; free w0; sync w0")
class FreeDropsTheListOfOutputsToSync(WorkingMemHandle):
    dropped = False

    def take_blocks(self):
        self.dropped = False
        super().take_blocks()

    def release_blocks(self):
        self.dropped = True
        super().release_blocks()

    def sync_outputs(self):
        if not self.dropped:
            super().sync_outputs()


@fault(
    WorkmemLegacy,
    f"{H0}; {H1}; layer 0 in=h0; {INPUT}; construct w0; swap w0 input 0 h1; handle w0 input 0",
)
class InputHandleIsReadFromItsFirstSlot(WorkingMemHandle):
    def handle(self, side, id_):
        own = super().handle(side, id_)
        if side == "output":
            return own
        layer, position = self.first_slots[id_]
        return self.layers[layer].inputs[position]

    def bind_input(self, binding):
        super().bind_input(binding)
        vars(self).setdefault("first_slots", {})[binding.id] = binding.reads[0]


@fault(
    WorkmemOverlay,
    f"{H0}; layer 0 in=h0 out=h0; {INPUT}; output ids=0 from=0:0; construct w0; validate w0",
)
class InputMarksAreNotClearedBeforeOutputs(WorkingMemHandle):
    def validate_side(self, side, ids):
        inputs = self.binding_ids[: self.input_count] if side == "output" else ()
        for at, id_ in enumerate(ids):
            super().validate_side(side, ids[: at + 1])
            if id_ in inputs:
                super().validate_side(side, [id_, id_])


@fault(WorkmemLegacy, f"{H0}; layer 0 in=h0; {INPUT}; construct w0; validate w0 ids=1; validate w0")
class IdsAreStoredOnlyIfTheyPass(WorkingMemHandle):
    def validate(self, ids=()):
        before = list(self.binding_ids)
        try:
            super().validate(ids)
        except InvalidArgumentException:
            self.binding_ids = before
            raise


@fault(WorkmemLegacy, f"{B0}; {B1}; construct w0; allocate w0 fail=b1; end")
class BasesAreStoredOnlyOnceAllAreTaken(WorkingMemHandle):
    def take_blocks(self):
        self.bases = [block.allocator.allocate(block.size, 256) for block in self.blocks]


@fault(
    WorkmemOverlay,
    f"""{H0}; allocate h0; {B0}; place b0 offset=0; construct w0 managed=h0; allocate w0; free w0;
    map h0""",
)
class FreeSendsHandlesBackToOwnStorage(WorkingMemHandle):
    def release_blocks(self):
        super().release_blocks()
        for each in self.managed[: len(self.places)]:
            if each.storage:
                each.import_(0, "malloc")


@fault(
    WorkmemOverlay,
    f"""{H0}; {H1}; layer 0 in=h0,h0 out=h0; {INPUT}; output ids=0 from=0:0 reads=0:1;
    construct w0; swap w0 input 0 h1; slots w0 0 in by=index""",
)
class SwapTableIsKeyedByIdAlone(WorkingMemHandle):
    def swap(self, side, id_, handle):
        self.connections(side, id_)
        for each in ("input", "output"):
            if id_ in self.connected[each]:
                super().swap(each, id_, handle)


@fault(WorkmemLegacy, f"{handle()}; allocate h0; {INPUT}; construct w0 managed=h0; end")
class ThrowingConstructorLeaksItsHandles(WorkingMemHandle):
    constructed = False

    def __init__(self, layout, managed, unmanaged=()):
        super().__init__(layout, managed, unmanaged)
        self.constructed = True

    def destroy_handles(self):
        if self.constructed:
            super().destroy_handles()
