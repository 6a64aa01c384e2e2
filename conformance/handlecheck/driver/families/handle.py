"""The `handle` family: Arm NN's tensor handles and their memory manager."""

from collections.abc import Sequence
from typing import Any, ClassVar

from handleimpl.memory import Buffer

from ..adapter import Adapter, Pointer, Shape, Unsupported
from ..dmabuf import memfd
from ..world import World


class BasicHandleAdapter[H](Adapter):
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


class HandleAdapter[H](BasicHandleAdapter[H]):
    """Adapts a tensor handle of type `H`. `new` and `destroy` are required.

    These are optional too: `device_write(handle, data)`, `device_read(handle)`, `kept(handle)`,
    `factory_flags(side)`, `capability(name)`, and `make_dmabuf(size)` in place of a memfd.
    """

    managers: ClassVar[bool] = False
    """Set this if `new`, `acquire` and `release` take the keyword `manager`, 0 by default."""

    dmabuf: ClassVar[bool | None] = None
    """Whether `import_` reads the address of a `dmabuf` source as a pointer to an `int` descriptor.

    By default it does if the adapter has `device_write`, `device_read` or `make_dmabuf`.
    """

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


class HandleWorld(World[HandleAdapter[Any]]):
    base = HandleAdapter
    package = "handle"

    def __init__(self, adapter: HandleAdapter[Any], own_process: bool) -> None:
        super().__init__(adapter, own_process)
        if "dmabuf" in self.accepts:
            self.caller.make_descriptor = getattr(adapter, "make_dmabuf", memfd)

    def additions(self) -> list[str]:
        words, dmabuf = super().additions(), self.adapter.dmabuf
        if dmabuf is None:
            dmabuf = any(map(self.defines, ("device_write", "device_read", "make_dmabuf")))
        if dmabuf is True:
            words.append("dmabuf")
        if self.adapter.managers is True:
            words.append("managers")
        return words
