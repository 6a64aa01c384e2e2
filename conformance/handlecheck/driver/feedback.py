"""Which of the user's code a trace has run, and the constants in it, to steer the search."""

import sys
import sysconfig
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from types import CodeType, FrameType
from typing import Any
from zlib import crc32

_OUR_PACKAGES = ("handlecheck", "handleimpl", "handlespec")
_MOST_VALUES, _MOST_ITEMS, _FEW_TRACES = 256, 64, 8

#: A function, and two of its lines that ran one after the other.
_Arc = tuple[int, int, int]


class Feedback:
    """Tracing is slow, so only the trace that follows a `feedback` request is measured."""

    def __init__(self, adapter_module: str) -> None:
        #: Its length is the number of the request that is being answered, within its trace.
        self.replies: list[str] = []
        self._users_package = adapter_module.partition(".")[0]
        self._libraries = tuple(map(sysconfig.get_path, ("stdlib", "purelib", "platlib")))
        self._asked = self._tracing = False
        self._numbers: dict[CodeType, int] = {}  # of the user's functions, and 0 for others
        self._modules: set[int] = set()
        self._counts: Counter[_Arc] = Counter()  # of arcs, in this trace
        self._features: set[tuple[_Arc, int]] = set()
        self._features_reported = 0
        self._values: set[int] = set()
        self._values_to_report: list[tuple[int, int]] = []
        self._traces: Counter[_Arc] = Counter()
        self._rare: list[str] = []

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
            sys.settrace(self._on_call if self._tracing else None)
        self._asked = False
        self._counts.clear()
        self._rare.clear()

    def _on_call(self, frame: FrameType, event: str, argument: object) -> Any:
        code = frame.f_code
        place = self._numbers.get(code)
        if place is None:
            name = f"{code.co_filename}:{code.co_firstlineno}".encode(errors="replace")
            place = self._numbers[code] = self._meet(frame) and 1 + crc32(name)
        if not place:
            return None
        counts, previous = self._counts, 0

        def on_event(frame: FrameType, event: str, argument: object) -> Any:
            nonlocal previous
            line = frame.f_lineno if event == "line" else 0
            arc, previous = (place, previous, line), line
            count = counts[arc] = counts[arc] + 1
            if not count & (count - 1):  # a power of two starts a new class of counts
                self._features.add((arc, count))
                if count == 1:
                    self._visit(arc)
            return on_event

        return on_event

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
        constants = [*frame.f_code.co_consts]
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
