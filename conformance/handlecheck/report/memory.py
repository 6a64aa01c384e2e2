"""Memory after each call of a trace: the blocks and buffers, and which object points where."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from handlecheck.model.matcher import Matcher
from handlecheck.model.recording import steps_of
from handlecheck.report.unguided import pointer_in, tensor_sizes
from handlespec import Address, InputError, Spec
from handlespec.core.calls import Call
from handlespec.core.outcomes import OK, OUT_OF_MEMORY, Pointer, read_place
from handlespec.core.step import Step
from handlespec.core.table import DESTROYED, UNBORN, UNDEFINED
from handlespec.core.traces import Line
from handlespec.core.values import NAME_PATTERN
from handlespec.core.world import FREED, Memory, World


class Block(NamedTuple):
    label: str
    #: 0 if it is not known.
    size: int
    freed: bool
    callers: bool


class Holder(NamedTuple):
    """An object, and the memory that it reaches."""

    name: str
    state: str = ""
    #: The address that a caller gets from it, or the outcome in place of one.
    shows: Pointer | str = ""
    #: Addresses that it keeps and does not show.
    keeps: tuple[Address, ...] = ()
    #: `shows` is not what was due.
    departs: bool = False


class Frame(NamedTuple):
    blocks: dict[str, Block]
    holders: list[Holder]

    def is_like(self, other: Frame) -> bool:
        """Apart from labels, which depend on what each side's trace happens to show."""
        mine, theirs = (
            {k: b._replace(label="") for k, b in f.blocks.items()} for f in (self, other)
        )
        return mine == theirs and self.holders == other.holders

    def with_holder(self, holder: Holder) -> Frame:
        holders = {each.name: each for each in (*self.holders, holder)}
        blocks = dict(self.blocks)
        if isinstance(holder.shows, Pointer):
            base = holder.shows.address.base
            block = blocks.get(base, Block(base, 0, False, base[0] == "u"))
            blocks[base] = block._replace(freed=holder.shows.freed)
        return Frame(blocks, list(holders.values()))


def observed(lines: Sequence[Line]) -> list[Frame]:
    """From the outcomes alone: each object stays where it was last seen."""
    frames, frame = [], Frame({}, [])
    sizes = tensor_sizes([line.call for line in lines])
    for (call, outcome, _), size in zip(lines, sizes, strict=True):
        name, op = call.subject, call.op.name
        if op == "buffer":
            block = Block(name, call.args["size"], False, True)
            frame = frame._replace(blocks=frame.blocks | {name: block})
        elif op == "drop" and name in frame.blocks:
            block = frame.blocks[name]._replace(freed=True)
            frame = frame._replace(blocks=frame.blocks | {name: block})
        elif op in ("destroy", "end"):
            frame = frame._replace(
                holders=[h for h in frame.holders if name not in (h.name, "caller")]
            )
        elif call.made and outcome == OK:
            frame = frame.with_holder(Holder(call.made, shows="not looked at"))
        elif outcome and call.op.returns is read_place:
            shows = pointer_in(call, outcome, size) or outcome
            frame = frame.with_holder(Holder(name, "as last seen", shows))
        frames.append(frame)
    return frames


class Film:
    """From a specification, as far as it defines the calls."""

    def __init__(self, spec: Spec, lines: Sequence[Line]) -> None:
        self._spec = spec
        steps: list[Step] = []
        with suppress(InputError):
            steps.extend(step for step, _ in steps_of(spec, lines, Matcher()))
        #: Where the trace says that each block starts, such as m0+0.
        self._starts: dict[str, Address] = {}
        for step, (call, outcome, _) in zip(steps, lines, strict=False):
            if isinstance(step.outcome, Pointer) and (seen := pointer_in(call, outcome or "", 0)):
                key, offset = step.outcome.address
                self._starts.setdefault(
                    key, Address(seen.address.base, seen.address.offset - offset)
                )
        world: World = {}
        self.frames = []
        for step, line in zip(steps, lines, strict=False):
            if line.outcome == OUT_OF_MEMORY:  # The tables describe calls that get their memory.
                break
            if step.status < UNDEFINED:
                spec.step(world, step.call)
                self.frames.append(self._frame(world))

    def departure(self, call: Call, outcome: str, size: int) -> Frame | None:
        """The last frame, had its call given `outcome`, if that says where an object points."""
        frame = self.frames[-1]
        holder = next((each for each in frame.holders if each.name == call.subject), None)
        if holder is None or call.op.returns is not read_place:
            return None
        if isinstance(holder.shows, Pointer):
            size = max(size, holder.shows.extent)
        if seen := pointer_in(call, outcome, size):
            base, offset = seen.address
            near = [
                (abs(offset - at), key, at) for key, (m, at) in self._starts.items() if m == base
            ]
            _, key, start = min(near, default=(0, base, 0))
            seen = seen._replace(address=Address(key, offset - start), extent=size)
            if key not in frame.blocks:
                unseen = Block(f"{key}, elsewhere", 0, False, False)
                frame = frame._replace(blocks=frame.blocks | {key: unseen})
        return frame.with_holder(Holder(holder.name, "", seen or outcome, departs=True))

    def _frame(self, world: World) -> Frame:
        blocks, holders = {}, []
        for key, record in world.items():
            if isinstance(record, Memory):
                blocks[key] = Block(
                    self._label(key), record.size, record.state == FREED, "/" not in key
                )
            elif NAME_PATTERN.fullmatch(key) and record.state not in (UNBORN, DESTROYED):
                shows = self._probe(world, key)
                if isinstance(shows, str) and (shared := _shared(world, record)):
                    shows = shows and f"{shows}, in {shared}"
                shown = shows.address if isinstance(shows, Pointer) else None
                kept = dict.fromkeys(_addresses(world, record, {key}))
                holders.append(
                    Holder(key, record.state, shows, tuple(a for a in kept if a != shown))
                )
        return Frame(blocks, holders)

    def _label(self, key: str) -> str:
        if "/" not in key:
            return key
        maker = key.partition("/")[0].partition(".")[0]
        start = self._starts.get(key)
        return f"{str(start).removesuffix('+0')} of {maker}" if start else f"block of {maker}"

    def _probe(self, world: World, name: str) -> Pointer | str:
        for probe in self._spec.family.probes_of(name):
            if probe.op.returns is read_place:
                step = self._spec.predict(world, probe)[0]
                if step.status == UNDEFINED:
                    return f"{probe.op.name} is undefined"
                return step.outcome if isinstance(step.outcome, Pointer) else "no memory"
        return ""


def _shared(world: World, record: Any) -> str:
    """The keys in a record of things that have no name in the trace and no one maker, as a pool."""
    keys = (field for field in record if isinstance(field, str) and field in world)
    return ", ".join(key for key in keys if key.isalnum() and not NAME_PATTERN.fullmatch(key))


def _addresses(world: World, value: Any, visited: set[str]) -> Iterator[Address]:
    """Those in a record, and in the nameless records (a pool, a region) whose keys it holds."""
    if isinstance(value, Address):
        yield value
    elif isinstance(value, tuple | frozenset):
        for item in value:
            yield from _addresses(world, item, visited)
    elif isinstance(value, str) and value not in visited and not NAME_PATTERN.fullmatch(value):
        visited.add(value)
        yield from _addresses(world, world.get(value), visited)
