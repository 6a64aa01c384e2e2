"""The one comparison of predicted and seen outcomes, for live runs and recordings alike.

It judges what a caller can rely on: which tensors alias, which are disjoint, size, alignment,
liveness and bytes. Where the allocator put them plays no part.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field

from handlecheck.compare.contents import Contents, bytes_agree
from handlecheck.compare.places import Place, read_place
from handlespec import Address
from handlespec.core.outcomes import CLEAN, LEAK, Pointer, Read
from handlespec.core.step import Step, Took, Wrote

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
    settled: list[Step] = field(default_factory=list)


class Judge:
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
        self.saw_untracked = False

    def first_wrong(self, steps: Iterable[Step], outcomes: Iterable[str]) -> int | None:
        settled = self._settled.get
        for at, (step, seen) in enumerate(zip(steps, outcomes, strict=False)):
            if seen != step.literal and seen != settled(step) and not self.agrees(step, seen):
                return at
        return None

    def agrees(self, step: Step, seen: str | None) -> bool:
        """Takes the step. `None` is an outcome that nobody recorded."""
        for event in step.events:
            if isinstance(event, Wrote):
                self.contents.write(event.address, event.data)
            else:
                self._retire(event.block, forget=isinstance(event, Took))
        due = step.outcome
        if seen is None or seen == due:
            return True
        self.why = ""
        if isinstance(due, Read):
            return bytes_agree(self.contents.read(due), seen) or (not due.size and seen == "ok")
        if not isinstance(due, Pointer):
            unseen = not self._observes_heap and (due, seen) == (LEAK, CLEAN)
            return unseen or ("?" in seen and bytes_agree(due, seen))
        if "/" not in due.address.base:
            return seen == str(due)
        place = read_place(seen)
        if place is None or not (binding := self._bind(due, place)):
            return False
        if not step.events:
            self._settled[step] = seen
            binding.settled.append(step)
        return True

    def abstract(self, position: int, block: int | None) -> Address | None:
        """The specification's name for a place in a block that the implementation has shown."""
        known = [item for item in reversed(self._bound.items()) if item[1].block == block]
        if not known:
            return None
        key, binding = min(
            known, key=lambda b: max(b[1].low - position, position - b[1].high + 1, 0)
        )
        return Address(key, position - binding.base)

    def concrete(self, address: Address) -> Place | None:
        """Where the implementation has a place of the specification's, if it has shown that."""
        if not (binding := self._bound.get(address.base)):
            return None
        return Place(binding.base + address.offset, binding.block, 0, "", False, False, False)

    def _retire(self, key: str, forget: bool) -> None:
        """A block is freed, or its key now stands for a new one."""
        self.contents.forget(key)
        if binding := self._bound.get(key):
            binding.freed = True
            while binding.settled:
                self._settled.pop(binding.settled.pop(), None)
            if forget:
                del self._bound[key]

    def _bind(self, due: Pointer, place: Place) -> _Binding | None:
        # Padding or luck may hide a predicted `short` or `misaligned`; that is no fault.
        if place.freed > due.freed or place.short > due.short or place.misaligned > due.misaligned:
            return None
        key, offset = due.address
        start, block = place.position, place.block
        neighbours = self._in_block.setdefault(block, [])
        binding = self._bound.get(key)
        if binding is None:
            binding = _Binding(start - offset, block, start, start, due.freed)
        elif binding.base != start - offset:
            self.why = MOVED
            return None
        others = [other for other in neighbours if other is not binding]
        if due.freed and not place.freed:
            in_arena = others or place.block_size >= due.block_size + _ARENA_SLACK
            if block is not None and not in_arena:
                self.why = UNFREED
                return None
        low, high = min(binding.low, start), max(binding.high, start + due.extent)
        for other in others:
            meets = place.freed or (not due.freed and max(low, other.low) < min(high, other.high))
            if meets and not other.freed:
                self.why = OVERLAPS
                return None
        if key not in self._bound:
            self._bound[key] = binding
            # One freed neighbour is enough to show that a block is shared.
            neighbours[:] = [*others[:1], *(o for o in others[1:] if not o.freed), binding]
        binding.low, binding.high = low, high
        self.saw_untracked |= block is None
        return binding
