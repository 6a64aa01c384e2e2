"""The Python driver for the line protocol, and the base classes for users' adapters."""

from .adapter import Adapter, Unsupported
from .families.handle import HandleAdapter
from .loading import BUILT_IN, LoadError, load
from .session import Driver

__all__ = ["BUILT_IN", "Adapter", "Driver", "HandleAdapter", "LoadError", "Unsupported", "load"]
