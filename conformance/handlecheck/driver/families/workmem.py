"""The `workmem` family: Arm NN's working memory handle."""

import re
from collections.abc import Sequence
from typing import Any, ClassVar

from handleimpl.workmem import Block, Input, Layer, Layout, Output, Place, Slot

from .. import replies
from ..adapter import Unsupported
from ..derivation import Derivation, Probe
from ..replies import Step
from ..requests import Arguments
from ..world import World
from .handle import BasicHandleAdapter

_COMPLAINT = re.compile(r"(duplicate|unknown) (input|output)\b.*?(-?\d+)")


class BadAlloc(MemoryError):
    """What a block's allocator raises when the trace tells it to fail."""


class WorkmemAdapter[H, W](BasicHandleAdapter[H]):
    """Adapts tensor handles `H` and a working memory `W`. A side is `input` or `output`.

    `new`, `destroy`, `construct` and `destroy_memory` are required.
    """

    def construct(self, layout: Layout, managed: list[H], unmanaged: list[H]) -> W:
        """Take over both lists of handles, and destroy them if construction fails."""
        raise Unsupported

    def destroy_memory(self, memory: W) -> None:
        raise Unsupported

    def allocate_memory(self, memory: W) -> None:
        """Take each of the layout's blocks from that block's allocator."""
        raise Unsupported

    def free(self, memory: W) -> None:
        raise Unsupported

    def is_allocated(self, memory: W) -> bool:
        raise Unsupported

    def handle(self, memory: W, side: str, id_: int) -> H:
        raise Unsupported

    def connections(self, memory: W, side: str, id_: int) -> Sequence[Slot]:
        raise Unsupported

    def swap(self, memory: W, side: str, id_: int, handle: H) -> None:
        raise Unsupported

    def slots(self, memory: W, layer: int, by_guid: bool) -> tuple[Sequence[H], Sequence[H]]:
        """A layer's inputs and outputs."""
        raise Unsupported

    def validate(self, memory: W, ids: Sequence[int]) -> None:
        """A complaint is read from the exception's text, such as `Unknown Output id: 5`."""
        raise Unsupported

    def sync(self, memory: W) -> Sequence[H]:
        """Synchronise the outputs, and return the handles that were mapped and unmapped."""
        raise Unsupported


class _Allocator:
    """The custom allocator of one block."""

    def __init__(self, world: WorkmemWorld, name: str) -> None:
        self._world = world
        self._name = name

    def allocate(self, size: int, alignment: int) -> int:
        if self._name == self._world.failing:
            raise BadAlloc
        address = self._world.heap.allocate(size, alignment)
        self._world.held[address] = size
        self._world.held_bytes += size
        return address

    def free(self, address: int) -> None:
        self._world.held_bytes -= self._world.held.pop(address, 0)
        self._world.heap.free(address)


class WorkmemWorld(World[WorkmemAdapter[Any, Any]]):
    base = WorkmemAdapter
    package = "workmem"
    signatures: ClassVar = {"allocate": ("object",)}
    own_operations = ("layer", "input", "output", "block", "place", "held", "complaint")
    required = ("new", "destroy", "construct", "destroy_memory")

    def __init__(self, adapter: WorkmemAdapter[Any, Any], own_process: bool) -> None:
        super().__init__(adapter, own_process)
        self.thrown[BadAlloc] = "throws bad_alloc"
        self._allocate_handle = Derivation(self, self.family.ops["allocate"])
        self.failing: str | None = None
        self.held: dict[int, int] = {}
        self.held_bytes = 0
        self._layout: Any = None
        self._block_numbers: dict[str, int] = {}
        self._owned: dict[str, tuple[str, ...]] = {}
        self._complaints: dict[str, str] = {}

    def begin(self) -> None:
        self._layout = Layout([], [], [], [], [])
        self.held_bytes = 0
        for table in (self.held, self._block_numbers, self._owned, self._complaints):
            table.clear()
        super().begin()

    def destroy(self, name: str, doomed: Any) -> str:
        if name not in self._owned:
            return super().destroy(name, doomed)
        self._forget(self._owned.pop(name))
        return replies.void(self.adapter.destroy_memory, doomed)

    def _forget(self, names: tuple[str, ...]) -> None:
        for name in names:
            self.objects.pop(name, None)

    def on_layer(self, arguments: Arguments) -> Step:
        inputs, outputs = arguments["in"], arguments["out"]
        return lambda: _add(self._layout.layers, Layer(self.get_all(inputs), self.get_all(outputs)))

    def on_input(self, arguments: Arguments) -> Step:
        binding = Input(arguments["id"], arguments["reads"])
        return lambda: _add(self._layout.inputs, binding)

    def on_output(self, arguments: Arguments) -> Step:
        binding = Output(arguments["ids"], arguments["from"], arguments["reads"])
        return lambda: _add(self._layout.outputs, binding)

    def on_block(self, arguments: Arguments) -> Step:
        name = arguments["block"]
        block = Block(_Allocator(self, name), arguments["size"], arguments["source"])

        def step() -> str:
            self._block_numbers[name] = len(self._layout.blocks)
            return _add(self._layout.blocks, block)

        return step

    def on_place(self, arguments: Arguments) -> Step:
        block, offset, numbers = arguments["block"], arguments["offset"], self._block_numbers
        return lambda: (
            _add(self._layout.places, Place(numbers[block], offset))
            if block in numbers
            else "skipped"
        )

    def on_construct(self, arguments: Arguments) -> Step:
        name, managed, unmanaged = arguments["memory"], arguments["managed"], arguments["unmanaged"]

        def step() -> str:
            lists = self.get_all(managed), self.get_all(unmanaged)
            try:
                memory = self.adapter.construct(self._layout, *lists)
            except Exception:
                self._forget(managed + unmanaged)
                raise
            self._owned[name] = managed + unmanaged
            return self.keep(name, self.need(0, 0, 0), memory)

        return step

    def on_allocate(self, arguments: Arguments) -> Step | Probe:
        name = arguments["object"]
        if not name.startswith("w"):
            return self._allocate_handle.compile(arguments)

        def step() -> str:
            memory, self.failing = self.get(name), arguments["fail"]
            try:
                return replies.void(self.adapter.allocate_memory, memory)
            finally:
                self.failing = None

        return step

    def on_held(self, arguments: Arguments) -> Step:
        return lambda: str(self.held_bytes)

    def on_slots(self, arguments: Arguments) -> Step:
        name, layer, by_guid = arguments["memory"], arguments["layer"], arguments["by"] == "guid"
        side = 1 if arguments["side"] == "out" else 0

        def step() -> str:
            sides = self.adapter.slots(self.get(name), layer, by_guid)
            if not isinstance(sides, list | tuple) or len(sides) != 2:
                raise replies.WrongType(sides, "a pair of inputs and outputs")
            return self.names_of(sides[side])

        return step

    def on_connections(self, arguments: Arguments) -> Step | Probe:
        def render(slots: object) -> str:
            written = (replies.numbers(slot).replace(",", ":") for slot in replies.items(slots))
            return ",".join(written) or "ok"

        return Derivation(self, self.family.ops["connections"], render=render).compile(arguments)

    def on_validate(self, arguments: Arguments) -> Step:
        name = arguments["memory"]

        def step() -> str:
            memory = self.get(name)
            self._complaints.pop(name, None)
            try:
                return replies.void(self.adapter.validate, memory, arguments["ids"])
            except Exception as error:
                found = _COMPLAINT.search(str(error).lower())
                self._complaints[name] = ",".join(found.groups()) if found else "unsupported"
                raise

        return step

    def on_complaint(self, arguments: Arguments) -> Step:
        name = arguments["memory"]
        return lambda: self._complaints.get(name, "ok") if name in self.objects else "skipped"

    def on_sync(self, arguments: Arguments) -> Step | Probe:
        def render(handles: object) -> str:
            names = self.names_of(handles).split(",")
            return ",".join(sorted(names, key=lambda each: (len(each), each)))

        return Derivation(self, self.family.ops["sync"], render=render).compile(arguments)


def _add(declared: list[Any], part: object) -> str:
    declared.append(part)
    return "ok"
