"""Keeping Python's cycle collector out of the way."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def collecting_rarely() -> Iterator[None]:
    """Searches keep many small objects and leave next to no cycles, so each look is wasted."""
    usual = gc.get_threshold()
    gc.set_threshold(1_000_000, 20, 100)
    try:
        yield
    finally:
        gc.set_threshold(*usual)


@contextmanager
def sparing_the_old() -> Iterator[None]:
    """Hides the objects so far from code that asks for a whole collection."""
    if gc.get_freeze_count():  # The program has its own use for that.
        yield
        return
    gc.freeze()
    try:
        yield
    finally:
        gc.unfreeze()
