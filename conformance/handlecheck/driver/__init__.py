"""The Python driver for the line protocol, and the base classes for users' adapters."""

from .adapter import Adapter, ErrorStatus, Unsupported
from .families.allocator import AllocatorAdapter
from .families.auxiliary import AuxAdapter
from .families.handle import HandleAdapter
from .families.workmem import WorkmemAdapter
from .loading import BUILT_IN, LoadError, drive, load
from .session import Driver

__all__ = [
    "BUILT_IN",
    "Adapter",
    "AllocatorAdapter",
    "AuxAdapter",
    "Driver",
    "ErrorStatus",
    "HandleAdapter",
    "LoadError",
    "Unsupported",
    "WorkmemAdapter",
    "drive",
    "load",
]
