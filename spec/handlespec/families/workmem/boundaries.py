"""Working memory at every boundary of block size, binding id and number."""

from collections.abc import Iterator

from handlespec.core import boundaries as at
from handlespec.core import limits
from handlespec.core.boundaries import Tensor, around_powers_of_two, data


def _new(number: int, count: int = 2) -> str:
    return f"new h{number} dtype=uint8 shape={count} kind=importable"


def _in_blocks(tensor: Tensor, count: int) -> list[str]:
    """Each handle fills a block of its own."""
    calls, handles = [], [f"h{number}" for number in range(count)]
    for n, handle in enumerate(handles):
        calls += [f"new {handle} {tensor} kind=importable"]
        calls += [f"block b{n} size={max(tensor.size, 1)} source=malloc", f"place b{n} offset=0"]
    calls += [f"construct w0 managed={','.join(handles)}", "allocate w0", "held"]
    return [*calls, *(f"map {handle}" for handle in handles)]


def _owned(tensor: Tensor) -> list[str]:
    return [f"new h0 {tensor} kind=managed", "allocate h0", "map h0"]


def lives() -> Iterator[list[str]]:
    yield [*_in_blocks(at.ORDINARY, 3), "sync w0", "free w0", "destroy w0"]
    yield [*_owned(at.ORDINARY), "construct w0 unmanaged=h0", "allocate w0", "free w0"]


def boundaries() -> Iterator[list[str]]:
    for size in around_powers_of_two(1 << 16):
        yield from (_end_of_a_block(size), _binding(size))
    yield from map(_chain, at.CROWDS)
    yield from (_in_blocks(at.SMALL, at.THRONG), _marathon())
    for tensor in at.REAL:
        yield [*_in_blocks(tensor, 2), *at.spot_checks(["h0", "h1"], tensor.size), "sync w0"]
    for tensor in at.DEGENERATE:
        yield from (_owned(tensor), [*_in_blocks(tensor, 2), "sync w0", "free w0"])
    for tensor in at.HUGE:
        yield [f"fail size={tensor.size}", *_owned(tensor)]
        if tensor.size <= limits.MEMORY_BYTES:
            yield [f"fail size={tensor.size}", *_in_blocks(tensor, 1)]
    for ending in ("free w0", "destroy w0"):
        yield [*_in_blocks(at.UNCACHEABLE, 1), ending, "inspect h0+0"]


def _end_of_a_block(size: int) -> list[str]:
    return [
        *(_new(0, size), _new(1, 1), f"block b0 size={size + 1} source=malloc"),
        *("place b0 offset=0", f"place b0 offset={size}", "construct w0 managed=h0,h1"),
        *("allocate w0", "held", "map h0", "map h1", f"poke h0+{size} {data(1)}"),
        *("allocate w0", "sync w0", f"peek h0+{size} size=1", "free w0", "held"),
    ]


def _binding(id: int) -> list[str]:
    """Ids that differ in a high bit alone."""
    return [
        *(_new(0), _new(1), "layer 0 in=h0,h1", "input id=0 reads=0:0"),
        *(f"input id={id} reads=0:1", "construct w0", "handle w0 input 0", f"handle w0 input {id}"),
        *(f"validate w0 ids={id},0", f"validate w0 ids={id},{id}", "complaint w0"),
    ]


def _chain(count: int) -> list[str]:
    """As many layers, blocks, bindings and rounds."""
    numbers, every = range(count), ",".join(map(str, range(count)))
    calls = [_new(n) for n in range(count + 1)]
    for n in numbers:
        calls += [f"layer {n} in=h{n} out=h{n}", f"input id={n} reads={n}:0"]
        calls += [f"output ids={n} from={n}:0 reads={n}:0"]
        calls += [f"block b{n} size={2 + n} source=malloc", f"place b{n} offset={n}"]
    calls += [f"construct w0 managed={','.join(f'h{n}' for n in numbers)}"]
    for n in numbers:
        calls += ["allocate w0", "held", f"map h{n}", f"map h{count - 1}", "sync w0", "free w0"]
        calls += [f"swap w0 input {n} h{count}", f"slots w0 {n} in by=index"]
        calls += [f"swap w0 input {n} h{n}", f"validate w0 ids={every},{every}"]
    return calls


def _marathon() -> list[str]:
    """One inference after another, each with its input swapped in."""
    calls = [_new(0), _new(1), _new(2), "layer 0 in=h1 out=h0", "input id=0 reads=0:0"]
    calls += ["block b0 size=2 source=malloc", "place b0 offset=0", "construct w0 managed=h0"]
    for run in range(at.MARATHON):
        calls += ["allocate w0", "is_allocated w0", "held", "map h0", "validate w0 ids=0"]
        calls += [f"swap w0 input 0 h{1 + run % 2}", "slots w0 0 in by=index", "sync w0", "free w0"]
    return calls
