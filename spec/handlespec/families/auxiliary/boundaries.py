"""Handlers at every boundary of size, slot number and depth of nesting."""

from collections.abc import Iterator

from handlespec.core import boundaries as at
from handlespec.core.boundaries import Tensor, around_powers_of_two, data


def _packed(tensor: Tensor) -> list[str]:
    return [f"new t0 {tensor}", "allocate t0", "add t0 slot=0", "map t0"]


def lives() -> Iterator[list[str]]:
    tensor = at.ORDINARY
    nested = [f"handler a{n} slot={n // 2} {tensor} pack_inject=true" for n in range(3)]
    yield [*nested, "map a1", "destroy a2", "destroy a1", "destroy a0"]
    larger = Tensor(tensor.dtype, (2, *tensor.shape))
    yield [*_packed(tensor), f"handler a0 slot=0 {larger}", f"handler a1 slot=0 {tensor}", "map a0"]


def boundaries() -> Iterator[list[str]]:
    yield from map(_beside_the_size, at.tensors())
    for tensors in at.every_size():
        handlers = [f"handler a{n} slot=0 {tensor}" for n, tensor in enumerate(tensors)]
        yield [*_packed(tensors[3]), *handlers, *(f"map a{n}" for n in range(len(tensors)))]
    for tensor in at.REAL:
        handlers = [f"handler a{slot} slot={slot} {tensor}" for slot in range(2)]
        touches = at.spot_checks(["a0", "a1"], tensor.size)
        yield [*_packed(tensor), *handlers, "map a0", "map a1", *touches]
    for tensor in at.DEGENERATE:
        for packed in ([], _packed(tensor), _packed(at.ORDINARY)):
            yield [*packed, f"handler a0 slot=0 {tensor} pack_inject=true", "map a0", "get slot=0"]
    for tensor in at.HUGE:
        # What is packed is as large as some of these seem to be in 32 bits.
        for packed in ([], _packed(Tensor("uint8", (1 << 14,)))):
            yield [f"fail size={tensor.size}", *packed, f"handler a0 slot=0 {tensor}", "map a0"]
    yield [f"handler a0 slot=0 {at.UNCACHEABLE}", "map a0", "destroy a0", "inspect a0+0"]
    yield [*_packed(at.UNCACHEABLE), "free t0", "inspect t0+0"]
    slots = around_powers_of_two(1 << 16)
    adds = (f"add t{n % 3} slot={slot}" for n, slot in enumerate(slots))
    made = (f"new t{n} dtype=uint8 shape=4" for n in range(3))
    yield [*made, *adds, *(f"get slot={slot}" for slot in (0, *slots))]
    yield from map(_nested, (*at.CROWDS, at.THRONG))
    yield _marathon()


def _beside_the_size(tensor: Tensor) -> list[str]:
    """Requests of a byte less than is packed, as much, and a byte more."""
    size = tensor.size
    calls = [*_packed(tensor), f"poke t0+0 {data(size)}"]
    for n, asked in enumerate((size - 1, size, size + 1)):
        request = f"dtype=uint8 shape={asked}"
        calls += [f"handler a{n} slot=0 {request}", f"wrap a{n + 3} t0 {request}"]
        calls += [f"map a{n}", f"map a{n + 3}"]
    return [*calls, *(f"destroy a{n}" for n in range(6)), f"peek t0+0 size={size}"]


def _nested(count: int) -> list[str]:
    calls = []
    for n in range(count):
        request = f"slot={n % 3} dtype=uint8 shape={1 + n * 7 % 23}"
        calls += [f"handler a{n} {request} pack_inject=true", f"map a{n}", f"get slot={n % 3}"]
    for n in reversed(range(count)):
        calls += [f"destroy a{n}", f"get slot={n % 3}"]
    return calls


def _marathon() -> list[str]:
    """An operator that runs again and again, with its workspace packed or not by turns."""
    calls = _packed(at.SMALL)
    for run in range(at.MARATHON):
        calls += ["remove slot=0" if run % 2 else "add t0 slot=0"]
        calls += [f"handler a{run} slot=0 {at.SMALL} pack_inject=true", f"map a{run}"]
        calls += ["get slot=0", f"destroy a{run}", "get slot=0"]
    return calls
