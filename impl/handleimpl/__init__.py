"""Tensor memory handles of Arm NN and Compute Library, on real memory.

Arm NN's handles and the heap are exported here. Compute Library's classes are in
`handleimpl.acl`, and Arm NN's working memory is in `handleimpl.workmem`.
"""

from .errors import (
    Abort,
    ComputeError,
    InvalidArgumentException,
    NullPointerException,
    OutOfRange,
    RuntimeException,
    Segfault,
)
from .handles import SampleHandle, TensorHandle, TensorInfo
from .heap import Heap
from .memory import Memory
from .pools import MemoryManager, Pool, Ref24MemoryManager, SampleMemoryManager
from .ref import LegacyHandle, OverlayHandle, Ref24Handle, Ref24View, Ref2008Handle

__all__ = [
    "Abort",
    "ComputeError",
    "Heap",
    "InvalidArgumentException",
    "LegacyHandle",
    "Memory",
    "MemoryManager",
    "NullPointerException",
    "OutOfRange",
    "OverlayHandle",
    "Pool",
    "Ref24Handle",
    "Ref24MemoryManager",
    "Ref24View",
    "Ref2008Handle",
    "RuntimeException",
    "SampleHandle",
    "SampleMemoryManager",
    "Segfault",
    "TensorHandle",
    "TensorInfo",
]
