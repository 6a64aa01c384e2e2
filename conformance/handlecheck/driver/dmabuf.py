"""A caller's buffer that is a descriptor."""

import ctypes
import mmap
import os

from handleimpl.memory import address_of

# Conda's builds of Python, among others, lack `os.memfd_create`.
_libc = ctypes.CDLL(None, use_errno=True)
_MFD_CLOEXEC = 1


def memfd(size: int) -> int:
    if (descriptor := _libc.memfd_create(b"dmabuf", _MFD_CLOEXEC)) < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    os.ftruncate(descriptor, size)
    return int(descriptor)


class Dmabuf:
    """Takes over a descriptor, and maps it for the caller's own access."""

    def __init__(self, descriptor: int, size: int) -> None:
        self._descriptor = descriptor
        self._file = os.fstat(descriptor)
        self._mapping = mmap.mmap(descriptor, size)
        self._lent = ctypes.c_int(descriptor)
        self.base = address_of(self._mapping)
        self.pointer = ctypes.addressof(self._lent)
        """What an import is given."""

    def is_intact(self) -> bool:
        """False if someone else has closed the descriptor, even if its number is in use again."""
        try:
            return self._descriptor < 0 or os.path.samestat(os.fstat(self._descriptor), self._file)
        except OSError:
            return False

    def close_descriptor(self) -> None:
        if self._descriptor >= 0 and self.is_intact():
            os.close(self._descriptor)
        self._descriptor = self._lent.value = -1

    def close(self) -> None:
        self.close_descriptor()
        self._mapping.close()
