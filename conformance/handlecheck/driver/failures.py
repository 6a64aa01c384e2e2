"""Allocation failure, from a `fail` request to the end of its trace."""

import mmap
import resource
from pathlib import Path

from handleimpl import Heap

OUT_OF_MEMORY = "out-of-memory"
_HUGE, _HEADROOM = 256 << 20, 128 << 20


class Refused(MemoryError):
    """What the heap raises when the trace tells it to fail."""


class Failures:
    """Refuses the heap's allocations.

    Other allocators cannot be hooked. In a process of its own, a limit on the address space
    makes them refuse a huge tensor too.
    """

    def __init__(self, heap: Heap, own_process: bool) -> None:
        self.armed = False
        self._heap = heap
        self._own_process = own_process
        self._least = 0
        self._countdown: int | None = None  # with None, every allocation is refused
        self._refused = False
        self._usual_limits: tuple[int, int] | None = None

    def arm(self, size: int, nth: int | None) -> None:
        self.disarm()
        self.armed, self._least, self._countdown = True, size, nth
        self._heap.before_allocation = self._consider
        if self._own_process and nth is None and size >= _HUGE:
            self._usual_limits = resource.getrlimit(resource.RLIMIT_AS)
            self.make_room(0)

    def disarm(self) -> None:
        self.armed = self._refused = False
        self._heap.before_allocation = None
        if self._usual_limits:
            resource.setrlimit(resource.RLIMIT_AS, self._usual_limits)
            self._usual_limits = None

    def make_room(self, size: int) -> None:
        """Let the address space grow by `size` bytes that will not be touched, and little more."""
        if self._usual_limits:
            soft, hard = self._usual_limits
            used = int(Path("/proc/self/statm").read_text().split()[0]) * mmap.PAGESIZE
            limit = min(used + size + _HEADROOM, 1 << 62)
            if soft != resource.RLIM_INFINITY:
                limit = min(limit, soft)
            resource.setrlimit(resource.RLIMIT_AS, (limit, hard))

    def explains(self, reply: str) -> bool:
        """Whether the last call, which gave `reply`, has reported that memory ran out."""
        refused, self._refused = self._refused, False
        if reply == "error" or reply.startswith("throws "):
            return refused or self._countdown is None
        return refused and reply in ("null", "false")

    def _consider(self, size: int) -> None:
        if size >= self._least:
            if self._countdown is not None:
                self._countdown -= 1
            if not self._countdown:
                self._refused = True
                raise Refused(f"cannot allocate {size} bytes")
        self.make_room(size)
