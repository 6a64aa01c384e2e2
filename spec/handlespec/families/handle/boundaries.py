"""A handle's ordinary life at every boundary of size, shape, alignment and number."""

from collections.abc import Iterator

from handlespec.core.boundaries import (
    CROWDS,
    around_powers_of_two,
    data,
    schedules,
    shapes,
    tensors,
)
from handlespec.core.values import ELEMENT_BYTES, SHAPE, tensor_bytes
from handlespec.families.handle.scopes import KINDS


def boundaries() -> Iterator[list[str]]:
    yield from (_each_storage(*tensor) for tensor in tensors(tuple(ELEMENT_BYTES)))
    for shape in shapes(5):
        new = f"new h0 dtype=float16 shape={shape} kind=managed"
        fill = f"copy_in h0 {data(tensor_bytes('float16', SHAPE.read(shape)))}"
        yield [new, "shape h0", "strides h0", "allocate h0", "map h0", fill, "copy_out h0"]
    yield from (_each_offset(dtype, kind) for dtype in ELEMENT_BYTES for kind in KINDS)
    for count in CROWDS:
        yield from (_crowd(count), _repeats(count))
    for sizes, lifetimes in schedules("h"):
        made = (f"new h{n} dtype=uint8 shape={size} kind=managed" for n, size in enumerate(sizes))
        yield [*made, *lifetimes, "acquire", *(f"map h{n}" for n in range(len(sizes)))]


def _each_storage(dtype: str, count: int) -> list[str]:
    size = count * ELEMENT_BYTES[dtype]
    tensor = f"dtype={dtype} shape={count}"
    return [
        f"buffer u0 size={size + 16}",
        *(f"new h0 {tensor} kind=managed", "allocate h0"),
        *(f"new h1 {tensor} kind=importable", "import h1 u0+8 malloc"),
        *("new h2 dtype=uint8 shape=1 kind=managed", "manage h2", "allocate h2"),
        *(f"new h3 {tensor} kind=managed", "manage h3", "allocate h3", "acquire"),
        *(f"map h{number}" for number in range(4)),
        *(f"copy_in h{number} {data(size, number)}" for number in (0, 1, 3)),
        *(f"copy_out h{number}" for number in range(4)),
        *(f"peek u0+0 size={size + 16}", f"peek m0+0 size={size}"),
    ]


def _each_offset(dtype: str, kind: str) -> list[str]:
    calls = ["buffer u0 size=600", f"new h0 dtype={dtype} shape=3 kind={kind}"]
    for offset in sorted({*range(13), *around_powers_of_two(256), 592, 600}):
        calls += [f"{op} h0 u0+{offset} malloc" for op in ("can_import", "import")] + ["map h0"]
    return calls


def _crowd(count: int) -> list[str]:
    """Two waves of overlapping lifetimes, the second in the pools of the first."""
    calls: list[str] = []
    for wave in (range(count), range(count, 2 * count)):
        calls += (f"new h{n} dtype=uint8 shape={1 + n * 7 % 23} kind=managed" for n in wave)
        calls += (f"{op} h{number}" for op in ("manage", "allocate") for number in wave)
    return [*calls, "acquire", *(f"map h{number}" for number in range(2 * count)), "release"]


def _repeats(count: int) -> list[str]:
    """One inference after another."""
    calls = [f"new h{number} dtype=int32 shape=2 kind={kind}" for number, kind in enumerate(KINDS)]
    calls += ["manage h0", "allocate h0"]
    for run in range(count):
        calls += [f"buffer u{run} size=8", f"import h1 u{run}+0 malloc", "acquire"]
        for handle in ("h0", "h1"):
            calls += [f"map {handle}", f"copy_in {handle} {data(8, run)}", f"copy_out {handle}"]
        calls += ["unmap h0", "release", f"drop u{run}"]
    return calls
