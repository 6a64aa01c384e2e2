"""Construction, as pure functions: from the lines of a layout to what each binding id means."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

INPUT, OUTPUT = SIDES = ("input", "output")
NO_LAYER, NO_POSITION = "no layer", "no position"

#: The handles in one side of every layer.
Slots = tuple[tuple[str, ...], ...]


class Slot(NamedTuple):
    layer: int
    position: int

    def __str__(self) -> str:
        return f"{self.layer}:{self.position}"


class Input(NamedTuple):
    id: int
    reads: tuple[Slot, ...]


class Output(NamedTuple):
    ids: tuple[int, ...]
    writer: Slot
    reads: tuple[Slot, ...]

    @property
    def connections(self) -> tuple[Slot, ...]:
        """A tensor that feeds several outputs may not be swapped, so its readers are not kept."""
        return self.reads if len(self.ids) == 1 else ()


class Network(NamedTuple):
    ins: Slots = ()
    outs: Slots = ()
    inputs: tuple[Input, ...] = ()
    outputs: tuple[Output, ...] = ()


class Binding(NamedTuple):
    side: str
    id: int
    handle: str
    connections: tuple[Slot, ...]


def _looked_at(network: Network) -> Iterator[tuple[Slots, Slot]]:
    for line in network.inputs:
        yield from ((network.ins, slot) for slot in line.reads)
    for output in network.outputs:
        if output.ids:
            yield network.outs, output.writer
        yield from ((network.ins, slot) for slot in output.connections)


def first_flaw(network: Network) -> str | None:
    """Why construction fails, if it does. Slots that the constructor ignores are not checked."""
    for slots, slot in _looked_at(network):
        if slot.layer >= len(slots):
            return NO_LAYER
        if slot.position >= len(slots[slot.layer]):
            return NO_POSITION
    return None


def handle_at(slots: Slots, slot: Slot) -> str:
    return slots[slot.layer][slot.position]


def _declarations(network: Network) -> Iterator[Binding]:
    for line in network.inputs:
        yield Binding(INPUT, line.id, handle_at(network.ins, line.reads[0]), line.reads)
    for output in network.outputs:
        for id in output.ids:
            yield Binding(OUTPUT, id, handle_at(network.outs, output.writer), output.connections)


def bindings_of(network: Network) -> tuple[Binding, ...]:
    """An id that is declared again takes the later handle, and its connections add up."""
    found: dict[tuple[str, int], Binding] = {}
    for binding in _declarations(network):
        earlier = found.get((binding.side, binding.id))
        connections = (earlier.connections if earlier else ()) + binding.connections
        found[binding.side, binding.id] = binding._replace(connections=connections)
    return tuple(found.values())


def declared_ids(network: Network) -> tuple[list[int], list[int]]:
    """Those of the inputs and those of the outputs, with repeats."""
    inputs = [line.id for line in network.inputs]
    return inputs, [id for output in network.outputs for id in output.ids]


def swapped(slots: Slots, connections: Iterable[Slot], handle: str) -> Slots:
    layers = [list(layer) for layer in slots]
    for slot in connections:
        layers[slot.layer][slot.position] = handle
    return tuple(map(tuple, layers))
