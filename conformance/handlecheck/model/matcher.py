"""The one comparison of predicted and seen outcomes, for live runs and recordings alike.

It judges what a caller can rely on: which tensors alias, which are disjoint, size, alignment,
liveness and bytes. Where the allocator put them plays no part.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from handlecheck.model.contents import Contents, bytes_agree
from handlecheck.model.places import Place, read_place
from handlespec import Address
from handlespec.core.outcomes import CLEAN, LEAK, NULL, OK, Pointer, Read
from handlespec.core.step import Freed, Step, Took, Wrote
from handlespec.core.values import Space

MOVED = "it is not where the same storage was seen before"
OVERLAPS = "it overlaps other storage that is live"
UNFREED = "this storage should have been freed"

#: A block with this much to spare is taken for an arena, which outlives what it hands out.
_ARENA_SLACK = 1024


@dataclass(slots=True, eq=False)
class _Binding:
    """Where a block of the specification is in the implementation."""

    base: int
    block: int | None
    #: The span that tensors have been seen to cover.
    low: int
    high: int
    freed: bool
    settled: list[Step]


class Matcher:
    """For one trace."""

    def __init__(self, observes_heap: bool = True) -> None:
        self._observes_heap = observes_heap
        self._bound: dict[str, _Binding] = {}
        self._in_block: dict[int | None, list[_Binding]] = {}
        #: Replies already found right, which stay so until their block is freed.
        self._settled: dict[Step, str] = {}
        self.contents = Contents()
        #: The reason for the last disagreement, where the two outcomes do not show it.
        self.why = ""

    def wrong(self, steps: Iterable[Step], outcomes: Iterable[str]) -> Iterator[int]:
        settled = self._settled.get
        for at, (step, seen) in enumerate(zip(steps, outcomes, strict=False)):
            if seen != step.literal and seen != settled(step) and not self.agrees(step, seen):
                yield at

    def agrees(self, step: Step, seen: str | None) -> bool:
        """Takes the step. `None` is an outcome that nobody recorded."""
        for event in step.events:
            if type(event) is Wrote:
                self.contents.write(*event)
            elif event[0] in self._bound or event[0] in self.contents.blocks:
                self._retire(event)
        due = step.outcome
        if seen == due or seen is None:
            return True
        self.why = ""
        if type(due) is Pointer:
            if due.address.space is not Space.BLOCK:
                return seen == str(due)
            # No caller can rely on where an empty tensor lies, or that it lies anywhere.
            if not due.extent and not due.short and step.call.op.on != "caller":
                return seen == NULL or bool(read_place(seen))
            if not ((place := read_place(seen)) and (binding := self._bind(due, place))):
                return False
            # A recording names its blocks, and so does not say where they lie.
            if due.alignment and seen[0] == "@" and place.position % due.alignment:
                self.why = f"it is not aligned to {due.alignment} bytes"
                return False
            if not step.events:
                self._settled[step] = seen
                binding.settled.append(step)
            return True
        if type(due) is Read:
            return bytes_agree(self.contents.read(due), seen) or (not due.size and seen == OK)
        unseen = not self._observes_heap and (due, seen) == (LEAK, CLEAN)
        return unseen or ("?" in seen and bytes_agree(str(due), seen))

    def abstract(self, position: int, block: int | None) -> Address | None:
        """The specification's name for a place in a block that the implementation has shown."""
        known = [item for item in reversed(self._bound.items()) if item[1].block == block]
        if not known:
            return None
        key, binding = min(
            known, key=lambda b: max(b[1].low - position, position - b[1].high + 1, 0)
        )
        return Address(key, position - binding.base)

    def _retire(self, event: Took | Freed) -> None:
        """A block is freed, or its key now stands for a new one."""
        self.contents.forget(event.block)
        if binding := self._bound.get(event.block):
            binding.freed = True
            while binding.settled:
                self._settled.pop(binding.settled.pop(), None)
            if type(event) is Took:
                del self._bound[event.block]

    def _bind(self, due: Pointer, place: Place) -> _Binding | None:
        (key, offset), extent, size, to_be_freed, to_be_short, to_be_misaligned = due[:6]
        start, block, block_size, _, freed, short, misaligned = place
        # Padding or luck may hide a predicted `short` or `misaligned`; that is no fault.
        if freed > to_be_freed or short > to_be_short or misaligned > to_be_misaligned:
            return None
        neighbours = self._in_block.setdefault(block, [])
        known = self._bound.get(key)
        binding = known or _Binding(start - offset, block, start, start, to_be_freed, [])
        if binding.base != start - offset:
            self.why = MOVED
            return None
        alone = len(neighbours) == bool(known)
        if to_be_freed > freed and block is not None and alone and block_size < size + _ARENA_SLACK:
            self.why = UNFREED
            return None
        low, high = min(binding.low, start), max(binding.high, start + extent)
        for other in () if alone else neighbours:
            meets = freed or (not to_be_freed and max(low, other.low) < min(high, other.high))
            if meets and other is not binding and not other.freed:
                self.why = OVERLAPS
                return None
        if not known:
            self._bound[key] = binding
            if len(neighbours) > 1:  # One that is freed is enough to show that a block is shared.
                neighbours[1:] = [other for other in neighbours[1:] if not other.freed]
            neighbours.append(binding)
        binding.low, binding.high = low, high
        return binding
