"""Which of the user's code a trace has run, and the constants in it, to steer the search."""

import dis
import sys
import sysconfig
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from sys import monitoring
from types import CodeType, FrameType
from typing import Any
from zlib import crc32

_OUR_PACKAGES = ("handlecheck", "handleimpl", "handlespec")
_MOST_VALUES, _MOST_ITEMS, _FEW_TRACES = 256, 64, 8

#: Of the tool identifiers, one that is set aside for no debugger, profiler or coverage tool.
_TOOL = 4
_START = monitoring.events.PY_START
_KINDS_OF_TURN = (
    monitoring.events.BRANCH_LEFT,
    monitoring.events.BRANCH_RIGHT,
    monitoring.events.EXCEPTION_HANDLED,
)
_TURNS = sum(_KINDS_OF_TURN)

#: A function, an offset in it, and that to which it branched.
_Arc = tuple[int, int, int]


class Feedback:
    """Tracing is slow, so only the trace that follows a `feedback` request is measured."""

    def __init__(self, adapter_module: str) -> None:
        #: Its length is the number of the request that is being answered, within its trace.
        self.replies: list[str] = []
        self._users_package = adapter_module.partition(".")[0]
        self._libraries = tuple(map(sysconfig.get_path, ("stdlib", "purelib", "platlib")))
        self._asked = self._tracing = False
        #: The user's, each with a number. By identity, since code is slow to hash.
        self._functions: dict[int, tuple[int, CodeType]] = {}
        self._modules: set[int] = set()
        self._counts: Counter[_Arc] = Counter()  # of arcs, in this trace
        self._features: set[tuple[_Arc, int]] = set()
        self._features_reported = 0
        self._values: set[int] = set()
        self._values_to_report: list[tuple[int, int]] = []
        self._traces: Counter[_Arc] = Counter()
        self._rare: list[str] = []
        monitoring.free_tool_id(_TOOL)
        monitoring.use_tool_id(_TOOL, "handlecheck")
        monitoring.register_callback(_TOOL, _START, self._on_start)
        for event in _KINDS_OF_TURN:
            monitoring.register_callback(_TOOL, event, self._on_turn)

    def report(self) -> str:
        self._asked = True
        edges = len(self._features) - self._features_reported
        self._features_reported += edges
        values = self._values_to_report[:_MOST_VALUES]
        del self._values_to_report[:_MOST_VALUES]
        numbers, requests = (",".join(str(each[at]) for each in values) for at in (0, 1))
        rare, self._rare = ",".join(self._rare), []
        return f"edges={edges} values={numbers} at={requests} rare={rare}"

    def start_trace(self) -> None:
        if self._asked != self._tracing:
            self._tracing = self._asked
            monitoring.set_events(_TOOL, _START if self._tracing else 0)
            for _, code in self._functions.values():
                monitoring.set_local_events(_TOOL, code, _TURNS if self._tracing else 0)
        self._asked = False
        self._counts.clear()
        self._rare.clear()

    def _on_start(self, code: CodeType, offset: int) -> object:
        if id(code) not in self._functions:
            if not self._meet(sys._getframe(1)):
                return monitoring.DISABLE
            name = f"{code.co_filename}:{code.co_firstlineno}".encode(errors="replace")
            self._functions[id(code)] = crc32(name), code
            monitoring.set_local_events(_TOOL, code, _TURNS)
        self._on_turn(code, offset, None)
        return None

    def _on_turn(self, code: CodeType, offset: int, destination: object) -> None:
        arc = self._functions[id(code)][0], offset, destination if type(destination) is int else 0
        count = self._counts[arc] = self._counts[arc] + 1
        if not count & (count - 1):  # a power of two starts a new class of counts
            self._features.add((arc, count))
            if count == 1:
                self._visit(arc)

    def _visit(self, arc: _Arc) -> None:
        traces = self._traces[arc] = self._traces[arc] + 1
        if traces <= _FEW_TRACES or not traces & (traces - 1):
            self._rare.append(f"{hash(arc) & 0xFFFFFFFF}:{traces}:{len(self.replies)}")

    def _meet(self, frame: FrameType) -> bool:
        """Whether code that runs for the first time is the user's. If so, note its constants."""
        module = frame.f_globals.get("__package__") or frame.f_globals.get("__name__")
        package = str(module).partition(".")[0]
        if package in _OUR_PACKAGES or (
            package != self._users_package
            and frame.f_code.co_filename.startswith((*self._libraries, "<"))
        ):
            return False
        # Small numbers are in the instructions, and not among a function's constants.
        small = (i.argval for i in dis.Bytecode(frame.f_code) if i.opname == "LOAD_SMALL_INT")
        constants = [*frame.f_code.co_consts, *small]
        if id(frame.f_globals) not in self._modules:
            self._modules.add(id(frame.f_globals))
            constants += _variables(frame.f_globals)
        for constant in constants:
            for value in _numbers_in(constant, depth=3):
                if value not in self._values and value < 1 << 64:
                    self._values.add(value)
                    self._values_to_report.append((value, len(self.replies)))
        return True


def _variables(module: dict[str, Any]) -> list[object]:
    """Those of a module and of its classes, and the default arguments of their functions."""
    namespaces: list[Any] = [module]
    for each in module.values():
        if isinstance(each, type) and each.__module__ == module.get("__name__"):
            namespaces.append(vars(each))
    found: list[object] = []
    for namespace in namespaces:
        for name, value in namespace.items():
            if type(value) is type(_variables):
                found.append(value.__defaults__)
            elif not name.startswith("__"):
                found.append(value)
    return found


def _numbers_in(value: object, depth: int) -> Iterator[int]:
    if type(value) is int:
        yield abs(value)
    elif type(value) is bytes and 0 < len(value) <= 8:
        yield int.from_bytes(value, "little")
    elif depth and isinstance(value, tuple | list | set | frozenset | dict):
        for item in islice(value.items() if isinstance(value, dict) else value, _MOST_ITEMS):
            yield from _numbers_in(item, depth - 1)
