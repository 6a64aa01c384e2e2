"""Arm NN's `WorkingMemHandle`: the private memory of one execution of a network.

`workmem-legacy` and `workmem-overlay` are this class over `LegacyHandle` or `OverlayHandle`.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple, Protocol

from .errors import Abort, InvalidArgumentException, OutOfRange, Segfault
from .handles import TensorHandle

Slot = tuple[int, int]
"""A layer, and a position among its inputs or outputs."""


class Layer(NamedTuple):
    inputs: list[TensorHandle]
    outputs: list[TensorHandle]


class Input(NamedTuple):
    id: int
    reads: Sequence[Slot]


class Output(NamedTuple):
    ids: Sequence[int]
    written_by: Slot
    reads: Sequence[Slot]


class Allocator(Protocol):
    """A custom allocator, such as a `Heap`."""

    def allocate(self, size: int, alignment: int, /) -> int: ...

    def free(self, address: int, /) -> None: ...


class Block(NamedTuple):
    allocator: Allocator
    size: int
    source: str = "malloc"


class Place(NamedTuple):
    """Where one managed tensor goes: an index into the blocks, and a distance into that one."""

    block: int
    offset: int


class Layout(NamedTuple):
    layers: Sequence[Layer]
    inputs: Sequence[Input]
    outputs: Sequence[Output]
    blocks: Sequence[Block]
    places: Sequence[Place]


BLOCK_ALIGNMENT = 256


class WorkingMemHandle:
    """Owns both lists of handles, even if the constructor throws. A side is `input` or `output`."""

    def __init__(
        self,
        layout: Layout,
        managed: Sequence[TensorHandle],
        unmanaged: Sequence[TensorHandle] = (),
    ) -> None:
        self.layers = _copied(layout.layers)
        self.layers_by_guid = _copied(layout.layers)
        self.blocks = list(layout.blocks)
        self.places = list(layout.places)
        self.bases = [0] * len(self.blocks)
        self.managed = list(managed)
        self.unmanaged = list(unmanaged)
        self.is_allocated = False
        self.handles: dict[str, dict[int, TensorHandle]] = {"input": {}, "output": {}}
        self.connected: dict[str, dict[int, list[Slot]]] = {"input": {}, "output": {}}
        self.input_count = len(layout.inputs)
        self.binding_ids = [0] * (self.input_count + sum(len(each.ids) for each in layout.outputs))
        try:
            for binding in layout.inputs:
                self.bind_input(binding)
            for output in layout.outputs:
                self.bind_output(output)
        except OutOfRange:
            self.destroy_handles()
            raise

    def bind_input(self, binding: Input) -> None:
        layer, position = _unchecked(binding.reads, 0)
        self.handles["input"][binding.id] = _unchecked(self._layer(layer).inputs, position)
        self.connect("input", binding.id, binding.reads)

    def bind_output(self, binding: Output) -> None:
        layer, position = binding.written_by
        for id_ in binding.ids:
            self.handles["output"][id_] = _unchecked(self._layer(layer).outputs, position)
        if len(binding.ids) == 1:  # a tensor that feeds several outputs may not be swapped
            self.connect("output", binding.ids[0], binding.reads)

    def connect(self, side: str, id_: int, slots: Sequence[Slot]) -> None:
        for slot in slots:
            self._layer(slot[0])
            self.connected[side].setdefault(id_, []).append(slot)

    def allocate(self) -> None:
        """Take the blocks, and import each place into its handle. A refusal goes unnoticed."""
        if self.is_allocated:
            return
        self.is_allocated = True
        self.take_blocks()
        for index, place in enumerate(self.places):
            self.import_place(_unchecked(self.managed, index), place)

    def take_blocks(self) -> None:
        for index, block in enumerate(self.blocks):
            self.bases[index] = block.allocator.allocate(block.size, BLOCK_ALIGNMENT)

    def import_place(self, handle: TensorHandle, place: Place) -> None:
        handle.import_(self.bases[place.block] + place.offset, self.blocks[place.block].source)

    def free(self) -> None:
        """Release the blocks. The handles are not told, and the bases are not forgotten."""
        if self.is_allocated:
            self.is_allocated = False
            self.release_blocks()

    def release_blocks(self) -> None:
        for block, base in zip(self.blocks, self.bases, strict=True):
            if base:
                block.allocator.free(base)

    def handle(self, side: str, id_: int) -> TensorHandle:
        """The binding's own handle, whatever has been swapped in."""
        return _bound(self.handles[side], side, id_)

    def connections(self, side: str, id_: int) -> list[Slot]:
        """The input slots that read a binding."""
        return _bound(self.connected[side], side, id_)

    def swap(self, side: str, id_: int, handle: TensorHandle) -> None:
        """Put a handle into every connection of a binding."""
        for layer, position in self.connections(side, id_):
            inputs = self.layers[layer].inputs
            _unchecked(inputs, position)
            inputs[position] = handle

    def layer_at(self, index: int) -> Layer:
        """A layer as it is now, swaps included."""
        return _unchecked(self.layers, index)

    def layer_by_guid(self, guid: int) -> Layer:
        """A layer as it was declared."""
        if not 0 <= guid < len(self.layers_by_guid):
            raise Abort(f"no layer has the guid {guid}")
        return self.layers_by_guid[guid]

    def validate(self, ids: Sequence[int] = ()) -> None:
        """Copy `ids` over the front of the id vector, and check all of it."""
        if len(ids) > len(self.binding_ids):
            raise Segfault("more ids than the vector holds")
        self.binding_ids[: len(ids)] = ids
        self.validate_side("input", self.binding_ids[: self.input_count])
        self.validate_side("output", self.binding_ids[self.input_count :])

    def validate_side(self, side: str, ids: Sequence[int]) -> None:
        seen = set()
        for id_ in ids:
            if id_ in seen or id_ not in self.handles[side]:
                problem = "Duplicate" if id_ in seen else "Unknown"
                raise InvalidArgumentException(f"{problem} {side.title()} LayerBindingId: {id_}")
            seen.add(id_)

    def sync_outputs(self) -> None:
        """Map and unmap the handle in each output's first connection."""
        for (layer, position), *_ in self.connected["output"].values():
            handle = _unchecked(self.layers[layer].inputs, position)
            handle.map()
            handle.unmap()

    def destroy(self) -> None:
        """The destructor."""
        self.free()
        self.destroy_handles()

    def destroy_handles(self) -> None:
        for handle in self.unmanaged + self.managed:
            handle.destroy()

    def _layer(self, index: int) -> Layer:
        if not 0 <= index < len(self.layers):
            raise OutOfRange(f"there is no layer {index}")
        return self.layers[index]


def _copied(layers: Sequence[Layer]) -> list[Layer]:
    return [Layer(list(layer.inputs), list(layer.outputs)) for layer in layers]


def _bound[T](bindings: Mapping[int, T], side: str, id_: int) -> T:
    if id_ not in bindings:
        raise OutOfRange(f"nothing is known for the {side} {id_}")
    return bindings[id_]


def _unchecked[T](items: Sequence[T], index: int) -> T:
    """`items[index]`, where the C++ has no bounds check."""
    if not 0 <= index < len(items):
        raise Segfault(f"index {index} in a vector of {len(items)}")
    return items[index]
