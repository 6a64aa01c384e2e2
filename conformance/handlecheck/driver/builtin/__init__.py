"""The adapters behind `ctypes:NAME`.

Each names the classes that it uses in class attributes, so a subclass can swap one for another.
"""

from typing import ClassVar

from handleimpl import ComputeError, Memory, OutOfRange
from handlespec.core.values import BASIC_DTYPES

from ..adapter import Adapter


class LibraryAdapter(Adapter):
    """What all adapters of `handleimpl` share."""

    observes_heap = True
    scalars = True
    managers: ClassVar[bool] = False
    exception_names: ClassVar = {
        ComputeError: "runtime_error",
        OutOfRange: "out_of_range",
        MemoryError: "bad_alloc",
    }

    def __init_subclass__(cls) -> None:
        """A subclass with its own way to make objects offers only the additions that it states."""
        super().__init_subclass__()
        own = vars(cls)
        if cls.__module__.startswith(__name__):
            return
        if "new" in own and "dtypes" not in own:
            cls.dtypes = [dtype for dtype in cls.dtypes if dtype in BASIC_DTYPES]
        if "new" in own and "scalars" not in own:
            cls.scalars = False
        if own.keys() & {"new", "begin", "end", "acquire", "release"} and "managers" not in own:
            cls.managers = False

    def memory(self) -> Memory:
        """The memory for a new trace. To use any other, also turn `observes_heap` off."""
        return self.heap
