"""Handlers at every boundary of size, slot number and depth of nesting."""

from collections.abc import Iterator

from handlespec.core.boundaries import CROWDS, around_powers_of_two, data, tensors
from handlespec.core.values import ELEMENT_BYTES
from handlespec.families.allocator.layout import DTYPES


def boundaries() -> Iterator[list[str]]:
    yield from (_beside_the_size(*tensor) for tensor in tensors(DTYPES))
    slots = around_powers_of_two(1 << 16)
    adds = (f"add t{n % 3} slot={slot}" for n, slot in enumerate(slots))
    made = (f"new t{n} dtype=uint8 shape=4" for n in range(3))
    yield [*made, *adds, *(f"get slot={slot}" for slot in (0, *slots))]
    yield from map(_nested, CROWDS)


def _beside_the_size(dtype: str, count: int) -> list[str]:
    """Requests of a byte less than is packed, as much, and a byte more."""
    size = count * ELEMENT_BYTES[dtype]
    calls = [f"new t0 dtype={dtype} shape={count}", "allocate t0", "add t0 slot=0", "map t0"]
    calls.append(f"poke m0+0 {data(size)}")
    for n, asked in enumerate((size - 1, size, size + 1)):
        request = f"dtype=uint8 shape={asked}"
        calls += [f"handler a{n} slot=0 {request}", f"wrap a{n + 3} t0 {request}"]
        calls += [f"map a{n}", f"map a{n + 3}"]
    return [*calls, *(f"destroy a{n}" for n in range(6)), f"peek m0+0 size={size}"]


def _nested(count: int) -> list[str]:
    calls = []
    for n in range(count):
        request = f"slot={n % 3} dtype=uint8 shape={1 + n * 7 % 23}"
        calls += [f"handler a{n} {request} pack_inject=true", f"map a{n}", f"get slot={n % 3}"]
    for n in reversed(range(count)):
        calls += [f"destroy a{n}", f"get slot={n % 3}"]
    return calls
