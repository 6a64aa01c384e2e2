"""The types of arguments: how each is read, written, chosen and made simpler."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from enum import Enum
from functools import cached_property, lru_cache
from math import prod
from types import ModuleType
from typing import Any, Literal, NamedTuple

lazy from hypothesis import strategies
lazy from hypothesis.strategies import SearchStrategy

from handlespec.core import limits
from handlespec.core.errors import InputError, quoted, unknown

#: Given `hypothesis.strategies`, a strategy. Spelt out in a dataclass, it would import Hypothesis.
type _Draws = Callable[[ModuleType], SearchStrategy[Any]]

ELEMENT_BYTES = {
    "float32": 4, "uint8": 1, "float16": 2, "int32": 4, "int64": 8,
    "int8": 1, "qsymm8": 1, "int16": 2, "bfloat16": 2, "bool": 1,
}  # fmt: skip
#: A target must have those of these that its specification has. The others are optional.
BASIC_DTYPES = ("float32", "uint8", "float16", "int32", "int64")
NAME_PATTERN = re.compile(r"\b[a-z]\d+\b")


class Space(Enum):
    """What the base of an address names."""

    #: `u0+4`: a caller's buffer.
    BUFFER = "buffer"
    #: `m0+4`: the implementation's own memory, numbered as a trace first shows it.
    SHOWN = "shown"
    #: `h0+4`: the own memory that the implementation last showed for an object.
    REFERENCE = "reference"
    #: `h0/1+4`: a block that a specification took. Traces never hold these.
    BLOCK = "block"


@lru_cache(maxsize=1 << 12)
def space_of(key: str) -> Space:
    """For the base of an address, or a key of the world."""
    if "/" in key:
        return Space.BLOCK
    return {"u": Space.BUFFER, "m": Space.SHOWN}.get(key.rstrip("0123456789"), Space.REFERENCE)


class Address(NamedTuple):
    """A place in a buffer or block. The null pointer is `None`."""

    base: str
    offset: int = 0

    @property
    def space(self) -> Space:
        return space_of(self.base)

    def __str__(self) -> str:
        return f"{self.base}{self.offset:+d}"


def needs_nothing(_: object) -> None:
    return None


#: The empty kind is a type of one's own, whose values drivers pass on as they are read.
Kind = Literal[
    "", "name", "choice", "flag", "number", "integer", "size", "shape", "bytes", "address", "list"
]


@dataclass(frozen=True, eq=False)
class Type:
    read: Callable[[str], Any]
    write: Callable[[Any], str] = str
    simpler: Callable[[Any], Iterable[Any]] = lambda _: ()
    #: One value of each class that behaviour tends to depend on, given any value.
    classes: Callable[[Any], Sequence[Any]] = lambda _: ()
    _: KW_ONLY
    kind: Kind = ""
    #: What stands for a value in the table of operations, if not the kind.
    label: str = ""
    #: Of a name, a choice and a list: the letters, the words, and the type of the items.
    letters: str = ""
    choices: tuple[str, ...] = ()
    item: Type | None = None
    #: Values at which code tends to go wrong, the plainest first.
    boundaries: Sequence[Any] = ()
    #: For values beyond the boundaries.
    draws: _Draws | None = None
    #: The word that a driver's `accepts=` must list if it is to be sent a value, if any.
    needs: Callable[[Any], str | None] = needs_nothing

    @cached_property
    def holds_names(self) -> bool:
        return (self.item or self).kind in ("name", "address")

    def strategy(self) -> SearchStrategy[Any]:
        """Any value. `strategies.CallMaker` fits names, addresses and bytes to a world."""
        return self._strategy

    @cached_property
    def _strategy(self) -> SearchStrategy[Any]:
        boundaries = (
            strategies.sampled_from(self.boundaries) if self.boundaries else strategies.nothing()
        )
        return self.draws(strategies) | boundaries if self.draws else boundaries


def tensor_bytes(dtype: str, shape: tuple[int, ...]) -> int:
    return ELEMENT_BYTES[dtype] * prod(shape)


def renamed(value: Any, names: Mapping[str, str]) -> Any:
    """`value` with every object name in it replaced, however deeply it is nested."""
    if isinstance(value, str):
        return names.get(value) or NAME_PATTERN.sub(
            lambda found: names.get(found[0], found[0]), value
        )
    if isinstance(value, tuple | frozenset):
        items = [renamed(item, names) for item in value]
        return getattr(type(value), "_make", type(value))(items)
    return value


def strings_in(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, tuple | frozenset):
        for item in value:
            yield from strings_in(item)


def matching(pattern: str, expected: str) -> Callable[[str], str]:
    matches = re.compile(pattern, re.ASCII).fullmatch

    def read(word: str) -> str:
        if not matches(word):
            raise InputError(f"expected {expected}, not {quoted(word)}")
        return word

    return read


def hex_matching(pattern: str, expected: str) -> Callable[[str], str]:
    """For a pattern that takes any plain bytes, which are checked far faster without it."""
    read = matching(pattern, expected)

    def read_hex(word: str) -> str:
        is_plain = len(word) % 2 == 0 and not word.encode().translate(None, b"0123456789abcdef")
        return word if word and is_plain else read(word)

    return read_hex


def _smaller(number: int, least: int = 0) -> list[int]:
    nearer = (number - (number >> shift or 1) for shift in range(1, number.bit_length() + 1, 2))
    powers = (1 << exponent for exponent in range(number.bit_length()))
    tries = (0, *powers, *nearer, number - 1)
    return sorted({n for n in tries if least <= n < abs(number)})


def _with_one_simpler(items: tuple[Any, ...], simpler: Callable[[Any], Iterable[Any]]) -> Any:
    if len(items) > 1:
        yield from (items[:at] + items[at + 1 :] for at in range(len(items)))
    for at, item in enumerate(items):
        yield from ((*items[:at], other, *items[at + 1 :]) for other in simpler(item))


_digits = matching(r"\d{1,18}", "a whole number such as 8")
_signed = matching(r"-?\d{1,9}", "a whole number such as 8 or -1")
_extents = matching(r"\d{1,18}(x\d{1,18})*+", "a shape such as 2x3, or scalar")
_hex = hex_matching(r"(?:[0-9a-f]{2})++", "bytes in hex, two digits each, such as 0a0b")
_place = matching(r"[a-z]\d{1,9}[+-]\d{1,11}", "an address such as u0+4, m0+0, h0+4 or null")


def size_up_to(limit: int) -> Type:
    """A number of bytes."""

    def read(word: str) -> int:
        size = int(_digits(word))
        if size > limit:
            raise InputError(f"{size} bytes is over the limit of {limit}")
        return size

    return Type(
        read,
        simpler=lambda size: _smaller(size, least=1),
        kind="size",
        boundaries=(64, 1, 3, 255, 256, 257, 4096, 65537),
        draws=lambda st: st.integers(1, 1024),
    )


def _read_shape(word: str) -> tuple[int, ...]:
    if word == "scalar":
        return ()
    if word.count("x") >= limits.RANK:
        raise InputError(f"the rank of {quoted(word)} is over the limit of {limits.RANK}")
    return tuple(map(int, _extents(word).split("x")))


def _simpler_shapes(shape: tuple[int, ...]) -> Iterator[tuple[int, ...]]:
    if not shape:
        yield (1,)
    if len(shape) > 1:
        yield from ((extent,) for extent in (1, 2, prod(shape)))
    yield from _with_one_simpler(shape, lambda extent: _smaller(extent, least=1))


def read_address(word: str) -> Address | None:
    if word == "null":
        return None
    sign = max(_place(word).find("+"), word.find("-"))
    return Address(word[:sign], int(word[sign:]))


def _simpler_addresses(address: Address | None) -> Iterator[Address]:
    if address:
        yield from (Address(address.base, offset) for offset in _smaller(address.offset))


def _alignments(address: Address | None) -> list[Address | None]:
    return [address and Address(address.base, offset) for offset in (0, 1, 2, 4, 8)]


def _simpler_bytes(data: bytes) -> list[bytes]:
    return [simple for simple in (b"\1", b"\1" * len(data)) if simple != data]


def one_of(what: str, *choices: str) -> Type:
    """One of a few words, the simplest first."""

    if not choices or not all(re.fullmatch(r"[a-z0-9_-]+", str(word)) for word in choices):
        raise InputError(f"one_of({what!r}, ...) needs its choices, each a word in lower case")

    def read(word: str) -> str:
        if word not in choices:
            raise unknown(what, word, choices)
        return word

    return Type(
        read,
        simpler=lambda word: choices[: choices.index(word)],
        classes=lambda _: choices,
        kind="choice",
        choices=choices,
        boundaries=choices,
    )


def name(letters: str) -> Type:
    """The name of an object of one of these letters."""
    if not re.fullmatch("[a-ln-z]+", letters):
        raise InputError(f"name({letters!r}) takes letters in lower case; m is for addresses")
    examples = " or ".join(f"{letter}0" for letter in letters)
    return Type(
        matching(rf"[{letters}]\d{{1,9}}", f"a name such as {examples}"),
        kind="name",
        letters=letters,
        draws=lambda st: st.builds("{}{}".format, st.sampled_from(letters), st.integers(0, 3)),
    )


def list_of(item: Type) -> Type:
    plain = tuple(item.boundaries[:2])
    return Type(
        lambda word: tuple(map(item.read, word.split(","))),
        lambda items: ",".join(map(item.write, items)),
        lambda items: _with_one_simpler(items, item.simpler),
        kind="list",
        item=item,
        boundaries=[*((value,) for value in plain), plain] if plain else (),
        draws=lambda st: st.lists(item.strategy(), min_size=1, max_size=4).map(tuple),
    )


_flag = one_of("flag", "false", "true").read

NUMBER = Type(
    lambda word: int(_digits(word)),
    simpler=_smaller,
    kind="number",
    boundaries=(0, 1, 2, 3, 255, 256, 65536),
    draws=lambda st: st.integers(0, 8),
)
INTEGER = Type(
    lambda word: int(_signed(word)),
    simpler=_smaller,
    kind="integer",
    boundaries=(0, 1, -1, 2, 255, 256, 65536),
    draws=lambda st: st.integers(-1, 8),
)
SIZE = size_up_to(limits.MEMORY_BYTES)
SHAPE = Type(
    _read_shape,
    lambda shape: "x".join(map(str, shape)) or "scalar",
    _simpler_shapes,
    kind="shape",
    boundaries=((1,), (2,), (3,), (2, 3), (1, 1, 1, 1), (0,), (), (63,), (65,), (257,), (4097,)),
    draws=lambda st: st.lists(st.integers(1, 6), min_size=1, max_size=4).map(tuple),
    needs=lambda shape: None if shape else "scalars",
)
BYTES = Type(
    lambda word: bytes.fromhex(_hex(word)),
    bytes.hex,
    _simpler_bytes,
    kind="bytes",
    boundaries=(b"\1", b"\0", b"\xff"),
    draws=lambda st: st.binary(min_size=1, max_size=16),
)
DTYPE = one_of("data type", *ELEMENT_BYTES)
ADDRESS = Type(
    read_address,
    lambda at: str(at or "null"),
    _simpler_addresses,
    _alignments,
    kind="address",
    boundaries=(*_alignments(Address("u0")), None),
)
FLAG = Type(
    lambda word: _flag(word) == "true",
    lambda flag: str(flag).lower(),
    lambda flag: (False,) if flag else (),
    lambda _: (False, True),
    kind="flag",
    boundaries=(False, True),
)
