"""The `handle` family: Arm NN's tensor handles and their memory manager."""

from collections.abc import Callable, Sequence
from math import prod
from typing import Any, Generic, TypeVar

from handleimpl.memory import Buffer

from .. import replies
from ..adapter import Adapter, Pointer, Shape, Unsupported
from ..addresses import Need
from ..world import Options, Probe, Step, World, extents, integers

H = TypeVar("H")


class BasicHandleAdapter(Adapter, Generic[H]):
    """The calls on a handle of type `H` that the `handle` and `workmem` families share."""

    def new(self, dtype: str, shape: Shape, kind: str, /) -> H:
        """Make a handle. `kind` is `managed` or `importable`."""
        raise Unsupported

    def destroy(self, handle: H, /) -> None:
        """Do what the destructor does."""
        raise Unsupported

    def allocate(self, handle: H, /) -> None:
        raise Unsupported

    def map(self, handle: H, /) -> Pointer:
        """Where the data is."""
        raise Unsupported

    def import_(self, handle: H, address: int, source: str, /) -> bool:
        """`address` is 0 for null. `source` is `malloc`, `dmabuf` and so on."""
        raise Unsupported


class HandleAdapter(BasicHandleAdapter[H]):
    """Adapts a tensor handle of type `H`. `new` and `destroy` are required."""

    def manage(self, handle: H, /) -> None:
        raise Unsupported

    def acquire(self) -> None:
        raise Unsupported

    def release(self) -> None:
        raise Unsupported

    def unmap(self, handle: H, /) -> None:
        raise Unsupported

    def can_import(self, handle: H, address: int, source: str, /) -> bool:
        raise Unsupported

    def import_flags(self, handle: H, /) -> int:
        """The sources on offer, as bits. Malloc is 1."""
        raise Unsupported

    def unimport(self, handle: H, /) -> None:
        raise Unsupported

    def copy_in(self, handle: H, data: bytes, /) -> None:
        raise Unsupported

    def copy_out(self, handle: H, /) -> Buffer:
        """The tensor's bytes."""
        raise Unsupported

    def decorate(self, handle: H, dtype: str, shape: Shape, /) -> H | None:
        """A view of the handle, or None."""
        raise Unsupported

    def subtensor(self, handle: H, shape: Shape, origin: Shape, /) -> H | None:
        raise Unsupported

    def parent(self, handle: H, /) -> H | None:
        raise Unsupported

    def shape(self, handle: H, /) -> Sequence[int]:
        raise Unsupported

    def strides(self, handle: H, /) -> Sequence[int]:
        """In bytes."""
        raise Unsupported


B = TypeVar("B", bound=BasicHandleAdapter[Any])


class BasicHandleWorld(World[B]):
    def __init__(self, adapter: B, own_process: bool) -> None:
        super().__init__(adapter, own_process)
        self._destroy: Callable[[Any], object] = adapter.destroy

    def destroy(self, name: str, doomed: Any) -> str:
        return replies.nothing(self._destroy(doomed))

    def on_new(self, options: Options, name: str) -> Step:
        dtype, shape, need = self.tensor(options)
        new, keep, kind = self.adapter.new, self.keep, options["kind"]
        return lambda: keep(name, new(dtype, shape, kind), need)

    def on_allocate(self, options: Options, name: str) -> Step:
        return self.call(self.adapter.allocate, name)

    def on_map(self, options: Options, name: str) -> Probe:
        return name

    def on_import(self, options: Options, name: str, address: str, source: str) -> Step:
        return self.offering(self.adapter.import_, name, address, source)

    def offering(
        self, method: Callable[[Any, int, str], bool], name: str, address: str, source: str
    ) -> Step:
        objects, locate = self.objects, self.address(address)

        def step() -> str:
            if name not in objects:
                return "skipped"
            answer = method(objects[name], locate(), source)
            return "true" if answer is True else replies.flag(answer)

        return step


class HandleWorld(BasicHandleWorld[HandleAdapter[Any]]):
    family = "handle"
    base = HandleAdapter
    operations = (
        *("new", "manage", "allocate", "acquire", "release", "map", "unmap", "import"),
        *("can_import", "import_flags", "unimport", "copy_in", "copy_out", "decorate"),
        *("subtensor", "parent", "shape", "strides", "destroy"),
    )

    def on_manage(self, options: Options, name: str) -> Step:
        return self.call(self.adapter.manage, name)

    def on_acquire(self, options: Options) -> Step:
        return self.call_alone(self.adapter.acquire)

    def on_release(self, options: Options) -> Step:
        return self.call_alone(self.adapter.release)

    def on_unmap(self, options: Options, name: str) -> Step:
        return self.call(self.adapter.unmap, name)

    def on_can_import(self, options: Options, name: str, address: str, source: str) -> Step:
        return self.offering(self.adapter.can_import, name, address, source)

    def on_import_flags(self, options: Options, name: str) -> Step:
        return self.call(self.adapter.import_flags, name, replies.number)

    def on_unimport(self, options: Options, name: str) -> Step:
        return self.call(self.adapter.unimport, name)

    def on_copy_in(self, options: Options, name: str, digits: str = "") -> Step:
        return self.moving_bytes(self.adapter.copy_in, name, replies.nothing, bytes.fromhex(digits))

    def on_copy_out(self, options: Options, name: str) -> Step:
        return self.moving_bytes(self.adapter.copy_out, name, replies.data)

    def on_decorate(self, options: Options, name: str) -> Step:
        dtype, shape, need = self.tensor(options)

        def step() -> str:
            view = self.adapter.decorate(self.get(options["of"]), dtype, shape)
            return "null" if view is None else self.keep(name, view, need)

        return step

    def on_subtensor(self, options: Options, name: str) -> Step:
        shape, origin = extents(options["shape"]), integers(options.get("origin"))

        def step() -> str:
            view = self.adapter.subtensor(self.get(options["of"]), shape, origin)
            if view is None:
                return "null"
            element_size = self.needs[options["of"]].alignment
            return self.keep(name, view, Need(element_size * prod(shape), element_size))

        return step

    def on_parent(self, options: Options, name: str) -> Step:
        return self.call(self.adapter.parent, name, self.name_of)

    def on_shape(self, options: Options, name: str) -> Step:
        return self.call(self.adapter.shape, name, replies.shape)

    def on_strides(self, options: Options, name: str) -> Step:
        return self.call(self.adapter.strides, name, replies.numbers)
