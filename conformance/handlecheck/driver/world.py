"""The objects and buffers of one trace, and the calls that every family has.

A request is compiled once, by the method `on_OPERATION`, into a step that makes the call and
returns the reply. Steps outlive traces, so they look objects up by name each time that they run.
"""

import sys
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from math import prod
from typing import Any, ClassVar, Generic, TypeVar

from handleimpl import Heap, Segfault
from handleimpl.dtypes import ELEMENT_SIZES

from . import replies
from .adapter import Adapter, Shape, Unsupported
from .addresses import Addresses, Need
from .failures import Armed, Failures
from .leaks import LeakWatch
from .replies import Skipped, WrongType
from .transcript import Transcript

Step = Callable[[], str]
Probe = str
"""In place of a step: the name of an object to `map`. The loop does that by itself, for speed."""
Options = Mapping[str, str]
A = TypeVar("A", bound=Adapter)


def integers(text: str | None, separator: str = ",") -> Shape:
    return tuple(map(int, words(text, separator)))


def extents(text: str) -> Shape:
    return () if text == "scalar" else integers(text, "x")


def words(text: str | None, separator: str = ",") -> list[str]:
    return text.split(separator) if text else []


def _split_address(text: str) -> tuple[str, int]:
    name, sign, distance = text.partition("+" if "+" in text else "-")
    return name, int(sign + distance or 0)


def _identity(made: object) -> int:
    """An int stands for a pointer into a C library, so its value is what identifies it."""
    return ~made if type(made) is int else id(made)


def method_name(operation: str) -> str:
    return "import_" if operation == "import" else operation


class World(ABC, Generic[A]):
    """Each family's subclass adds its own operations."""

    family: ClassVar[str]
    base: ClassVar[type[Adapter]]
    operations: ClassVar[tuple[str, ...]]
    """Those that an adapter offers by defining the method of that name."""
    own_operations: ClassVar[tuple[str, ...]] = ()
    """Those that the driver answers by itself."""
    required: ClassVar[tuple[str, ...]] = ("new", "destroy")
    """The methods that an adapter must define."""

    def __init__(self, adapter: A, own_process: bool) -> None:
        self.adapter = adapter
        self.heap = adapter.heap = Heap()
        self.addresses = Addresses(self.heap, adapter.observes_heap)
        self.own_process = own_process
        self.failures = Failures(self.heap, own_process)
        self._leaks = LeakWatch(self.heap, adapter.observes_heap, own_process)
        self.transcript = Transcript()
        self.objects: dict[str, Any] = {}
        self.needs: dict[str, Need] = {}
        self.names: dict[int, str] = {}
        self.buffers: dict[str, int] = {}
        self.thrown: dict[type[Exception], str] = {}
        defined = [op for op in self.operations if self.defines(method_name(op))]
        self.offered = (*defined, *self.own_operations)
        self._abandoned: list[object] = []

    def defines(self, method: str) -> bool:
        return getattr(type(self.adapter), method) not in (None, getattr(self.base, method))

    def compile(self, line: str) -> Step | Probe:
        operation, *arguments = line.split(" ")
        if operation not in (*self.offered, "buffer", "poke", "peek", "drop", "inspect", "fail"):
            raise Unsupported
        options = dict(word.split("=", 1) for word in arguments if "=" in word)
        positional = [word for word in arguments if "=" not in word]
        step: Step | Probe = getattr(self, f"on_{operation}")(options, *positional)
        return step

    def begin(self) -> None:
        self.abandon(self.objects)
        if self.addresses.mappings.by_base:
            self.addresses.mappings.clear()
        self._leaks.begin(len(self.names))
        self.needs.clear()
        self.names.clear()
        self.buffers.clear()
        self.addresses.refresh()
        self.adapter.begin()

    def abandon(self, objects: dict[str, Any]) -> None:
        """Forget objects, but hold on to those whose finalizer Python would run at once."""
        if objects:
            self._abandoned += [each for each in objects.values() if hasattr(type(each), "__del__")]
            objects.clear()

    def end(self) -> str:
        while self.objects:
            self.destroy(*self.objects.popitem())
        self.adapter.end()
        if self.addresses.mappings.by_base:
            self.addresses.mappings.clear()
        self.heap.check_guards()
        return "leak" if self._leaks.end(len(self.names)) else "clean"

    def failure(self, error: Exception) -> str:
        """The reply to a call that raised. `thrown` keeps those after which a trace goes on."""
        if isinstance(error, WrongType):
            return f"invalid: a method of {type(self.adapter).__name__} {error}"
        reply = self._reply_for(type(error))
        if reply == f"throws {type(error).__name__}" and type(error).__module__ == "builtins":
            _show_origin(error)
        if not reply.startswith("crash"):
            self.thrown[type(error)] = reply
        return reply

    def _reply_for(self, kind: type[Exception]) -> str:
        for ancestor in kind.__mro__:
            if ancestor in self.adapter.exception_names:
                return f"throws {self.adapter.exception_names[ancestor]}"
            if ancestor in _SPECIAL_REPLIES:
                return _SPECIAL_REPLIES[ancestor]
        return f"throws {kind.__name__}"

    # Parts from which families build their steps.

    def get(self, name: str) -> Any:
        if name not in self.objects:
            raise Skipped
        return self.objects[name]

    def keep(self, name: str, made: object, need: Need | None = None) -> str:
        if made is None:
            raise WrongType(made, "a new object")
        self.objects[name] = made
        self.names[_identity(made)] = name
        if need:
            self.needs[name] = need
        return "ok"

    def name_of(self, result: object) -> str:
        if result is None:
            return "null"
        if _identity(result) not in self.names:
            raise WrongType(result, "an object of this trace")
        return self.names[_identity(result)]

    def tensor(self, options: Options) -> tuple[str, Shape, Need]:
        """The data type and shape in a request, and what such a tensor needs."""
        dtype, shape = options["dtype"], extents(options["shape"])
        if dtype not in self.adapter.dtypes or not (shape or self.adapter.scalars):
            raise Unsupported
        element_size = ELEMENT_SIZES[dtype]
        return dtype, shape, Need(element_size * prod(shape), element_size)

    def address(self, text: str) -> Callable[[], int]:
        """What finds the address that an argument names in the current trace."""
        name, offset = _split_address(text)
        if name == "null" or name.startswith("@"):
            raw = 0 if name == "null" else int(name[1:], 16) + offset
            return lambda: raw
        find = self.buffers.get if name.startswith("u") else self.transcript.shown

        def locate() -> int:
            base = find(name)
            if base is None:
                raise Skipped
            return base + offset

        return locate

    def call(
        self,
        method: Callable[[Any], object],
        name: str,
        render: Callable[[Any], str] = replies.nothing,
    ) -> Step:
        """The step that calls a method on one object."""
        objects, void = self.objects, render is replies.nothing

        def step() -> str:
            if name not in objects:
                return "skipped"
            result = method(objects[name])
            return "ok" if result is None and void else render(result)

        return step

    def call_alone(self, method: Callable[[], object]) -> Step:
        """The step that calls a method that takes and returns nothing."""
        return lambda: "ok" if (result := method()) is None else replies.nothing(result)

    def moving_bytes(
        self,
        method: Callable[..., object],
        name: str,
        render: Callable[[Any], str],
        *arguments: object,
    ) -> Step:
        """Like `call`, followed by a look at the guards."""
        objects, check_guards = self.objects, self.heap.check_guards

        def step() -> str:
            if name not in objects:
                return "skipped"
            try:
                return render(method(objects[name], *arguments))
            finally:
                check_guards(recent_only=True)

        return step

    @abstractmethod
    def destroy(self, name: str, doomed: Any) -> str:
        """Run the destructor of an object that has just left `objects`."""

    # The operations of every family.

    def on_destroy(self, options: Options, name: str) -> Step:
        objects, destroy = self.objects, self.destroy
        return lambda: destroy(name, objects.pop(name)) if name in objects else "skipped"

    def on_buffer(self, options: Options, name: str) -> Step:
        size = int(options["size"])

        def step() -> str:
            self.failures.make_room(size)
            self.buffers[name] = self.heap.lend(size, name)
            return "ok"

        return step

    def on_drop(self, options: Options, name: str) -> Step:
        locate = self.address(name)
        return self.call_alone(lambda: self.drop(locate()))

    def drop(self, base: int) -> None:
        self.heap.drop(base)

    def on_poke(self, options: Options, address: str, digits: str = "") -> Step:
        data = bytes.fromhex(digits)
        span = self._bytes_at(address, len(data))

        def step() -> str:
            span()[:] = data
            return "ok"

        return step

    def on_peek(self, options: Options, address: str) -> Step:
        span = self._bytes_at(address, int(options["size"]))
        return lambda: span().hex() or "ok"

    def _bytes_at(self, address: str, size: int) -> Callable[[], memoryview]:
        name, offset = _split_address(address)
        locate, span = self.address(name), self.addresses.span
        return lambda: span(locate(), offset, size)

    def on_inspect(self, options: Options, address: str) -> Step:
        locate = self.address(address)
        return lambda: self.addresses.inspect(locate())

    def on_fail(self, options: Options) -> Step:
        size, nth = int(options["size"]), int(options["nth"]) if "nth" in options else None

        def step() -> str:
            self.failures.arm(size, nth)
            raise Armed

        return step


def _show_origin(error: Exception) -> None:
    """One of Python's own exceptions is most likely a slip, and its name alone says little."""
    import traceback

    frame = traceback.extract_tb(error.__traceback__)[-1]
    print(f"{frame.filename}:{frame.lineno}: {type(error).__name__}: {error}", file=sys.stderr)


_SPECIAL_REPLIES: dict[type, str] = {
    AssertionError: "crash abort",
    Segfault: "crash segv",
    Skipped: "skipped",
    Unsupported: "unsupported",
}
