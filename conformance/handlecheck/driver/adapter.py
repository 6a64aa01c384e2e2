"""What the adapters of all families have in common."""

from collections.abc import Mapping, Sequence
from typing import ClassVar

from handleimpl import Heap
from handleimpl.memory import Buffer
from handlespec.core.family import Family
from handlespec.core.spec import Spec

Shape = tuple[int, ...]

Pointer = int | Buffer | None
"""An address as an int, a ctypes pointer, a NumPy array or any buffer. None and 0 are null."""


class Unsupported(Exception):
    """Raise this from an adapter for an option that the implementation does not have."""


class ErrorStatus(Exception):
    """Raise this from an adapter for a call that the implementation refused by status."""


class Adapter:
    """Turns the calls of a trace into calls on an implementation. One instance serves all traces.

    Subclass your family's adapter or, for a family of your own, this class.
    The operations on offer are the methods that you define.
    """

    spec: ClassVar[str | Spec | None] = None
    """The specification that the implementation claims to meet: a name, or one of your own."""

    family: ClassVar[Family | None] = None
    """A family of your own, or one that you have extended, if `spec` does not bring it."""

    dtypes: ClassVar[Sequence[str]] = ("uint8", "float16", "int32", "float32")

    observes_heap: ClassVar[bool] = False
    """Set this if the implementation takes *all* its tensor memory from `self.heap`, or if you
    report all the rest with `self.heap.note_allocation` and `note_release`.

    Leaks, bad frees and dangling addresses are then checked, and any other address is `wild`.
    """

    largest: ClassVar[int | None] = None
    """The bytes of the largest tensor that may be asked for, if there is a limit."""

    scalars: ClassVar[bool] = False
    """Set this if `new` takes the shape `()`."""

    exception_names: ClassVar[Mapping[type[BaseException], str]] = {}
    """The names to report for exceptions and their subclasses, in place of the class's own."""

    heap: Heap
    """Where the caller's buffers live. It is there from the first `begin` on."""

    def begin(self) -> None:
        """Start a trace: make a fresh memory manager, and keep no object of the last trace."""

    def end(self) -> None:
        """Finish a trace whose objects have all been destroyed: destroy the memory manager."""
