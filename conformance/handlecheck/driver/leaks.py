"""What traces leave behind, and whether that keeps growing."""

import gc

from handleimpl import Heap
from handleimpl.blocks import Survivors

from .descriptors import Descriptors

# The system hands out the lowest free descriptor, so a trace of few objects stays low.
_REACH, _REACH_OF_AN_OBJECT = 4, 2


class LeakWatch:
    """A trace leaks if it leaves something, and more is held than after any trace before it.

    So a bounded cache falls quiet once it is full, and a leak never does.
    """

    def __init__(self, heap: Heap, observes_heap: bool, observes_descriptors: bool) -> None:
        self._heap = heap
        self._observes_heap = observes_heap
        self._of_ended, self._of_abandoned = Survivors(64 << 20), Survivors(4 << 20)
        self._ended = False
        self._most_blocks = self._most_descriptors = 0
        self._descriptors = Descriptors() if observes_descriptors else None
        self._open = self._descriptors_left = 0

    def begin(self, objects: int) -> None:
        """Start a new ledger. The last trace made that many objects."""
        if self._ended:
            self._ended = False
            self._heap.reset(self._of_ended, guards_checked=True)
        else:
            self._heap.reset(self._of_abandoned)
            if self._descriptors:
                self._open = self._descriptors.count(_REACH + _REACH_OF_AN_OBJECT * objects)

    def end(self, objects: int) -> bool:
        """Whether the trace, which made that many objects, has leaked."""
        self._ended = not self._heap.faults
        leaked = False
        descriptors, reach = self._descriptors, _REACH + _REACH_OF_AN_OBJECT * objects
        if descriptors and descriptors.count(reach) != self._open:
            leaked = self._descriptors_grew(descriptors, reach)
        if self._observes_heap and (left := self._heap.leaks()):
            held = self._of_ended.count + len(left)
            if held > self._most_blocks:
                self._most_blocks = held
                return True
        return leaked

    def _descriptors_grew(self, descriptors: Descriptors, reach: int) -> bool:
        if self._descriptors_left + descriptors.count(reach) - self._open > self._most_descriptors:
            gc.collect()  # a file object that is garbage closes itself
        before, self._open = self._open, descriptors.count(reach)
        self._descriptors_left = max(self._descriptors_left + self._open - before, 0)
        if self._descriptors_left <= self._most_descriptors:
            return False
        self._most_descriptors = self._descriptors_left
        return True
