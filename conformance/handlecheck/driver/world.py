"""The objects of one trace, and the life of that trace.

Calls are derived from their operations. A family's subclass has a method `on_OPERATION` only where
that is not enough.
"""

import sys
from collections.abc import Callable, Mapping
from functools import lru_cache
from importlib import import_module
from math import prod
from typing import Any, ClassVar
lazy import traceback

from handleimpl import Heap, Segfault
from handlespec.core.caller import COMMON_OPS, END
from handlespec.core.calls import Op, Param
from handlespec.core.family import Family
from handlespec.core.values import ELEMENT_BYTES

from . import replies
from .adapter import Adapter, ErrorStatus, Unsupported
from .addresses import Addresses, Need
from .caller import Caller
from .derivation import Derivation, Probe, method_name, names_a_manager
from .failures import Failures
from .leaks import LeakWatch
from .replies import Skipped, Step, WrongType
from .requests import Arguments, RequestReader
from .transcript import Transcript


def _identity(made: object) -> int:
    """An int stands for a pointer into a C library, so its value is what identifies it."""
    return ~made if type(made) is int else id(made)


class World[A: Adapter]:
    """By itself, it serves a family of one's own."""

    base: ClassVar[type[Adapter]] = Adapter
    package: ClassVar[str | None] = None
    """Of the built-in family, in `handlespec.families`."""
    signatures: ClassVar[Mapping[str, tuple[str, ...]]] = {}
    """The arguments of the methods that do not take their operation's in the declared order."""
    own_operations: ClassVar[tuple[str, ...]] = ()
    """Those that the driver answers by itself."""
    required: ClassVar[tuple[str, ...]] = ("new", "destroy")
    """The methods that an adapter must define, if its family or its base class has them."""

    def __init__(self, adapter: A, own_process: bool) -> None:
        self.adapter = adapter
        self.own_process = own_process
        self.family = self.family_of(type(adapter))
        self.heap = adapter.heap = Heap()
        self.addresses = Addresses(self.heap, adapter.observes_heap)
        self.failures = Failures(self.heap, own_process)
        self.transcript = Transcript()
        self.caller = Caller(self.heap, self.addresses, self.transcript, self.failures)
        self.objects: dict[str, Any] = {}
        self.needs: dict[str, Need] = {}
        self.names: dict[int, str] = {}
        self.thrown: dict[type[Exception], str] = {}
        self.need = lru_cache(maxsize=4096)(Need)
        self.offered = [
            op
            for op in self.family.own_ops
            if op.name in self.own_operations or self.defines(method_name(op.name))
        ]
        self.accepts = self.additions()
        self._compilers = {op.name: self._compiler(op) for op in self.offered}
        for op in COMMON_OPS:
            if op is not END.op:
                self._compilers[op.name] = RequestReader(op), getattr(self.caller, f"on_{op.name}")
        self._leaks = LeakWatch(self.heap, adapter.observes_heap, own_process)
        self._destroy = getattr(adapter, "destroy", None) or (lambda doomed: None)
        self._abandoned: list[object] = []

    @classmethod
    def family_of(cls, adapter: type[Adapter]) -> Family:
        if isinstance(adapter.family, Family):
            return adapter.family
        if adapter.spec and not isinstance(adapter.spec, str):
            return adapter.spec.family
        return cls.built_in_family()

    @classmethod
    def built_in_family(cls) -> Family:
        family: Family = import_module(f"handlespec.families.{cls.package}.operations").FAMILY
        return family

    @classmethod
    def passed(cls, op: Op) -> list[Param]:
        """What the adapter's method always takes. A `manager` other than 0 comes as a keyword."""
        if op.name in cls.signatures:
            by_name = {param.name: param for param in op.params}
            return [by_name[name] for name in cls.signatures[op.name]]
        return [param for param in op.params if not (param.makes or names_a_manager(param))]

    def defines(self, method: str) -> bool:
        found = getattr(type(self.adapter), method, None)
        return callable(found) and found is not getattr(self.base, method, None)

    def additions(self) -> list[str]:
        """The words of the greeting's `accepts=`."""
        words = ["references", "inspect"]
        if self.adapter.observes_heap or self.own_process:
            words.append("failures")
        if self.adapter.scalars is True:
            words.append("scalars")
        return words

    # The life of a trace.

    def begin(self) -> None:
        if self.failures.armed:
            self.failures.disarm()
        if self.objects:
            self.abandon(self.objects)
        if self.caller.dmabufs or self.addresses.mappings.by_base:
            self._let_go_of_memory()
        self._leaks.begin(len(self.names))
        self.needs.clear()
        self.names.clear()
        self.caller.buffers.clear()
        self.addresses.refresh()
        self.adapter.begin()

    def abandon(self, objects: dict[str, Any]) -> None:
        """Forget objects, but hold on to those whose finalizer Python would run at once."""
        self._abandoned += [each for each in objects.values() if hasattr(type(each), "__del__")]
        objects.clear()

    def end(self) -> str:
        if self.failures.armed:
            self.failures.disarm()
        while self.objects:
            self.destroy(*self.objects.popitem())
        self.adapter.end()
        if self.caller.dmabufs or self.addresses.mappings.by_base:
            self._let_go_of_memory()
        self.heap.check_guards()
        return "leak" if self._leaks.end(len(self.names)) else "clean"

    def _let_go_of_memory(self) -> None:
        self.addresses.mappings.clear()
        self.caller.close_descriptors()

    def destroy(self, name: str, doomed: Any) -> str:
        """Run the destructor of an object that has just left `objects`."""
        if self.addresses.mappings.latest:
            self.addresses.mappings.retire(name)
        result = self._destroy(doomed)
        return "ok" if result is None else replies.nothing(result)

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

    # Objects.

    def get(self, name: str) -> Any:
        if name not in self.objects:
            raise Skipped
        return self.objects[name]

    def get_all(self, names: tuple[str, ...]) -> list[Any]:
        return [self.get(name) for name in names]

    def keep(self, name: str, need: Need, made: object) -> str:
        if made is None:
            raise WrongType(made, "a new object")
        self.objects[name] = made
        self.names[_identity(made)] = name
        self.needs[name] = need
        return "ok"

    def name_of(self, result: object) -> str:
        if result is None:
            return "null"
        if _identity(result) not in self.names:
            raise WrongType(result, "an object of this trace")
        return self.names[_identity(result)]

    def names_of(self, result: object) -> str:
        return ",".join(map(self.name_of, replies.items(result))) or "ok"

    def need_of(self, element_size: int, shape: tuple[int, ...]) -> Need:
        return self.need(element_size * prod(shape), element_size, element_size)

    def need_in(self, arguments: Arguments, source: str) -> Need:
        """What a call leaves out of a description is as in the object `source`."""
        dtype, shape = arguments.get("dtype"), arguments.get("shape")
        inherited = self.needs.get(source) or self.need(0, 0, 0)
        if shape is None:
            return inherited
        return self.need_of(ELEMENT_BYTES[dtype] if dtype else inherited.element_size, shape)

    # From requests to steps.

    def compile(self, line: str) -> Step | Probe:
        operation, *words = line.split(" ")
        if operation not in self._compilers:
            raise Unsupported
        reader, compile_call = self._compilers[operation]
        arguments = reader.read(words)
        if arguments.get("dtype") and arguments["dtype"] not in self.adapter.dtypes:
            raise Unsupported
        if arguments.get("shape") == () and "scalars" not in self.accepts:
            raise Unsupported
        return compile_call(arguments)

    def _compiler(self, op: Op) -> tuple[RequestReader, Callable[[Arguments], Step | Probe]]:
        by_hand = getattr(self, f"on_{op.name}", None)
        return RequestReader(op), by_hand or Derivation(self, op).compile


def _show_origin(error: Exception) -> None:
    """One of Python's own exceptions is most likely a slip, and its name alone says little."""
    frame = traceback.extract_tb(error.__traceback__)[-1]
    print(f"{frame.filename}:{frame.lineno}: {type(error).__name__}: {error}", file=sys.stderr)


_SPECIAL_REPLIES: dict[type, str] = {
    AssertionError: "crash abort",
    ErrorStatus: "error",
    Segfault: "crash segv",
    Skipped: "skipped",
    Unsupported: "unsupported",
}
