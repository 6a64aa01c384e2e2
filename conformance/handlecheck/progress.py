"""One line on a terminal that says what long work is doing. A pipe or a log gets nothing."""

import os
import sys
import time
from contextlib import suppress
from typing import TextIO

_QUIET_SECONDS, _SECONDS_BETWEEN = 0.5, 0.1


class _Line:
    def __init__(self) -> None:
        self.terminal: TextIO | None = None
        self.began = self.due = 0.0

    def draw(self, text: str) -> None:
        if self.terminal:
            with suppress(OSError):
                width = (os.get_terminal_size(self.terminal.fileno()).columns or 80) - 1
                # The cursor goes back to the margin, so that any other output overwrites the line.
                self.terminal.write(f"\x1b[K{text[:width]}\r")
                self.terminal.flush()


_line = _Line()


def show_progress() -> None:
    """Until this is called `progress` does nothing, as befits a library."""
    if sys.stderr and sys.stderr.isatty() and os.environ.get("TERM") != "dumb":
        # A descriptor of its own, since pytest redirects the standard ones.
        _line.terminal = os.fdopen(os.dup(sys.stderr.fileno()), "w", errors="replace")
        _line.began = time.monotonic()
        _line.due = _line.began + _QUIET_SECONDS


def progress(text: str) -> None:
    """Cheap enough to call for each batch."""
    if _line.terminal and (now := time.monotonic()) >= _line.due:
        _line.due = now + _SECONDS_BETWEEN
        _line.draw(f"[{now - _line.began:.0f} s] {''.join(filter(str.isprintable, text))}")


def clear_progress() -> None:
    """For just before printing."""
    _line.draw("")
