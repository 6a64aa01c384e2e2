"""Reads the arguments of a request, as its operation declares them."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any

from handlespec.core.calls import REQUIRED, Op
from handlespec.core.values import Type

Arguments = dict[str, Any]
"""By parameter. Names and addresses stay text, since what they stand for depends on the trace."""


class RequestReader:
    """Does less than `Op.read`, and several times faster: the harness has checked the call."""

    def __init__(self, op: Op) -> None:
        self.op = op
        self._by_position = [(p.name, _reader(p.type)) for p in op.params if not p.keyed]
        self._by_key = {p.name: _reader(p.type) for p in op.params if p.keyed}
        self._defaults = {p.name: p.default for p in op.params if p.default is not REQUIRED}
        # The bytes of an empty tensor leave no word.
        self._defaults |= {
            p.name: b"" for p in op.params if p.type.kind == "bytes" and p.default is REQUIRED
        }

    def read(self, words: list[str]) -> Arguments:
        arguments = self._defaults.copy()
        position = 0
        for word in words:
            if "=" in word:
                key, _, value = word.partition("=")
                arguments[key] = self._by_key[key](value)
            else:
                key, read = self._by_position[position]
                arguments[key] = read(word)
                position += 1
        if len(arguments) != len(self.op.params):
            raise ValueError("an argument is missing")
        return arguments


def _reader(type_: Type) -> Callable[[str], Any]:
    if type_.kind in ("name", "address"):
        return str
    if type_.kind == "bytes":
        return bytes.fromhex
    if type_.item and type_.item.kind in ("name", "address"):
        return lambda word: tuple(word.split(","))
    return lru_cache(maxsize=4096)(type_.read)
