"""The command line. A command's module is imported only when it runs, to keep start-up short."""

import atexit
import gc
import mmap
import os
import sys
from collections.abc import Sequence
from contextlib import suppress
from importlib import import_module
from types import ModuleType

from handlecheck.collector import collecting_rarely
from handlecheck.progress import clear_progress, show_progress
from handlecheck.trouble import describe_trouble
lazy from handlecheck.cli.parser import parse
lazy from handlecheck.report.deliver import reporting_trouble

AGREES, DIFFERS, COULD_NOT_CHECK = 0, 1, 2

_THREADS = "OPENBLAS_NUM_THREADS"
_ROOM_FOR_NUMPY = 160 << 20


@collecting_rarely()
def main(argv: Sequence[str] | None = None) -> int:
    """Whatever stops a command, its status is 2: Python's own 1 would read as "differs"."""
    atexit.register(gc.freeze)  # Or the last collection would look at all that a search has kept.
    try:
        try:
            return _run(list(sys.argv[1:] if argv is None else argv))
        finally:
            clear_progress()
            if sys.stdout:
                sys.stdout.flush()
    except (Exception, KeyboardInterrupt) as error:
        message = describe_trouble(error)
    with suppress(OSError):
        print(f"handlecheck: {message}", file=sys.stderr)
    _drop_unwritable_output()
    return COULD_NOT_CHECK


def _run(words: list[str]) -> int:
    show_progress()
    if sys.stdout is None:
        raise BrokenPipeError
    given = parse(words)
    command = _load(given.command)
    if not given.report and given.command not in ("test", "diff"):
        return int(command.run(given))
    with reporting_trouble(given.command, given):
        return int(command.run(given))


def _load(command: str) -> ModuleType:
    """NumPy's OpenBLAS, which we never use, exits with 1 if it finds no memory for each core."""
    mmap.mmap(-1, _ROOM_FOR_NUMPY, mmap.MAP_PRIVATE).close()
    is_ours = _THREADS not in os.environ
    os.environ.setdefault(_THREADS, "1")
    try:
        return import_module(f"handlecheck.cli.{command}")
    finally:
        if is_ours:  # The user's programs get the user's environment.
            del os.environ[_THREADS]


def _drop_unwritable_output() -> None:
    """Or Python would try it again as it exits, complain, and change the status."""
    for stream in filter(None, (sys.stdout, sys.stderr)):
        try:
            stream.flush()
        except OSError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
