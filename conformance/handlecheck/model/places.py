"""Addresses in the implementation's own memory: reading them, and naming them m0, m1..."""

import re
from collections.abc import Hashable, Sequence
from functools import lru_cache
from typing import NamedTuple

from handlespec import Address, InputError
from handlespec.core.calls import Call
from handlespec.core.errors import quoted
from handlespec.core.outcomes import WORDS, read_outcome
from handlespec.core.traces import Line

_PLACE = re.compile(
    r"(?:@([0-9a-fA-F]{1,16})(?:\+(\d{1,18})/(\d{1,18}))?|m(\d+)([+-]\d+))"
    r"(( freed)?( short)?( misaligned)?)",
    re.ASCII,
)
#: Named blocks are laid out this far apart, so that all places lie on one line.
_SPACING = 1 << 64
_PLAIN = frozenset((*WORDS, "skipped"))


class Place(NamedTuple):
    position: int
    #: The start of its block, or None if the driver did not see that being taken.
    block: int | None
    #: 0 if not known.
    block_size: int
    marks: str
    freed: bool
    short: bool
    misaligned: bool


@lru_cache(maxsize=1 << 12)
def _read_place(text: str) -> Place | None:
    if not (found := _PLACE.fullmatch(text)):
        return None
    base, offset, size, number, distance, marks, freed, short, misaligned = found.groups()
    start = int(base, 16) if base else int(number) * _SPACING
    block = start if size or number else None
    position = start + int(offset or distance or 0)
    return Place(position, block, int(size or 0), marks, bool(freed), bool(short), bool(misaligned))


def read_place(text: str) -> Place | None:
    """From a driver's `@7f00+4/64` or a trace's `m0+4`."""
    return _read_place(text) if len(text) < 100 else None


class Namer:
    """Numbers blocks in the order in which a trace shows them."""

    def __init__(self) -> None:
        self._names: dict[Hashable, tuple[str, int]] = {}
        self._first_shown: dict[str, int] = {}

    def name(self, block: Hashable, position: int) -> Address:
        name, first = self._names.setdefault(block, (f"m{len(self._names)}", position))
        self._first_shown[name] = first
        return Address(name, position - first)

    def position(self, address: Address) -> int | None:
        first = self._first_shown.get(address.base)
        return None if first is None else first + address.offset

    def outcome(self, call: Call, reply: str) -> str:
        """A driver's reply as a trace writes it."""
        if reply.startswith("@") and (place := read_place(reply)):
            block = place.position if place.block is None else place.block
            return f"{self.name(block, place.position)}{place.marks}"
        return written_outcome(call, reply)


def written_lines(calls: Sequence[Call], replies: Sequence[str]) -> list[Line]:
    """The calls that were answered, with their outcomes as a trace writes them."""
    namer, pairs = Namer(), zip(calls, replies, strict=False)
    return [Line(call, namer.outcome(call, reply)) for call, reply in pairs]


def written_outcome(call: Call, reply: str) -> str:
    """A driver's reply, checked and in its normal spelling. Any block is called m0."""
    if reply in _PLAIN:
        return reply
    if reply.startswith("@") and (place := read_place(reply)):
        return f"m0+0{place.marks}"
    if reply.startswith("invalid: "):
        raise InputError(f"the driver could not make '{call.op.name}': {reply[9:400]}")
    try:
        if "?" in reply:
            raise InputError("a driver writes every byte")
        return read_outcome(call.op, reply)
    except InputError as error:
        cause = f"the driver answered '{call.op.name}' with {quoted(reply)}"
        raise InputError(f"{cause}, which docs/protocol.md does not allow: {error}") from None
