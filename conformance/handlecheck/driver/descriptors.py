"""Counts this process's new descriptors, cheaply enough to do so after every trace."""

import ctypes
import resource
import select
import struct
from contextlib import suppress
from itertools import islice
from pathlib import Path

_POLLFD = struct.Struct("ihh")
_CLOSED = bytes([select.POLLNVAL])
_MARK = _POLLFD.pack(0, 0, select.POLLNVAL).index(_CLOSED)
"""The byte of an entry that says whether it is closed."""
_MOST = 1 << 16
_LINKS = Path("/proc/self/fd")
_poll = ctypes.PyDLL(None).poll


class Descriptors:
    """One `poll` marks the closed ones in a table, which is read only if it has changed.

    The table lists the numbers that were free at the start, in the order that they are handed out.
    """

    def __init__(self) -> None:
        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        with suppress(ValueError):  # a leak must be able to go on, until it is certain
            resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(hard, _MOST)), hard))
        limit = min(resource.getrlimit(resource.RLIMIT_NOFILE)[0], _MOST)
        inherited = {int(link.name) for link in list(_LINKS.iterdir()) if link.is_symlink()}
        self._free = (number for number in range(limit) if number not in inherited)
        self._open = self._in_use = 0  # the open entries, and the entries up to the last of them
        self._table, self._before, self._entries = bytearray(), b"", 0
        self._pointer: object = None

    def count(self, reach: int) -> int:
        """Looks at up to `reach` entries past the last that was open."""
        entries = self._in_use + reach
        if entries > self._entries:
            self._extend(entries)
            entries = min(entries, self._entries)
        _poll(self._pointer, entries, 0)
        if self._table != self._before:
            self._before = bytes(self._table)
            marks = self._before[_MARK :: _POLLFD.size]
            self._open = len(marks) - marks.count(_CLOSED)
            self._in_use = len(marks.rstrip(_CLOSED))
            if self._in_use == entries:
                return self.count(2 * reach)
        return self._open

    def _extend(self, more: int) -> None:
        if entries := b"".join(map(_entry, islice(self._free, more))):
            self._table = self._table + entries  # the old one is pinned by its pointer
            self._entries = len(self._table) // _POLLFD.size
            self._pointer = ctypes.byref(ctypes.c_char.from_buffer(self._table))


def _entry(number: int) -> bytes:
    return _POLLFD.pack(number, 0, select.POLLNVAL)
