"""The `workmem` family: Arm NN's working memory handle."""

import re
from collections.abc import Callable, Sequence
from typing import Any, Generic, TypeVar

from handleimpl.workmem import Block, Input, Layer, Layout, Output, Place, Slot

from .. import replies
from ..adapter import Unsupported
from ..world import Options, Step, integers, words
from .handle import BasicHandleAdapter, BasicHandleWorld

H = TypeVar("H")
W = TypeVar("W")

_COMPLAINT = re.compile(r"(duplicate|unknown) (input|output)\b.*?(-?\d+)")


class BadAlloc(MemoryError):
    """What a block's allocator raises when the trace tells it to fail."""


class WorkmemAdapter(BasicHandleAdapter[H], Generic[H, W]):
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

    def __init__(self, world: "WorkmemWorld", name: str) -> None:
        self._world = world
        self._name = name

    def allocate(self, size: int, alignment: int) -> int:
        if self._name == self._world.failing:
            raise BadAlloc
        address = self._world.heap.allocate(size, alignment)
        self._world.held[address] = size
        return address

    def free(self, address: int) -> None:
        self._world.held.pop(address, None)
        self._world.heap.free(address)


def _slots(text: str | None) -> list[Slot]:
    pairs = (word.split(":") for word in words(text))
    return [(int(layer), int(position)) for layer, position in pairs]


class WorkmemWorld(BasicHandleWorld[WorkmemAdapter[Any, Any]]):
    family = "workmem"
    base = WorkmemAdapter
    operations = (
        *("new", "allocate", "import", "map", "construct", "free", "is_allocated", "handle"),
        *("connections", "swap", "slots", "validate", "sync", "destroy"),
    )
    own_operations = ("layer", "input", "output", "block", "place", "held", "complaint")
    required = ("new", "destroy", "construct", "destroy_memory")

    def __init__(self, adapter: WorkmemAdapter[Any, Any], own_process: bool) -> None:
        super().__init__(adapter, own_process)
        self.thrown[BadAlloc] = "throws bad_alloc"
        self.failing: str | None = None
        self.held: dict[int, int] = {}
        self._layout: Any = None
        self._block_numbers: dict[str, int] = {}
        self._owned: dict[str, list[str]] = {}
        self._complaints: dict[str, str] = {}

    def begin(self) -> None:
        self._layout = Layout([], [], [], [], [])
        for table in (self.held, self._block_numbers, self._owned, self._complaints):
            table.clear()
        super().begin()

    def destroy(self, name: str, doomed: Any) -> str:
        if name not in self._owned:
            return super().destroy(name, doomed)
        self._forget(self._owned.pop(name))
        return replies.void(self.adapter.destroy_memory, doomed)

    def _forget(self, names: list[str]) -> None:
        for name in names:
            self.objects.pop(name, None)

    def _handles(self, names: list[str]) -> list[Any]:
        return [self.get(name) for name in names]

    def _names(self, handles: object) -> list[str]:
        return [self.name_of(handle) for handle in replies.items(handles)]

    def on_layer(self, options: Options, number: str) -> Step:
        inputs, outputs = words(options.get("in")), words(options.get("out"))
        return self.call_alone(
            lambda: self._layout.layers.append(Layer(self._handles(inputs), self._handles(outputs)))
        )

    def on_input(self, options: Options) -> Step:
        binding = Input(int(options["id"]), tuple(_slots(options.get("reads"))))
        return self.call_alone(lambda: self._layout.inputs.append(binding))

    def on_output(self, options: Options) -> Step:
        reads = tuple(_slots(options.get("reads")))
        binding = Output(integers(options.get("ids")), _slots(options["from"])[0], reads)
        return self.call_alone(lambda: self._layout.outputs.append(binding))

    def on_block(self, options: Options, name: str) -> Step:
        block = Block(_Allocator(self, name), int(options["size"]), options["source"])

        def declare() -> None:
            self._block_numbers[name] = len(self._layout.blocks)
            self._layout.blocks.append(block)

        return self.call_alone(declare)

    def on_place(self, options: Options, block: str) -> Step:
        offset = int(options["offset"])

        def declare() -> None:
            if block not in self._block_numbers:
                raise replies.Skipped
            self._layout.places.append(Place(self._block_numbers[block], offset))

        return self.call_alone(declare)

    def on_construct(self, options: Options, name: str) -> Step:
        managed, unmanaged = words(options.get("managed")), words(options.get("unmanaged"))

        def step() -> str:
            lists = self._handles(managed), self._handles(unmanaged)
            try:
                memory = self.adapter.construct(self._layout, *lists)
            except Exception:
                self._forget(managed + unmanaged)
                raise
            self._owned[name] = managed + unmanaged
            return self.keep(name, memory)

        return step

    def on_allocate(self, options: Options, name: str) -> Step:
        if not name.startswith("w"):
            return super().on_allocate(options, name)

        def allocate(memory: Any) -> str:
            self.failing = options.get("fail")
            try:
                return replies.void(self.adapter.allocate_memory, memory)
            finally:
                self.failing = None

        return self.call(allocate, name, str)

    def on_free(self, options: Options, name: str) -> Step:
        return self.call(self.adapter.free, name)

    def on_is_allocated(self, options: Options, name: str) -> Step:
        return self.call(self.adapter.is_allocated, name, replies.flag)

    def on_held(self, options: Options) -> Step:
        return lambda: str(sum(self.held.values()))

    def on_handle(self, options: Options, name: str, side: str, id_: str) -> Step:
        return self._look_up(self.adapter.handle, name, side, int(id_), self.name_of)

    def on_connections(self, options: Options, name: str, side: str, id_: str) -> Step:
        def render(slots: object) -> str:
            return ",".join(replies.numbers(slot, ":") for slot in replies.items(slots)) or "ok"

        return self._look_up(self.adapter.connections, name, side, int(id_), render)

    def _look_up(
        self,
        method: Callable[[Any, str, int], object],
        name: str,
        side: str,
        id_: int,
        render: Callable[[Any], str],
    ) -> Step:
        return self.call(lambda memory: method(memory, side, id_), name, render)

    def on_swap(self, options: Options, name: str, side: str, id_: str, handle: str) -> Step:
        return self.call(
            lambda memory: self.adapter.swap(memory, side, int(id_), self.get(handle)), name
        )

    def on_slots(self, options: Options, name: str, layer: str, side: str) -> Step:
        arguments = int(layer), options.get("by") == "guid"

        def render(sides: Any) -> str:
            if not isinstance(sides, list | tuple) or len(sides) != 2:
                raise replies.WrongType(sides, "a pair of inputs and outputs")
            return ",".join(self._names(sides[side == "out"])) or "ok"

        return self.call(lambda memory: self.adapter.slots(memory, *arguments), name, render)

    def on_validate(self, options: Options, name: str) -> Step:
        ids = integers(options.get("ids"))

        def validate(memory: Any) -> str:
            self._complaints.pop(name, None)
            try:
                return replies.void(self.adapter.validate, memory, ids)
            except Exception as error:
                found = _COMPLAINT.search(str(error).lower())
                self._complaints[name] = ",".join(found.groups()) if found else "unsupported"
                raise

        return self.call(validate, name, str)

    def on_complaint(self, options: Options, name: str) -> Step:
        return self.call(lambda memory: self._complaints.get(name, "ok"), name, str)

    def on_sync(self, options: Options, name: str) -> Step:
        def render(handles: object) -> str:
            return (
                ",".join(sorted(self._names(handles), key=lambda each: (len(each), each))) or "ok"
            )

        return self.call(self.adapter.sync, name, render)
