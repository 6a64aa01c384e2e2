"""The `allocator` family: Compute Library's tensor and its memory group."""

from collections import Counter
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any, Generic, Protocol, TypeVar

from handleimpl.memory import Buffer

from .. import replies
from ..adapter import Adapter, Pointer, Shape, Unsupported
from ..addresses import Need
from ..world import Options, Step, World, integers

T = TypeVar("T")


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


class BasicTensorAdapter(Adapter, Generic[T]):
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


class AllocatorAdapter(BasicTensorAdapter[T]):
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


def _need_of(size: int, alignment: int, element_size: int) -> Need:
    return Need(size, max(alignment, element_size))


B = TypeVar("B", bound=BasicTensorAdapter[Any])


class BasicTensorWorld(World[B]):
    def destroy(self, name: str, doomed: Any) -> str:
        return replies.void(self.adapter.destroy, doomed)

    def on_allocate(self, options: Options, name: str) -> Step:
        return self.call(self.adapter.allocate, name)

    def on_free(self, options: Options, name: str) -> Step:
        return self.call(self.adapter.free, name)

    def on_import(self, options: Options, name: str, address: str) -> Step:
        import_, locate = self.adapter.import_, self.address(address)
        return self.call(lambda tensor: import_(tensor, locate()), name, replies.status)

    def on_resizable(self, options: Options, name: str) -> Step:
        return self.call(self.adapter.resizable, name, replies.flag)


class AllocatorWorld(BasicTensorWorld[AllocatorAdapter[Any]]):
    family = "allocator"
    base = AllocatorAdapter
    operations = (
        *("new", "move", "allocate", "free", "import", "subtensor", "manage", "populate"),
        *("acquire", "release", "map", "lock", "resizable", "info", "read", "write", "destroy"),
    )
    required = ("new", "info", "destroy")

    def __init__(self, adapter: AllocatorAdapter[Any], own_process: bool) -> None:
        super().__init__(adapter, own_process)
        self._need = lru_cache(maxsize=1024)(_need_of)
        self._extra_owners: Counter[int] = Counter()

    def begin(self) -> None:
        self._extra_owners.clear()
        super().begin()

    def drop(self, base: int) -> None:
        """The last owner of a buffer frees it, be that the caller or a tensor."""
        if self._extra_owners[base]:
            self._extra_owners[base] -= 1
        else:
            super().drop(base)

    def on_new(self, options: Options, name: str) -> Step:
        if "from" in options:
            return lambda: self.keep(name, self.adapter.move_new(self.get(options["from"])))
        dtype, shape = self.tensor(options)[:2] if "dtype" in options else (None, ())
        alignment = int(options.get("alignment", 0))
        return lambda: self.keep(name, self.adapter.new(dtype, shape, alignment))

    def on_move(self, options: Options, name: str) -> Step:
        return self.call(lambda tensor: self.adapter.move(tensor, self.get(options["from"])), name)

    def on_import(self, options: Options, name: str, address: str) -> Step:
        if options.get("owning") != "true":
            return super().on_import(options, name, address)
        if not self.defines("import_owning") or not address.startswith("u"):
            raise Unsupported
        locate = self.address(address)
        locate_buffer = self.address(address.partition("+")[0])

        def import_owning(tensor: Any) -> bool:
            base = locate_buffer()
            self._extra_owners[base] += 1
            return self.adapter.import_owning(tensor, locate(), lambda: self.drop(base))

        return self.call(import_owning, name, replies.status)

    def on_subtensor(self, options: Options, name: str, parent: str) -> Step:
        dtype, shape, _ = self.tensor(options)
        arguments = integers(options.get("coords")), dtype, shape, options.get("format") != "false"
        return self.call(
            lambda view: self.adapter.subtensor(view, self.get(parent), *arguments), name
        )

    def on_manage(self, options: Options, name: str) -> Step:
        return self.call(self.adapter.manage, name)

    def on_populate(self, options: Options) -> Step:
        return self.call_alone(self.adapter.populate)

    def on_acquire(self, options: Options) -> Step:
        return self.call_alone(self.adapter.acquire)

    def on_release(self, options: Options) -> Step:
        return self.call_alone(self.adapter.release)

    def on_map(self, options: Options, name: str) -> Step:
        return self._locating(self.adapter.map, name)

    def on_lock(self, options: Options, name: str) -> Step:
        return self._locating(self.adapter.lock, name)

    def _locating(self, method: Callable[[Any], object], name: str) -> Step:
        """Moves and views change what a tensor needs, so its description is read each time."""
        objects, info, need, reply = (
            self.objects,
            self.adapter.info,
            self._need,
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
            return reply(address, need(description.size, description.alignment, element_size))

        return step

    def on_info(self, options: Options, name: str, field: str) -> Step:
        dimension = int(options.get("dim", 0))

        def render(description: Description) -> str:
            if field != "stride":
                return replies.number(getattr(description, field))
            strides = description.strides
            return replies.number(strides[dimension]) if dimension < len(strides) else "0"

        return self.call(self.adapter.info, name, render)

    def on_read(self, options: Options, name: str) -> Step:
        coords, size = integers(options.get("at")), int(options["size"])
        return self.moving_bytes(self.adapter.read, name, replies.data, coords, size)

    def on_write(self, options: Options, name: str, digits: str = "") -> Step:
        coords, data = integers(options.get("at")), bytes.fromhex(digits)
        return self.moving_bytes(self.adapter.write, name, replies.nothing, coords, data)
