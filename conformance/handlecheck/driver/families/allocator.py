"""The `allocator` family: Compute Library's tensor and its memory group."""

from collections import Counter
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, ClassVar, Protocol

from handleimpl.memory import Buffer

from .. import replies
from ..adapter import Adapter, Pointer, Shape, Unsupported
from ..derivation import Derivation, Probe
from ..replies import Step
from ..requests import Arguments
from ..world import World


class Description(Protocol):
    """What the driver reads of a tensor's description."""

    @property
    def size(self) -> int: ...
    @property
    def offset(self) -> int: ...
    @property
    def rank(self) -> int: ...
    @property
    def strides(self) -> Sequence[int]: ...
    @property
    def alignment(self) -> int: ...


class BasicTensorAdapter[T](Adapter):
    """The calls on a tensor of type `T` that the `allocator` and `aux` families share."""

    def destroy(self, tensor: T) -> None:
        """Do what the destructor does."""
        raise Unsupported

    def allocate(self, tensor: T) -> None:
        raise Unsupported

    def free(self, tensor: T) -> None:
        raise Unsupported

    def import_(self, tensor: T, address: int) -> bool:
        """False for an error status. `address` is 0 for null."""
        raise Unsupported

    def map(self, tensor: T) -> Pointer:
        """The start of the tensor's memory, without the description's offset."""
        raise Unsupported

    def resizable(self, tensor: T) -> bool:
        raise Unsupported


class AllocatorAdapter[T](BasicTensorAdapter[T]):
    """Adapts a tensor of type `T` and one group. `new`, `info` and `destroy` are required."""

    def new(self, dtype: str | None, shape: Shape, alignment: int) -> T:
        """With no `dtype`, a tensor that has not been initialised. Alignment 0 asks for none."""
        raise Unsupported

    def info(self, tensor: T) -> Description:
        raise Unsupported

    def move(self, target: T, source: T) -> None:
        """Move assignment."""
        raise Unsupported

    def move_new(self, source: T) -> T:
        """Move construction."""
        raise Unsupported

    def import_owning(self, tensor: T, address: int, release: Callable[[], None]) -> bool:
        """Import a share of a buffer. `release` gives the share up, after a refusal too."""
        raise Unsupported

    def subtensor(
        self, view: T, parent: T, coords: Shape, dtype: str, shape: Shape, has_format: bool
    ) -> None:
        raise Unsupported

    def manage(self, tensor: T) -> None:
        raise Unsupported

    def populate(self) -> None:
        raise Unsupported

    def acquire(self) -> None:
        raise Unsupported

    def release(self) -> None:
        raise Unsupported

    def lock(self, tensor: T) -> Pointer:
        """Lock, unlock, and return what the lock gave."""
        raise Unsupported

    def read(self, tensor: T, coords: Shape, size: int) -> Buffer:
        raise Unsupported

    def write(self, tensor: T, coords: Shape, data: bytes) -> None:
        raise Unsupported


class AllocatorWorld(World[AllocatorAdapter[Any]]):
    base = AllocatorAdapter
    package = "allocator"
    signatures: ClassVar = {
        "import": ("tensor", "address"),
        "read": ("tensor", "at", "size"),
        "write": ("tensor", "at", "data"),
    }
    required = ("new", "info", "destroy")

    def __init__(self, adapter: AllocatorAdapter[Any], own_process: bool) -> None:
        super().__init__(adapter, own_process)
        self._extra_owners: Counter[int] = Counter()
        self._plain_import = Derivation(self, self.family.ops["import"])
        self.caller.release = self._release_share

    def begin(self) -> None:
        self._extra_owners.clear()
        super().begin()

    def _release_share(self, base: int) -> None:
        """The last owner of a buffer frees it, be that the caller or a tensor."""
        if self._extra_owners[base]:
            self._extra_owners[base] -= 1
        else:
            self.heap.drop(base)

    def on_new(self, arguments: Arguments) -> Step:
        keep = partial(self.keep, arguments["tensor"], self.need(0, 0, 0))
        if arguments["from"]:
            return lambda: keep(self.adapter.move_new(self.get(arguments["from"])))
        description = arguments["dtype"], arguments["shape"] or (), arguments["alignment"]
        return lambda: keep(self.adapter.new(*description))

    def on_import(self, arguments: Arguments) -> Step | Probe:
        if not arguments["owning"]:
            return self._plain_import.compile(arguments)
        if not self.defines("import_owning") or not arguments["address"].startswith("u"):
            raise Unsupported
        locate_buffer = self.caller.locator(arguments["address"].partition("+")[0])

        def import_owning(tensor: Any, address: int) -> bool:
            base = locate_buffer()
            self._extra_owners[base] += 1
            return self.adapter.import_owning(tensor, address, partial(self._release_share, base))

        return Derivation(self, self.family.ops["import"], import_owning).compile(arguments)

    def on_map(self, arguments: Arguments) -> Step:
        return self._locating_by_description(self.adapter.map, arguments["tensor"])

    def on_lock(self, arguments: Arguments) -> Step:
        return self._locating_by_description(self.adapter.lock, arguments["tensor"])

    def _locating_by_description(self, method: Callable[[Any], object], name: str) -> Step:
        """Moves and views change what a tensor needs, so its description is read each time."""
        objects, info, need, reply = (
            self.objects,
            self.adapter.info,
            self.need,
            self.addresses.reply,
        )

        def step() -> str:
            if name not in objects:
                return "skipped"
            address = method(objects[name])
            if type(address) is int and not address:
                return "null"
            description = info(objects[name])
            strides = description.strides
            element_size = strides[0] if len(strides) else 0
            return reply(address, need(description.size, description.alignment, element_size), name)

        return step

    def on_info(self, arguments: Arguments) -> Step:
        name, fact, dimension = arguments["tensor"], arguments["fact"], arguments["dim"] or 0

        def step() -> str:
            description = self.adapter.info(self.get(name))
            if fact != "stride":
                return replies.number(getattr(description, fact))
            strides = description.strides
            return replies.number(strides[dimension]) if dimension < len(strides) else "0"

        return step
