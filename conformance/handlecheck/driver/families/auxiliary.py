"""The `aux` family: Compute Library's auxiliary tensor handler and its tensor pack."""

from collections.abc import Callable
from math import prod
from typing import Any, ClassVar

from handlespec.core.values import ELEMENT_BYTES

from .. import replies
from ..adapter import Shape, Unsupported
from ..addresses import Need
from ..replies import Step
from ..requests import Arguments
from ..world import World
from .allocator import BasicTensorAdapter


class AuxAdapter[T, H, D](BasicTensorAdapter[T]):
    """Adapts tensors `T`, handlers `H`, descriptions `D` and one pack.

    A call on a handler is made on the tensor inside it. `destroy` and the first five methods
    here are required.
    """

    def new(self, dtype: str, shape: Shape) -> T:
        raise Unsupported

    def describe(self, dtype: str, shape: Shape) -> D:
        """A new description. The driver keeps it alive to the end of the trace."""
        raise Unsupported

    def description_of(self, tensor: T) -> D:
        """The very description that a plain tensor holds, not a copy."""
        raise Unsupported

    def tensor_of(self, handler: H) -> T:
        raise Unsupported

    def destroy_handler(self, handler: H) -> None:
        raise Unsupported

    def handler(
        self, slot: int, info: D, pack_inject: bool, bypass_alloc: bool, bypass_import: bool
    ) -> H:
        """The constructor that takes a slot and the pack."""
        raise Unsupported

    def wrap(self, info: D, tensor: T, bypass_import: bool) -> H:
        """The constructor that takes a tensor."""
        raise Unsupported

    def add(self, slot: int, tensor: T, const: bool) -> None:
        raise Unsupported

    def remove(self, slot: int) -> None:
        raise Unsupported

    def get(self, slot: int, const: bool) -> T | None:
        raise Unsupported


class AuxWorld(World[AuxAdapter[Any, Any, Any]]):
    base = AuxAdapter
    package = "auxiliary"
    signatures: ClassVar = {"add": ("slot", "tensor", "const")}
    required = ("new", "describe", "description_of", "tensor_of", "destroy_handler", "destroy")

    def __init__(self, adapter: AuxAdapter[Any, Any, Any], own_process: bool) -> None:
        super().__init__(adapter, own_process)
        self._handlers: dict[str, Any] = {}
        self._descriptions: dict[str, Any] = {}

    def begin(self) -> None:
        if self._handlers:
            self.abandon(self._handlers)
        self._descriptions.clear()
        super().begin()

    def destroy(self, name: str, doomed: Any) -> str:
        if name in self._handlers:
            return replies.void(self.adapter.destroy_handler, self._handlers.pop(name))
        return super().destroy(name, doomed)

    def need_of(self, element_size: int, shape: Shape) -> Need:
        return self.need(element_size * prod(shape), 0, element_size)

    def on_get(self, arguments: Arguments) -> Step:
        get, slot, const = self.adapter.get, arguments["slot"], arguments["const"]

        def step() -> str:
            name = self.name_of(get(slot, const))
            return name if name == "null" or name in self.objects else f"{name} freed"

        return step

    def on_handler(self, arguments: Arguments) -> Step:
        slot = arguments["slot"]
        flags = [arguments[key] for key in ("pack_inject", "bypass_alloc", "bypass_import")]
        return self._constructing(arguments, lambda info: self.adapter.handler(slot, info, *flags))

    def on_wrap(self, arguments: Arguments) -> Step:
        source, bypass = arguments["source"], arguments["bypass_import"]
        return self._constructing(
            arguments, lambda info: self.adapter.wrap(info, self.get(source), bypass)
        )

    def _constructing(self, arguments: Arguments, construct: Callable[[Any], Any]) -> Step:
        name, dtype, shape, shared = (arguments[k] for k in ("handler", "dtype", "shape", "info"))
        requested = None if shared else self.need_of(ELEMENT_BYTES[dtype], shape)

        def step() -> str:
            if requested:
                info, need = self.adapter.describe(dtype, shape), requested
            else:
                info, need = self._shared_description(shared), self.needs[shared]
            handler = construct(info)
            if handler is None:
                raise replies.WrongType(handler, "a handler")
            self._handlers[name], self._descriptions[name] = handler, info
            return self.keep(name, need, self.adapter.tensor_of(handler))

        return step

    def _shared_description(self, name: str) -> Any:
        tensor = self.get(name)
        if name in self._handlers:
            return self._descriptions[name]
        return self.adapter.description_of(tensor)
