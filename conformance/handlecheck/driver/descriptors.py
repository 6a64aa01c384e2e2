"""Counts this process's open descriptors, cheaply enough to do so after every trace."""

import ctypes
import resource
import select
import struct
from contextlib import suppress

_POLLFD = struct.Struct("ihh")
_MARK = _POLLFD.pack(0, 0, select.POLLNVAL).index(select.POLLNVAL)  # the byte that says "closed"
_MOST = 1 << 16
_poll = ctypes.PyDLL(None).poll


class Descriptors:
    """One `poll` marks the closed ones, and its table is read only if it has changed."""

    def __init__(self) -> None:
        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        with suppress(ValueError):  # a leak must be able to go on, until it is certain
            resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(hard, _MOST)), hard))
        self._limit = min(resource.getrlimit(resource.RLIMIT_NOFILE)[0], _MOST)
        self._open = self._above_open = 0
        self._resize(min(64, self._limit))
        self.count(64)

    def count(self, reach: int) -> int:
        """Looks up to `reach` numbers past the highest that has been open."""
        numbers = self._above_open + reach
        if numbers > self._size:
            numbers = min(numbers, self._limit)
            if numbers > self._size:
                self._resize(min(2 * numbers, self._limit))
        _poll(self._pointer, numbers, 0)
        if self._table != self._before:
            self._before = bytes(self._table)
            marks = self._before[_MARK :: _POLLFD.size]
            self._open = len(marks) - marks.count(select.POLLNVAL)
            self._above_open = len(marks.rstrip(bytes([select.POLLNVAL])))
            if self._above_open == numbers < self._limit:
                return self.count(2 * reach)
        return self._open

    def _resize(self, size: int) -> None:
        self._size: int = size
        self._table = bytearray().join(_POLLFD.pack(fd, 0, select.POLLNVAL) for fd in range(size))
        self._before: bytes = b""
        self._pointer: object = ctypes.byref(ctypes.c_char.from_buffer(self._table))
