"""The adapters behind `ctypes:NAME`.

Each names the classes that it uses in class attributes, so a subclass can swap one for another.
"""

from typing import ClassVar

from handleimpl import ComputeError, Memory, OutOfRange

from ..adapter import Adapter


class LibraryAdapter(Adapter):
    """What all adapters of `handleimpl` share."""

    observes_heap = True
    scalars = True
    exception_names: ClassVar = {
        ComputeError: "runtime_error",
        OutOfRange: "out_of_range",
        MemoryError: "bad_alloc",
    }

    def memory(self) -> Memory:
        """The memory for a new trace. To use any other, also turn `observes_heap` off."""
        return self.heap
