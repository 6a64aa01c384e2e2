"""`handleimpl` against the rest of its manual, when every built-in implementation is checked."""

from collections.abc import Callable


def test_library(promise: Callable[[], None]) -> None:
    promise()
