"""Hypothesis strategies for calls, derived from the types of an operation's parameters.

Hypothesis is slow to import, so nothing else in this package imports this module.
"""

from collections.abc import Collection, Iterator, Mapping
from functools import cache
from itertools import combinations
from random import Random
from typing import Any

from hypothesis import reject
from hypothesis import strategies as st

from handlespec.core.calls import REQUIRED, Call, Op, Param
from handlespec.core.table import DESTROYED
from handlespec.core.values import DTYPE, NAME_PATTERN, Address, Type
from handlespec.core.world import LIVE, World

#: Writing a larger tensor whole would make an example slow.
_MOST_BYTES = 1 << 18
_SMALL_OFFSETS = st.sampled_from((0, 8, 4, 1, 2, 16, 64))
_NUMBERS = st.integers(0, 1 << 16)
_BOOLEANS = st.booleans()


class CallMaker:
    """Draws well-formed calls of `op` in a specification's `world`.

    Objects are alive or, if the call makes them, fresh. Bytes fill the tensor, and addresses lie
    in live buffers. Of the protocol's additions, only those in `accepts` are used.
    """

    def __init__(
        self, op: Op, world: World, dtypes: Collection[str], accepts: Collection[str] = ()
    ) -> None:
        self._op, self._world, self._dtypes, self._accepts = op, world, dtypes, accepts

    @property
    def can_call(self) -> bool:
        """The world has the objects that a call needs."""
        op = self._op
        return (not op.needs or op.needs in self._accepts) and all(map(self._can_fill, op.params))

    def _can_fill(self, param: Param) -> bool:
        if param.makes or param.default is not REQUIRED:
            return True
        if param.type.kind == "address":
            # The caller cannot read or write through null.
            return self._op.on != "caller" or bool(self._alive("u"))
        letters = (param.type.item or param.type).letters
        return not letters or bool(self._alive(letters))

    def call(self, draw: st.DrawFn) -> Call:
        args: dict[str, Any] = {}
        for param in self._op.params:
            args[param.name] = self._argument(draw, param, args)
        forms = list(self._well_formed(args))
        return Call(self._op, _choose(draw, forms) if forms else reject())

    def _well_formed(self, args: Mapping[str, Any]) -> Iterator[dict[str, Any]]:
        """`args` with each set of those that default to None left out, if the operation agrees."""
        given = [p.name for p in self._op.params if p.default is None and args[p.name] is not None]
        for count in range(len(given) + 1):
            for left_out in combinations(given, count):
                form = {**args, **dict.fromkeys(left_out)}
                if not self._op.objection(form):
                    yield form

    def _argument(self, draw: st.DrawFn, param: Param, args: Mapping[str, Any]) -> Any:
        if param.makes:
            return self._fresh(param.type.letters[0])
        optional = param.default is not REQUIRED
        letters = (param.type.item or param.type).letters
        if optional and letters and not self._alive(letters):
            return param.default
        if optional and param.default is not None and not draw(_BOOLEANS):
            return param.default
        value = self._value(draw, param.type, args)
        if (word := param.type.needs(value)) and word not in self._accepts:
            return param.default if optional else param.type.boundaries[0]
        return value

    def _value(self, draw: st.DrawFn, type: Type, args: Mapping[str, Any]) -> Any:
        if type is DTYPE:
            return _choose(draw, [dtype for dtype in DTYPE.choices if dtype in self._dtypes])
        if type.kind == "name":
            return _choose(draw, self._alive(type.letters))
        if type.item and type.item.letters:
            alive = self._alive(type.item.letters)
            return tuple(_choose(draw, alive) for _ in range(_choose(draw, [1, 2, 3])))
        if type.kind == "address":
            return self._address(draw)
        if type.kind == "bytes":
            return self._bytes(draw, args)
        if type.kind == "size" and (room := self._room(args)):
            return 1 + draw(_NUMBERS) % room
        return draw(type.strategy())

    def _address(self, draw: st.DrawFn) -> Address | None:
        buffers: list[str | None] = [*self._alive("u")]
        if self._op.on != "caller":
            buffers = [*buffers, *buffers, *buffers, None]  # Null is the rare case.
        if (buffer := _choose(draw, buffers)) is None:
            return None
        offset = draw(_SMALL_OFFSETS if draw(_BOOLEANS) else _NUMBERS)
        return Address(buffer, offset % max(self._world[buffer].size, 1))

    def _bytes(self, draw: st.DrawFn, args: Mapping[str, Any]) -> bytes:
        room = self._room(args)
        if room and self._op.on != "caller":
            size = room if room <= _MOST_BYTES else reject()
        else:
            size = 1 + draw(_NUMBERS) % min(room or 16, 256)
        # One number stands for the content, however long it is, and shrinks to plain ones.
        seed = draw(_NUMBERS)
        return Random(seed).randbytes(size) if seed else b"\1" * size

    def _room(self, args: Mapping[str, Any]) -> int:
        """The bytes after the address among `args`, or else the `size` of the first object."""
        for value in args.values():
            if type(value) is Address:
                return int(self._world[value.base].size - value.offset)
        if self._op.access and (record := self._world.get(next(iter(args.values()), ""))):
            return int(getattr(record, "size", 0))
        return 0

    def _alive(self, letters: str) -> list[str]:
        world = self._world
        return [
            key
            for key in self._names(letters)
            if (world[key].state == LIVE if key[0] == "u" else world[key].state != DESTROYED)
        ]

    def _names(self, letters: str) -> list[str]:
        return [key for key in self._world if key[0] in letters and NAME_PATTERN.fullmatch(key)]

    def _fresh(self, letter: str) -> str:
        taken = (int(key[1:]) for key in self._names(letter))
        return f"{letter}{max(taken, default=-1) + 1}"


def _choose(draw: st.DrawFn, choices: list[Any]) -> Any:
    """Quicker than `sampled_from`, which would be a new strategy each time."""
    return choices[draw(_indices(len(choices)))] if len(choices) > 1 else choices[0]


@cache
def _indices(count: int) -> st.SearchStrategy[int]:
    return st.integers(0, count - 1)
