"""The calls of one process on one factory's handles, as the lines of a trace."""

from collections import Counter
from dataclasses import dataclass, field
from math import prod

from handlecheck.record.events import Location
from handlecheck.record.gaps import Gap
from handlecheck.record.memory import Memory, Region
from handlespec import Address
from handlespec.core import limits
from handlespec.core.outcomes import NULL, OK, TRUE, is_failure
from handlespec.core.values import ELEMENT_BYTES, Space

#: By what `armnn::GetDataTypeName` gives.
_DTYPES = {
    "Float32": "float32",
    "Float16": "float16",
    "BFloat16": "bfloat16",
    "Signed32": "int32",
    "Signed64": "int64",
    "QAsymmU8": "uint8",
    "QAsymmS8": "int8",
    "QSymmS8": "qsymm8",
    "QSymm8PerAxis": "qsymm8",
    "QSymm16": "int16",
    "Boolean": "bool",
}
_SOURCES = {"1": "malloc", "2": "dmabuf", "4": "dmabuf-protected"}


@dataclass(slots=True, eq=False)
class Handle:
    transcript: Transcript
    name: str
    dtype: str
    size: int
    #: The handle whose storage it shows: itself, unless it is a view.
    root: Handle = field(init=False)
    #: What it last imported, or else last showed.
    region: Region | None = None
    in_dmabuf: bool = False
    #: Its bytes may have been changed through an address, which no recording shows.
    exposed: bool = False
    has_manager: bool = True


class Transcript:
    """Each `outcome` is as the log has it, or a crash."""

    def __init__(self, gaps: Counter[Gap]) -> None:
        self.lines: list[str] = []
        self.calls = 0
        self.memory = Memory(self._append)
        self._gaps = gaps
        self._managers: dict[object, int] = {}
        self._handles = 0
        self._stopped = False

    def write(self, call: str, outcome: str | None) -> None:
        self._append(f"{call} -> {outcome}" if outcome else call)
        self.calls += not self._stopped

    def manager_call(self, operation: str, manager: object, outcome: str) -> None:
        self.write(operation + self._manager_key(manager), outcome)

    def new(self, words: list[str], manager: object, outcome: str) -> Handle:
        dtype, shape, kind = words
        handle, shape = self._describe(_DTYPES.get(dtype), shape)
        handle.has_manager = manager is not None
        key = self._manager_key(manager) if manager else ""
        self.write(
            f"new {handle.name} dtype={handle.dtype} shape={shape} kind={kind}{key}", outcome
        )
        return handle

    def decorate(self, parent: Handle, words: list[str], outcome: str) -> Handle:
        view, shape = self._describe(_DTYPES.get(words[0]), words[1], parent)
        described = f"dtype={view.dtype} shape={shape}"
        self.write(f"decorate {view.name} of={parent.name} {described}", outcome)
        return view

    def subtensor(self, parent: Handle, words: list[str], outcome: str) -> Handle:
        view, shape = self._describe(parent.dtype, words[0], parent)
        origin = words[1].replace(OK, "0")
        self.write(f"subtensor {view.name} of={parent.name} shape={shape} origin={origin}", outcome)
        return view

    def call(self, operation: str, handle: Handle, words: list[str], outcome: str) -> None:
        """Any call on a handle that makes no other."""
        call = f"{operation} {handle.name}"
        if operation == "map":
            handle.root.exposed = True
            self.write(call, outcome if is_failure(outcome) else self._mapped(handle, outcome))
        elif operation in ("import", "can_import"):
            self._offer(operation, handle, words, outcome)
        elif operation in ("copy_in", "copy_out"):
            self._copy(operation, handle, outcome)
        elif operation == "manage" and not handle.has_manager:
            self._gaps[Gap.NO_MANAGER] += 1
        elif operation in ("shape", "strides") and outcome == OK:
            self.write(call, None)  # Arm NN's shape was unspecified.
        else:
            handle.exposed |= operation == "manage"
            self.write(call, outcome)

    def _describe(
        self, dtype: str | None, shape: str, parent: Handle | None = None
    ) -> tuple[Handle, str]:
        shape = shape.replace(OK, "0")  # With no dimensions, Arm NN counts no elements.
        extents = [int(extent) for extent in shape.split("x")]
        size = ELEMENT_BYTES[dtype or "uint8"] * prod(extents)
        if not dtype or size > limits.TENSOR_BYTES or len(extents) > limits.RANK:
            self._stop()
        handle = Handle(self, f"h{self._handles}", dtype or "uint8", size)
        handle.root = parent.root if parent else handle
        self._handles += 1
        return handle, shape

    def _manager_key(self, manager: object) -> str:
        number = self._managers.setdefault(manager, len(self._managers))
        if number >= limits.MANAGERS:
            self._stop()
        return f" manager={number}" if number else ""

    def _mapped(self, handle: Handle, outcome: str) -> str | None:
        at, root = Location.read(outcome), handle.root
        if not at.address:
            return NULL
        if root.in_dmabuf and not at.block:
            return None  # Nothing shows whether this is a mapping of that descriptor.
        region = self.memory.show(at, root.region)
        place = region.place(at.address)
        own = place.space is Space.SHOWN
        if own:
            root.region = region
        marks = {
            "freed": region.freed,
            "short": region.holds(at.address) and at.address + handle.size > region.end,
            "misaligned": own and at.address % ELEMENT_BYTES[handle.dtype],
        }
        return " ".join([str(place), *(mark for mark, applies in marks.items() if applies)])

    def _offer(self, operation: str, handle: Handle, words: list[str], outcome: str) -> None:
        at, source = Location.read(words[0]), _SOURCES.get(words[1], "undefined")
        region: Region | None = None
        place: Address | str = NULL
        if file := words[2:]:
            place = Address(self.memory.lend_file(*map(int, file)).name)
        elif at.address:
            region = self.memory.lend(at, handle.size)
            place = region.place(at.address)
        self.write(f"{operation} {handle.name} {place} {source}", outcome)
        if operation == "import" and outcome == TRUE:
            root = handle.root
            root.region, root.in_dmabuf, root.exposed = region, bool(file), True

    def _copy(self, operation: str, handle: Handle, outcome: str) -> None:
        failed = is_failure(outcome)
        if not 0 < handle.size < limits.MOVED_BYTES - 64:
            self._gaps[Gap.TOO_LARGE] += bool(handle.size)
            handle.root.exposed = True
        elif operation == "copy_in":
            data = "00" * handle.size if failed or outcome == OK else outcome
            self.write(f"copy_in {handle.name} {data}", outcome if failed else OK)
        else:
            unknown = handle.root.exposed and not failed
            self.write(f"copy_out {handle.name}", "??" * handle.size if unknown else outcome)

    def _append(self, line: str) -> None:
        if self._handles + self.memory.buffer_count > limits.OBJECTS_IN_TRACE:
            self._stop()
        if not self._stopped:
            self.lines.append(line)

    def _stop(self) -> None:
        self._gaps[Gap.LIMIT] += not self._stopped
        self._stopped = True
