"""Values as bytes and back, in a form that holds data and nothing that could run.

The bytes are one line of JSON, then the contents of the arrays. The JSON lists the atoms (strings,
numbers, null), then the nodes. A node is a kind and the numbers of its parts, each an atom or an
earlier node. Equal parts are stored once, which is what makes loading quick.
"""

import json
from collections.abc import Callable, Iterable
from functools import partial
from itertools import chain
from typing import Any

import numpy as np

from handlespec.core.table import Status

_ALIGNMENT = 16
_NUMERIC = "biuf"
_MAKERS: dict[str, Callable[[Any], Any]] = {
    "tuple": tuple,
    "list": list,
    "set": set,
    "frozenset": frozenset,
    "dict": lambda parts: dict(zip(parts, parts, strict=True)),
    "bytes": lambda parts: bytes.fromhex(*parts),
    "status": lambda parts: Status(*parts),
}


def _name(kind: type) -> str:
    return f"{kind.__module__}.{kind.__qualname__}"


def _named_tuples() -> dict[str, Callable[[Any], Any]]:
    """Ours that are loaded already. They are filled without running any code of theirs."""
    return {
        _name(kind): partial(tuple.__new__, kind)
        for kind in tuple.__subclasses__()
        if kind.__module__.startswith(("handlespec.", "handlecheck."))
    }


class _Writer:
    """Atoms are numbered from -1 down and nodes from 0 up, as neither count is known yet."""

    def __init__(self) -> None:
        self.atoms: dict[tuple[type, Any], int] = {}
        self.nodes: list[tuple[str, tuple[int, ...]]] = []
        self.contents: list[Any] = []
        self._length = 0
        self._shared: dict[tuple[str, tuple[int, ...]], int] = {}
        self._named = _named_tuples()

    def number(self, value: Any) -> int:
        kind = type(value)
        if value is None or kind in (str, int, bool, float):
            return self.atoms.setdefault((kind, value), ~len(self.atoms))
        if isinstance(value, np.generic):
            return self.number(value.item())
        name, parts = self._taken_apart(value)
        node = name, tuple(map(self.number, parts))
        if node in self._shared:
            return self._shared[node]
        if kind not in (list, set, dict, np.ndarray):
            self._shared[node] = len(self.nodes)
        self.nodes.append(node)
        return len(self.nodes) - 1

    def _taken_apart(self, value: Any) -> tuple[str, Iterable[Any]]:
        kind = type(value)
        if kind in (tuple, list, set, frozenset):
            return kind.__name__, value
        if _name(kind) in self._named:
            return _name(kind), value
        if kind is dict:
            return "dict", chain.from_iterable(value.items())
        if kind is bytes:
            return "bytes", [value.hex()]
        if kind is Status:
            return "status", [int(value)]
        if kind is np.ndarray and value.dtype.kind in _NUMERIC:
            padding = bytes(-self._length % _ALIGNMENT)
            start = self._length + len(padding)
            self.contents += [padding, np.ascontiguousarray(value).reshape(-1).view(np.uint8)]
            self._length = start + value.nbytes
            return "array", [value.dtype.str, start, *value.shape]
        raise TypeError(f"{_name(kind)} is not plain data")


def to_parts(value: Any) -> list[Any]:
    """The bytes, in pieces that share the arrays' memory, since a copy would be dear."""
    writer = _Writer()
    writer.number([value])
    atoms = [atom for _, atom in writer.atoms]
    nodes = [
        (kind, [~part if part < 0 else len(atoms) + part for part in parts])
        for kind, parts in writer.nodes
    ]
    line = json.dumps([atoms, nodes], separators=(",", ":")).encode()
    padding = b" " * (-(len(line) + 1) % _ALIGNMENT)
    return [line, padding, b"\n", *writer.contents]


def from_bytes(data: bytearray, start: int = 0) -> Any:
    """The arrays share `data`'s memory. Bytes that `to_parts` did not write may raise anything."""
    end = data.index(b"\n", start) + 1

    def array(parts: Iterable[Any]) -> Any:
        dtype, offset, *shape = parts
        if np.dtype(dtype).kind not in _NUMERIC:
            raise TypeError(f"an array of {dtype} is not plain data")
        return np.ndarray(shape, dtype, data, end + offset)

    makers = _MAKERS | _named_tuples() | {"array": array}
    values, nodes = json.loads(data[start:end])
    part = values.__getitem__
    for kind, parts in nodes:
        values.append(makers[kind](map(part, parts)))
    return values[-1][0]
