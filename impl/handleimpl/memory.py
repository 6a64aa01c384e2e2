"""Where tensors get their bytes. Pointers are ints, and null is 0."""

import ctypes
import mmap
import weakref
from abc import ABC, abstractmethod
from typing import Any

from .errors import Segfault

Buffer = Any
"""Anything with the buffer protocol."""

_libc = ctypes.CDLL(None)
_libc.malloc.argtypes = [ctypes.c_size_t]
_libc.malloc.restype = ctypes.c_void_p
_libc.free.argtypes = [ctypes.c_void_p]
_libc.free.restype = None


class _PyBuffer(ctypes.Structure):
    """CPython's `Py_buffer`: a pointer to the data, then at most ten words that we do not read."""

    _fields_ = (("buf", ctypes.c_void_p), ("rest", ctypes.c_void_p * 10))


def address_of(buffer: Buffer) -> int:
    """The address of a contiguous buffer. Unlike `from_buffer`, this takes read-only ones too."""
    exported = _PyBuffer()
    ctypes.pythonapi.PyObject_GetBuffer(ctypes.py_object(buffer), ctypes.byref(exported), 0)
    address: int = exported.buf or 0
    ctypes.pythonapi.PyBuffer_Release(ctypes.byref(exported))
    return address


def raw_span(address: int, size: int) -> memoryview:
    """The bytes at an address, which is taken on trust unless it is null."""
    if not address:
        raise Segfault("null dereference")
    return memoryview((ctypes.c_char * size).from_address(address)).cast("B")


def malloc(size: int) -> Buffer:
    """A buffer from the C allocator, which gets it back when the last view of it is gone."""
    address = _libc.malloc(size) if size == ctypes.c_ssize_t(size).value else None
    if not address:
        raise MemoryError(f"cannot allocate {size} bytes")
    buffer = (ctypes.c_char * size).from_address(address)
    weakref.finalize(buffer, _libc.free, address).atexit = False
    return buffer


def map_lazily(size: int) -> Buffer:
    """A buffer of zeros that takes no memory until it is written to."""
    try:
        return mmap.mmap(-1, size, flags=mmap.MAP_PRIVATE | mmap.MAP_NORESERVE)
    except OSError, OverflowError:
        raise MemoryError(f"cannot allocate {size} bytes") from None


class Pin:
    """A Python buffer that stays alive, and in place, for as long as this object does."""

    def __init__(self, buffer: Buffer, size: int) -> None:
        view = memoryview(buffer)
        if view.readonly:
            raise ValueError("cannot import a read-only buffer")
        if not view.c_contiguous:
            raise ValueError("cannot import a buffer that is not C-contiguous")
        if view.nbytes < size:
            raise ValueError(f"the buffer has {view.nbytes} bytes, and the tensor needs {size}")
        self.address = address_of(view)
        self.data = view.cast("B") if view.nbytes else memoryview(bytearray())


class Memory(ABC):
    """A source of memory. Define `allocate` and `free` to put tensors anywhere you like."""

    @abstractmethod
    def allocate(self, size: int, alignment: int = 16, zeroed: bool = False) -> int:
        """The address of a new block, which is not null even for size 0."""

    @abstractmethod
    def free(self, address: int) -> None:
        """Give a block back. Null is ignored."""

    def span(self, address: int, size: int) -> memoryview:
        """The bytes at an address, without a copy."""
        return raw_span(address, size)

    def write(self, address: int, data: bytes | memoryview) -> None:
        """Copy bytes to an address."""
        self.span(address, len(data))[:] = data

    def pin(self, buffer: Buffer, size: int) -> Pin:
        """Make a Python buffer of at least `size` bytes reachable by its address."""
        return Pin(buffer, size)
