"""`python -m handlecheck.driver TARGET`: serve the line protocol on standard input and output."""

import ctypes
import faulthandler
import gc
import os
import resource
import signal
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from .loading import LoadError, load

_CHUNK = 1 << 16
_PR_SET_PDEATHSIG = 1


def _claim_descriptors() -> tuple[int, BinaryIO]:
    """Keep the pipes for the protocol, out of reach of what the implementation reads or prints."""
    requests, replies = os.dup(0), os.dup(1)
    null = os.open(os.devnull, os.O_RDONLY)
    os.dup2(null, 0)
    os.close(null)
    os.dup2(2, 1)
    sys.stdout = sys.stderr  # which holds no line back, so the last words survive a crash
    return requests, os.fdopen(replies, "wb")


def _die_with_parent() -> None:
    """A driver that hangs in a call would never notice the end of its input."""
    if sys.platform == "linux":
        parent = os.getppid()
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, ctypes.c_ulong(signal.SIGKILL))
        if os.getppid() != parent:
            sys.exit(1)


def _batches(descriptor: int) -> Iterator[list[str]]:
    """The whole lines that have arrived, read after read."""
    pending: list[bytes] = []
    while chunk := os.read(descriptor, _CHUNK):
        whole, newline, rest = chunk.rpartition(b"\n")
        if newline:
            lines = b"".join([*pending, whole]).decode("ascii").split("\n")
            pending.clear()
            yield lines
        pending.append(rest)


def main(arguments: list[str]) -> int:
    if len(arguments) != 1:
        print("usage: python -m handlecheck.driver TARGET", file=sys.stderr)
        return 2
    requests, replies = _claim_descriptors()
    _die_with_parent()
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    faulthandler.enable()
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # Ctrl-C ends the child without a traceback
    try:
        driver = load(arguments[0], own_process=Path("/proc/self/fd").is_dir())
    except LoadError as error:
        print(error, file=sys.stderr)
        return 2

    def send(lines: list[str]) -> None:
        data = ("\n".join(lines) + "\n").encode("ascii", "backslashreplace")
        try:
            replies.write(data)
            replies.flush()
        except BrokenPipeError:
            os._exit(1)  # the harness has gone

    gc.freeze()  # what is loaded by now stays, and collections need not walk it
    gc.set_threshold(50_000)  # a long trace makes many objects, and next to no garbage
    send(["", driver.greeting])
    for lines in _batches(requests):
        driver.stream(lines, send)
    # Exit handlers run, but not the finalizers of abandoned objects, which might crash.
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(driver))
    return 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
