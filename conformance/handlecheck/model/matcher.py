"""The one comparison of predicted and seen outcomes, for live runs and recordings alike.

It judges what a caller can rely on: which tensors alias, which are disjoint, size, alignment,
liveness and bytes. Where the allocator put them plays no part.
"""

from bisect import bisect_left, bisect_right, insort
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from operator import attrgetter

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
_LOW = attrgetter("low")


@dataclass(slots=True, eq=False)
class _Binding:
    """Where a block of the specification is in the implementation."""

    key: str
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
        #: All that each of the implementation's blocks has held, oldest first.
        self._in_block: dict[int | None, list[_Binding]] = {}
        #: Of those, the live ones that cover any bytes, by address. They never overlap.
        self._live_in: dict[int | None, list[_Binding]] = {}
        #: Replies already found right, which stay so until their block is freed.
        self._settled: dict[Step, str] = {}
        #: Where empty tensors were shown, which binds nothing.
        self._empty_at: dict[int, Address] = {}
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
                if place := read_place(seen):
                    self._empty_at[place.position] = due.address
                return seen == NULL or bool(place)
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
        live = self._live_in.get(block, [])
        at = bisect_right(live, position, key=_LOW)
        if at and position < live[at - 1].high:
            nearest = live[at - 1]
        else:
            known = [b for b in reversed(self._in_block.get(block, ())) if self._is_bound(b)]
            if not known:
                return self._empty_at.get(position)
            nearest = min(known, key=lambda b: max(b.low - position, position - b.high + 1, 0))
        return Address(nearest.key, position - nearest.base)

    def _is_bound(self, binding: _Binding) -> bool:
        return self._bound.get(binding.key) is binding

    def _retire(self, event: Took | Freed) -> None:
        """A block is freed, or its key now stands for a new one."""
        self.contents.forget(event.block)
        if binding := self._bound.get(event.block):
            self._unlist(binding)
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
        binding = known or _Binding(key, start - offset, block, start, start, to_be_freed, [])
        if binding.base != start - offset:
            self.why = MOVED
            return None
        alone = len(neighbours) == bool(known)
        if to_be_freed > freed and block is not None and alone and block_size < size + _ARENA_SLACK:
            self.why = UNFREED
            return None
        low, high = min(binding.low, start), max(binding.high, start + extent)
        if not alone and (freed or not to_be_freed):
            live = self._live_in.get(block, [])
            # Freeing a block frees all that is in it. Otherwise only the nearest can overlap.
            at = 2 if freed else bisect_left(live, high, key=_LOW)
            for other in live[max(at - 2, 0) : at]:
                if other is not binding and (freed or max(low, other.low) < min(high, other.high)):
                    self.why = OVERLAPS
                    return None
        if not known:
            self._bound[key] = binding
            neighbours.append(binding)
        if low != binding.low or high != binding.high:
            self._unlist(binding)
            binding.low, binding.high = low, high
            if not binding.freed:
                insort(self._live_in.setdefault(binding.block, []), binding, key=_LOW)
        return binding

    def _unlist(self, binding: _Binding) -> None:
        if not binding.freed and binding.low < binding.high:
            live = self._live_in[binding.block]
            del live[bisect_left(live, binding.low, key=_LOW)]
