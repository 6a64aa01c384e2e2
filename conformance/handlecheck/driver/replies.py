"""Results as reply lines. A result of the wrong type is never made to fit."""

import ctypes
import operator
from collections.abc import Callable, Iterable
from typing import Any, SupportsFloat

from handleimpl.memory import address_of
from handlespec.core.values import Type

Step = Callable[[], str]
"""Makes a call, and returns the reply."""


class Skipped(Exception):
    """The call names an object that does not exist."""


class WrongType(Exception):
    """An adapter's method broke its contract, so there is no outcome to report."""

    def __init__(self, result: object, expected: str) -> None:
        found = "None" if result is None else type(result).__name__
        super().__init__(f"returned {found} where {expected} was due")


def nothing(result: object) -> str:
    if result is None:
        return "ok"
    raise WrongType(result, "None")


def void(method: Callable[..., object], *arguments: object) -> str:
    """Call a method that must return None."""
    return nothing(method(*arguments))


def flag(result: object) -> str:
    if result is True:
        return "true"
    if result is False:
        return "false"
    if type(result).__module__ == "numpy" and type(result).__name__ in ("bool", "bool_"):
        return flag(bool(result))
    raise WrongType(result, "a bool")


def status(result: object) -> str:
    return "ok" if flag(result) == "true" else "error"


def number(result: Any) -> str:
    if type(result) is int:
        return str(result)
    if isinstance(result, bool) or not hasattr(result, "__index__"):
        raise WrongType(result, "an int")
    return str(operator.index(result))


def data(result: Any) -> str:
    return (result if type(result) is bytes else _view(result, "bytes")).hex() or "ok"


def items(result: object) -> Iterable[Any]:
    if not isinstance(result, list | tuple):
        raise WrongType(result, "a list or tuple")
    return result


def numbers(result: object) -> str:
    return ",".join(map(number, items(result))) or "ok"


def shape(result: object) -> str:
    return "x".join(map(number, items(result))) or "scalar"


def text(gives: object, result: Any) -> str:
    """A value of a type of one's own, written as that type does."""
    if not isinstance(gives, Type):
        if not isinstance(result, str):
            raise WrongType(result, "a str")
        return result
    try:
        written = gives.write(result)
        if written:
            gives.read(written)
    except Exception:
        raise WrongType(result, f"a value of the type {gives.label or gives.kind}") from None
    return written or "ok"


RENDERS: dict[str, Callable[[Any], str]] = {
    "nothing": nothing,
    "flag": flag,
    "status": status,
    "number": number,
    "numbers": numbers,
    "shape": shape,
    "bytes": data,
}
"""By the kind of an operation's result."""


def pointer(result: Any) -> tuple[int, int | None]:
    """The address that a result stands for, and the bytes there if it is a buffer."""
    if result is None:
        return 0, None
    if isinstance(result, ctypes.c_void_p | ctypes.c_char_p | ctypes._Pointer):
        return ctypes.cast(result, ctypes.c_void_p).value or 0, None
    # A NumPy scalar is a buffer too, but only an array has a length.
    if not hasattr(result, "__len__") and isinstance(result, SupportsFloat):
        address = int(number(result))
        if address < 0:
            raise WrongType(result, "an address that is not negative")
        return address, None
    view = _view(result, "an address or a buffer")
    if not view.c_contiguous:
        raise WrongType(result, "a C-contiguous buffer")
    return address_of(view), view.nbytes


def _view(result: Any, expected: str) -> memoryview:
    try:
        return memoryview(result)
    except TypeError, ValueError:
        raise WrongType(result, expected) from None
