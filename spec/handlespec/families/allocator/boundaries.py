"""A tensor's ordinary life at every boundary of size, shape, alignment and number."""

from collections.abc import Iterator
from itertools import starmap
from math import prod

from handlespec.core import boundaries as at
from handlespec.core.boundaries import Tensor, data
from handlespec.core.values import SHAPE

_POOL = ("populate", "acquire")


def _owned(tensor: Tensor, name: str = "t0") -> list[str]:
    return [f"new {name} {tensor}", f"allocate {name}", f"map {name}"]


def _in_pool(tensor: Tensor) -> list[str]:
    return [f"new t0 {tensor}", "manage t0", "allocate t0", *_POOL, "map t0"]


def lives() -> Iterator[list[str]]:
    tensor, fill = at.ORDINARY, f"write t0 {data(16)}"
    yield [*_owned(tensor), fill, "free t0", "allocate t0", *_owned(tensor, "t1"), "destroy t0"]
    made = [f"new t{number} {tensor}" for number in range(3)]
    plan = [f"{op} t{number}" for op in ("manage", "allocate") for number in range(3)]
    yield [*made, *plan, "populate", *["acquire", "map t0", fill, "release"] * 2]
    yield [*_owned(tensor), "new t1 from=t0", *_owned(tensor, "t2"), "move t2 from=t1", "map t2"]


def boundaries() -> Iterator[list[str]]:
    yield from map(_each_storage, at.tensors())
    for tensors in at.every_size():
        yield [call for n, tensor in enumerate(tensors) for call in _owned(tensor, f"t{n}")]
    yield from map(_last_element, at.shapes(4))
    yield from starmap(_one_after_another, at.relatives())
    yield from map(_each_storage, at.images())
    for tensor in at.REAL:
        last = ",".join(str(extent - 1) for extent in tensor.shape)
        ends = [f"write t0 01 at={last}", f"read t0 size=1 at={last}", "info t0 size"]
        touches = [*at.spot_checks(["t0", "t1"], tensor.size), *ends]
        yield [*_in_pool(tensor), *_owned(tensor, "t1"), *touches]
    for tensor in at.DEGENERATE:
        facts = ["info t0 size", "info t0 rank", "resizable t0"]
        yield from ([*life(tensor), *facts] for life in (_owned, _in_pool))
    for tensor in at.HUGE:
        yield from ([f"fail size={tensor.size}", *life(tensor)] for life in (_owned, _in_pool))
    for ending in ("free t0", "destroy t0"):
        yield [*_owned(at.UNCACHEABLE), ending, "inspect t0+0"]
    for alignment in (1 << exponent for exponent in range(13)):
        yield _own_and_imported(alignment)
        for pair in ((alignment, 4), (4, alignment)):
            yield from (_pooled(*pair, rounds) for rounds in (1, 2))
            yield from (_side_by_side(*pair, sizes) for sizes in ((8, 4), (4, 8)))
    yield from map(_views_of_views, ("9", "5x4", "5x4x4", "4x5x4x4"))
    yield from (_default_alignment(pool) for pool in ((), ("manage t0",)))
    yield from map(_odd_coordinates, ("3", "3x2", "3x2x2", "2x0", "0x2"))
    for count in at.CROWDS:
        yield from (_crowd(count), _repeats(count))
    yield from (_crowd(at.THRONG), _repeats(at.MARATHON), _churn())
    for count in (*at.CROWDS, len(at.GROWING)):
        calls = []
        for n, tensor in enumerate(at.GROWING[:count]):
            calls += [f"new t{n} {tensor}", f"manage t{n}", f"allocate t{n}"]
        # A tensor holds the round open, so the others take turns in one blob.
        opening = [f"new t{count} {at.SMALL}", f"manage t{count}"]
        yield [*opening, *calls, f"allocate t{count}", *_POOL, f"map t{count - 1}", "map t0"]
    for sizes, lifetimes in at.schedules("t"):
        made = (f"new t{n} dtype=uint8 shape={size}" for n, size in enumerate(sizes))
        yield [*made, *lifetimes, *_POOL, *(f"map t{n}" for n in range(len(sizes)))]


def _each_storage(tensor: Tensor) -> list[str]:
    size = tensor.size
    calls = [f"buffer u0 size={size}", *(f"new t{n} {tensor}" for n in range(3))]
    calls += ["allocate t0", "import t1 u0+0", "manage t2", "allocate t2", *_POOL, "info t0 size"]
    for n in range(3):
        calls += [f"map t{n}", f"read t{n} size={size}", f"write t{n} {data(size, n)}"]
    calls += ["release", "acquire", "new t3 from=t0", "move t0 from=t3"]
    return [*calls, *(f"read t{n} size={size}" for n in range(3))]


def _one_after_another(first: Tensor, second: Tensor) -> list[str]:
    """In storage of their own, in one blob, and at one address."""
    calls = [*_owned(first), "free t0", *_owned(second, "t1")]
    calls += (f"info t{n} stride dim={dim}" for dim in range(1, 4) for n in range(2))
    calls += [f"new t2 {at.SMALL}", "manage t2"]
    for name, tensor in (("t3", first), ("t4", second)):
        calls += [f"new {name} {tensor}", f"manage {name}", f"allocate {name}"]
    calls += ["allocate t2", *_POOL, "map t3", "map t4", "free t1"]
    calls += [f"buffer u0 size={max(first.size, second.size)}", "import t0 u0+0", "import t1 u0+0"]
    return [*calls, "destroy t0", "map t1", "info t1 size"]


def _last_element(shape: str) -> list[str]:
    extents = SHAPE.read(shape)
    last = ",".join(str(extent - 1) for extent in extents)
    strides = [f"stride dim={dim}" for dim in range(5)]
    return [
        *(f"new t0 dtype=float16 shape={shape}", "allocate t0", f"write t0 0102 at={last}"),
        *("new t1", f"subtensor t1 t0 coords={last} dtype=float16 shape=1", "read t1 size=2"),
        *(f"info t{n} {fact}" for n in range(2) for fact in ("size", "rank", "offset", *strides)),
    ]


def _own_and_imported(alignment: int) -> list[str]:
    calls = [f"new t0 dtype=uint8 shape=8 alignment={alignment}", "allocate t0", "map t0"]
    if alignment <= 256:  # All that a buffer is sure to have.
        calls.append(f"buffer u0 size={3 * alignment + 8}")
        for offset in (alignment // 2, alignment, alignment * 3 // 2, 3 * alignment):
            calls += [f"import t0 u0+{offset}", "map t0"]
    return calls


def _default_alignment(joining: tuple[str, ...]) -> list[str]:
    """It shows in whether the block can be imported."""
    calls = ["new t0 dtype=uint8 shape=8", *joining, "allocate t0", *_POOL, "map t0"]
    return [*calls, "new t1 dtype=uint8 shape=8 alignment=64", "import t1 t0+0"]


def _odd_coordinates(shape: str) -> list[str]:
    """Fewer or more of them than the rank."""
    calls = [f"new t0 dtype=uint8 shape={shape}", "allocate t0", "new t1", "info t0 rank"]
    for coords in ("0", "0,0,0,0", "0,0,0,0,0"):
        calls += [f"subtensor t1 t0 coords={coords} dtype=uint8 shape={shape}", "info t1 offset"]
        calls += [f"read t0 size=1 at={coords}", "info t1 size"]
    return calls


def _pooled(first: int, second: int, rounds: int) -> list[str]:
    """Two members with these alignments take turns in one blob. A third holds a round open."""
    made = [f"new t{n} dtype=uint8 shape=8 alignment={a}" for n, a in enumerate((first, second, 4))]
    turns = ["manage t0", "allocate t0", "manage t1", "allocate t1"]
    turns = turns if rounds == 2 else ["manage t2", *turns, "allocate t2"]
    return [*made, *turns, *_POOL, "map t0", "map t1", "map t2"]


def _side_by_side(first: int, second: int, sizes: tuple[int, int]) -> list[str]:
    """Two members that live at once, so that each blob must keep its own size and alignment."""
    members = enumerate(zip(sizes, (first, second), strict=True))
    calls = [f"new t{n} dtype=uint8 shape={size} alignment={a}" for n, (size, a) in members]
    calls += (f"{op} t{n}" for op in ("manage", "allocate") for n in range(2))
    return [*calls, *_POOL, "map t0", "map t1"]


def _views_of_views(shape: str) -> list[str]:
    calls, extents = [f"new t0 dtype=int32 shape={shape}", "allocate t0"], SHAPE.read(shape)
    for n in range(1, 4):
        inner, ones = SHAPE.write([extent - n for extent in extents]), ",".join("1" * len(extents))
        calls += [f"new t{n}", f"subtensor t{n} t{n - 1} coords={ones} dtype=int32 shape={inner}"]
        calls += [f"info t{n} offset", f"info t{n} size", f"write t{n} {data(4, n)}"]
    return [*calls, f"read t0 size={4 * prod(extents)}"]


def _crowd(count: int) -> list[str]:
    calls = [f"new t{n} dtype=uint8 shape={1 + n * 7 % 23}" for n in range(count)]
    calls += (f"{op} t{number}" for op in ("manage", "allocate") for number in range(count))
    return [*calls, *_POOL, *(f"map t{number}" for number in range(count))]


def _repeats(count: int) -> list[str]:
    calls = [f"new t{number} dtype=uint8 shape=8" for number in range(2)]
    calls += ["buffer u0 size=16", "manage t0", "allocate t0", "populate"]
    for run in range(count):
        calls += ["acquire", "allocate t1"]
        for tensor in ("t0", "t1"):
            calls += [
                f"map {tensor}",
                f"read {tensor} size=8",
                f"write {tensor} {data(8, run % 3)}",
            ]
        calls += ["free t1", "release", f"import t1 u0+{run % 2 * 8}", "map t1", "free t1"]
    return calls


def _churn() -> list[str]:
    """A block is handed from each tensor to the next, and new ones come and go."""
    calls = _owned(at.SMALL)
    for n in range(0, 2 * at.THRONG, 2):
        calls += [*_owned(at.SMALL, f"t{n + 1}"), f"destroy t{n + 1}"]
        calls += [f"new t{n + 2} from=t{n}", f"destroy t{n}", f"map t{n + 2}"]
    return calls
