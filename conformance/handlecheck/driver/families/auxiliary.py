"""The `aux` family: Compute Library's auxiliary tensor handler and its tensor pack."""

from collections.abc import Callable
from typing import Any, Generic, TypeVar

from .. import replies
from ..adapter import Shape, Unsupported
from ..addresses import Need
from ..world import Options, Probe, Step
from .allocator import BasicTensorAdapter, BasicTensorWorld

T = TypeVar("T")
H = TypeVar("H")
D = TypeVar("D")


class AuxAdapter(BasicTensorAdapter[T], Generic[T, H, D]):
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


class AuxWorld(BasicTensorWorld[AuxAdapter[Any, Any, Any]]):
    family = "aux"
    base = AuxAdapter
    operations = (
        *("new", "allocate", "free", "import", "add", "remove", "get", "handler", "wrap"),
        *("map", "resizable", "destroy"),
    )
    required = ("new", "describe", "description_of", "tensor_of", "destroy_handler", "destroy")

    def __init__(self, adapter: AuxAdapter[Any, Any, Any], own_process: bool) -> None:
        super().__init__(adapter, own_process)
        self._handlers: dict[str, Any] = {}
        self._descriptions: dict[str, Any] = {}

    def begin(self) -> None:
        self.abandon(self._handlers)
        self._descriptions.clear()
        super().begin()

    def destroy(self, name: str, doomed: Any) -> str:
        if name in self._handlers:
            return replies.void(self.adapter.destroy_handler, self._handlers.pop(name))
        return super().destroy(name, doomed)

    def on_new(self, options: Options, name: str) -> Step:
        dtype, shape, need = self.tensor(options)
        return lambda: self.keep(name, self.adapter.new(dtype, shape), need)

    def on_add(self, options: Options, name: str) -> Step:
        slot, const = int(options["slot"]), options.get("const") == "true"
        return self.call(lambda tensor: self.adapter.add(slot, tensor, const), name)

    def on_remove(self, options: Options) -> Step:
        slot = int(options["slot"])
        return self.call_alone(lambda: self.adapter.remove(slot))

    def on_get(self, options: Options) -> Step:
        slot, const = int(options["slot"]), options.get("const") == "true"

        def step() -> str:
            name = self.name_of(self.adapter.get(slot, const))
            return name if name == "null" or name in self.objects else f"{name} freed"

        return step

    def on_handler(self, options: Options, name: str) -> Step:
        slot = int(options["slot"])
        flags = [
            options.get(key) == "true" for key in ("pack_inject", "bypass_alloc", "bypass_import")
        ]
        return self._constructing(
            options, name, lambda info: self.adapter.handler(slot, info, *flags)
        )

    def on_wrap(self, options: Options, name: str, wrapped: str) -> Step:
        bypass = options.get("bypass_import") == "true"
        return self._constructing(
            options, name, lambda info: self.adapter.wrap(info, self.get(wrapped), bypass)
        )

    def _constructing(self, options: Options, name: str, construct: Callable[[Any], Any]) -> Step:
        requested = None if "info" in options else self.tensor(options)

        def step() -> str:
            if requested:
                info, need = self.adapter.describe(*requested[:2]), requested[2]
            else:
                info, need = self._shared_description(options["info"])
            handler = construct(info)
            if handler is None:
                raise replies.WrongType(handler, "a handler")
            self._handlers[name], self._descriptions[name] = handler, info
            return self.keep(name, self.adapter.tensor_of(handler), need)

        return step

    def _shared_description(self, name: str) -> tuple[Any, Need]:
        tensor = self.get(name)
        if name in self._handlers:
            return self._descriptions[name], self.needs[name]
        return self.adapter.description_of(tensor), self.needs[name]

    def on_map(self, options: Options, name: str) -> Probe:
        return name
