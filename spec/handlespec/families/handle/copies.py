"""Copies of the contents, and at the addresses, for which code has ways of its own."""

from collections.abc import Iterator, Sequence
from itertools import product, starmap

from handlespec.core.boundaries import ORDINARY, Tensor, data, patterns
from handlespec.core.values import ELEMENT_BYTES
from handlespec.families.handle.lives import lent, owned, pooled

LINE = 64
#: A buffer starts at an odd multiple of this, so no larger boundary is at a known offset.
_WINDOW = 256
_DTYPES = "uint8", "float16", "float32"


def copies() -> Iterator[list[str]]:
    for dtype, size in (*product(_DTYPES, (12, 204, 1004)), ("int64", 40)):
        tensor = Tensor(dtype, (size // ELEMENT_BYTES[dtype],))
        calls = [c for each in patterns(size) for c in (f"copy_in h0 {each}", "copy_out h0")]
        yield from ([*life, *calls] for life in (owned(tensor), lent(tensor)))
    alike = [f"copy_in h0 {data(ORDINARY.size)}", "copy_out h0"]
    overwritten = [*alike, f"copy_in h1 {data(ORDINARY.size, 1)}"]
    yield [*pooled(ORDINARY, ORDINARY), *alike * 17, *overwritten * 2]
    yield from starmap(_within_a_line, product(_DTYPES, (50, 275)))
    yield from starmap(_across_a_boundary, product((*_DTYPES, "int64"), (2, 16, 33)))


def _within_a_line(dtype: str, count: int) -> list[str]:
    """A copy by words or vectors has a head and a tail, which depend on the address."""
    return _at_each(Tensor(dtype, (count,)), range(0, LINE, ELEMENT_BYTES[dtype]))


def _across_a_boundary(dtype: str, count: int) -> list[str]:
    """With its last element beyond one, with its first before it, and with none."""
    tensor, element = Tensor(dtype, (count,)), ELEMENT_BYTES[dtype]
    before = tensor.size - element, element, tensor.size
    return _at_each(tensor, [2 * _WINDOW - each for each in before])


def _at_each(tensor: Tensor, offsets: Sequence[int]) -> list[str]:
    room = tensor.size + max(offsets) + LINE
    calls = [f"buffer u0 size={room}", f"new h0 {tensor} kind=importable"]
    for number, offset in enumerate(offsets):
        fill = f"copy_in h0 {data(tensor.size, number % 3)}"
        calls += [f"import h0 u0+{offset} malloc", fill, "copy_out h0"]
    return [*calls, f"peek u0+0 size={room}"]
