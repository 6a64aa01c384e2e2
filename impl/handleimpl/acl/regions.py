"""The object between a tensor and its bytes."""

from collections.abc import Callable

from ..errors import Segfault
from ..memory import Memory, Pin


class Region:
    """Holds an address, or null. One tensor may own it, and others borrow it."""

    def __init__(self, address: int = 0, on_death: Callable[[], None] | None = None) -> None:
        self.address = address
        self.on_death = on_death
        self.pin: Pin | None = None
        self.destroyed = False

    @classmethod
    def allocate(cls, memory: Memory, size: int, alignment: int) -> Region:
        """A region with a zero-filled block of its own, or with null for size 0."""
        if not size:
            return cls()
        address = memory.allocate(size, alignment, True)
        return cls(address, lambda: memory.free(address))

    def buffer(self) -> int:
        if self.destroyed:
            raise Segfault("the region has been destroyed by its owner")
        return self.address

    def set_buffer(self, address: int) -> None:
        self.buffer()
        self.address = address

    def destroy(self) -> None:
        self.destroyed = True
        self.pin = None
        if self.on_death:
            self.on_death()
