"""The objects of one trace, and the calls on them, as their operations declare them.

A request is compiled once into a step, which makes the call and returns the reply. Steps outlive
traces, so they look objects up by name each time that they run. `derive` makes the step from the
operation alone. A family's subclass has a method `on_OPERATION` only where that is not enough.
"""

import keyword
import sys
from collections.abc import Callable, Mapping
from functools import cache, lru_cache, partial
from importlib import import_module
from math import prod
from typing import Any, ClassVar, Generic, TypeVar

from handleimpl import Heap, Segfault
from handlespec.core.caller import COMMON_OPS, END
from handlespec.core.calls import CHANGE, READ, WRITE, Op, Param
from handlespec.core.family import Family
from handlespec.core.values import ELEMENT_BYTES

from . import replies
from .adapter import Adapter, ErrorStatus, Unsupported
from .addresses import Addresses, Need
from .caller import Caller
from .failures import Failures
from .leaks import LeakWatch
from .replies import Skipped, Step, WrongType
from .requests import Arguments, RequestReader
from .transcript import Transcript

Probe = str
"""In place of a step: the name of an object to `map`. The loop does that by itself, for speed."""
Render = Callable[[Any], str]
A = TypeVar("A", bound=Adapter)


def method_name(operation: str) -> str:
    return f"{operation}_" if keyword.iskeyword(operation) else operation


def _names_a_manager(param: Param) -> bool:
    return param.name == "manager" and param.type.needs(param.default) == "managers"


def _identity(made: object) -> int:
    """An int stands for a pointer into a C library, so its value is what identifies it."""
    return ~made if type(made) is int else id(made)


class World(Generic[A]):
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
        self.derived = cache(self.derive)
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
        return [param for param in op.params if not (param.makes or _names_a_manager(param))]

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
        return RequestReader(op), getattr(self, f"on_{op.name}", None) or self.derive(op.name)

    def derive(
        self, operation: str, method: Callable[..., Any] | None = None, render: Render | None = None
    ) -> Callable[[Arguments], Step | Probe]:
        """What compiles the calls of an operation, perhaps with another method or rendering."""
        op = self.family.ops[operation]
        method = method or getattr(self.adapter, method_name(operation), None)
        passed = self.passed(op)
        subject = next((p.name for p in passed if p.type.kind == "name"), None)
        if operation in ("destroy", "map") and subject and len(op.params) == 1 and not render:
            if operation == "destroy":
                return lambda arguments: self._destroying(arguments[subject])
            if op.result.kind == "address":
                return lambda arguments: str(arguments[subject])
        rendering = (lambda arguments: render) if render else self._rendering(op, subject)
        calling = self._calling(passed)
        has_managers = any(map(_names_a_manager, op.params))
        moves_bytes = op.effect in (READ, WRITE)

        def compile_call(arguments: Arguments) -> Step:
            assert method
            target = method
            if has_managers and arguments["manager"]:
                if "managers" not in self.accepts:
                    raise Unsupported
                target = partial(method, manager=arguments["manager"])
            step = calling(target, arguments, rendering(arguments))
            return self._then_checking_guards(step) if moves_bytes else step

        return compile_call

    def _destroying(self, name: str) -> Step:
        objects, destroy = self.objects, self.destroy
        return lambda: destroy(name, objects.pop(name)) if name in objects else "skipped"

    def _calling(
        self, passed: list[Param]
    ) -> Callable[[Callable[..., Any], Arguments, Render], Step]:
        """The usual forms of call get steps of their own, which spares them a loop."""
        objects, keys = self.objects, [param.name for param in passed]
        kinds = [param.type.kind if param.type.holds_names else "" for param in passed]
        on_an_object = kinds[:1] == ["name"] and passed[0].default is not None

        def on_values(method: Callable[..., Any], arguments: Arguments, render: Render) -> Step:
            values = [arguments[key] for key in keys]
            return lambda: render(method(*values))

        def on_object(method: Callable[..., Any], arguments: Arguments, render: Render) -> Step:
            name, *values = [arguments[key] for key in keys]
            if values or render is not replies.nothing:
                return lambda: render(method(objects[name], *values)) if name in objects else _SKIP

            def step() -> str:
                if name not in objects:
                    return _SKIP
                result = method(objects[name])
                return "ok" if result is None else render(result)

            return step

        def on_address(method: Callable[..., Any], arguments: Arguments, render: Render) -> Step:
            name, _, *values = [arguments[key] for key in keys]
            locate = self._finder(passed[1], arguments)
            return lambda: (
                render(method(objects[name], locate(), *values)) if name in objects else _SKIP
            )

        def on_any(method: Callable[..., Any], arguments: Arguments, render: Render) -> Step:
            finders = [self._finder(param, arguments) for param in passed]
            return lambda: render(method(*[find() for find in finders]))

        if not any(kinds):
            return on_values
        if on_an_object and not any(kinds[1:]):
            return on_object
        return on_address if on_an_object and not any(kinds[2:]) else on_any

    def _finder(self, param: Param, arguments: Arguments) -> Callable[[], Any]:
        """What gives the value of an argument in the current trace."""
        value, type_ = arguments[param.name], param.type
        if type_.kind == "address":
            as_descriptor = str(arguments.get("source")).startswith("dmabuf")
            return self.caller.locator(str(value or "null"), as_descriptor)
        if value is None or not type_.holds_names:
            return lambda: value
        if not type_.item:
            return partial(self.get, value)
        if type_.item.kind == "name":
            return partial(self.get_all, value)
        locators = [self.caller.locator(text) for text in value]
        return lambda: [locate() for locate in locators]

    def _rendering(self, op: Op, subject: str | None) -> Callable[[Arguments], Render]:
        """For the arguments of a call, what turns its result into the reply."""
        kind = op.result.kind
        made = next((param.name for param in op.params if param.makes), None)
        if made and kind in ("made", "made_or_null"):
            return partial(self._keeping, made, subject, kind == "made_or_null")
        if kind == "address":
            return lambda arguments: partial(self._locating, arguments.get(subject or ""))
        render = replies.RENDERERS.get(kind) or {"name": self.name_of, "names": self.names_of}.get(
            kind, partial(replies.text, op.gives)
        )
        if subject and op.effect is CHANGE and any(p.name == "shape" for p in op.params):
            return partial(self._reshaping, subject, render)
        return lambda arguments: render

    def _need_in(self, arguments: Arguments, source: str | None) -> Need:
        """What a call leaves out of a description is as in the object `source`."""
        dtype, shape = arguments.get("dtype"), arguments.get("shape")
        inherited = self.needs.get(source or "") or self.need(0, 0, 0)
        if shape is None:
            return inherited
        return self.need_of(ELEMENT_BYTES[dtype] if dtype else inherited.element_size, shape)

    def _keeping(
        self, made: str, subject: str | None, or_null: bool, arguments: Arguments
    ) -> Render:
        name, source = arguments[made], arguments.get(subject or "")
        if not (source or or_null):
            return partial(self.keep, name, self._need_in(arguments, None))

        def keep(result: object) -> str:
            if result is None and or_null:
                return "null"
            return self.keep(name, self._need_in(arguments, source), result)

        return keep

    def _locating(self, name: str | None, result: object) -> str:
        return self.addresses.reply(result, self._need_in({}, name), name or "")

    def _reshaping(self, subject: str, render: Render, arguments: Arguments) -> Render:
        name = arguments[subject]

        def reshape(result: object) -> str:
            reply = render(result)
            if reply not in ("error", "false"):
                self.needs[name] = self._need_in(arguments, name)
            return reply

        return reshape

    def _then_checking_guards(self, step: Step) -> Step:
        check_guards = self.heap.check_guards

        def checked() -> str:
            try:
                return step()
            finally:
                check_guards(True)

        return checked


def _show_origin(error: Exception) -> None:
    """One of Python's own exceptions is most likely a slip, and its name alone says little."""
    import traceback

    frame = traceback.extract_tb(error.__traceback__)[-1]
    print(f"{frame.filename}:{frame.lineno}: {type(error).__name__}: {error}", file=sys.stderr)


_SKIP = "skipped"
_SPECIAL_REPLIES: dict[type, str] = {
    AssertionError: "crash abort",
    ErrorStatus: "error",
    Segfault: "crash segv",
    Skipped: "skipped",
    Unsupported: "unsupported",
}
