"""A handle's ordinary life at every boundary of size, shape, alignment and number."""

from collections.abc import Iterator
from itertools import cycle, product, starmap

from handlespec.core import boundaries as at
from handlespec.core.boundaries import Tensor, around_powers_of_two, data
from handlespec.core.values import BASIC_DTYPES, ELEMENT_BYTES, SHAPE, tensor_bytes
from handlespec.families.handle.copies import LINE, copies
from handlespec.families.handle.lives import lent, owned, pooled
from handlespec.families.handle.scopes import KINDS
from handlespec.families.handle.workloads import workloads

#: Larger tensors are written here and there, and not copied whole.
_LARGEST_COPY = 2 << 20
_OWN, _LOAN = "allocate {}", "import {} u0+8 malloc"


def boundaries() -> Iterator[list[str]]:
    yield from map(_each_storage, at.tensors())
    for tensors in at.every_size():
        yield [call for n, tensor in enumerate(tensors) for call in _round_trip(tensor, f"h{n}")]
    yield from map(_real, at.REAL)
    for tensor in at.DEGENERATE:
        uses = ["shape h0", "strides h0", f"copy_in h0 {data(4)}", "copy_out h0", "destroy h0"]
        yield from ([*life, *uses] for life in (owned(tensor), pooled(tensor), lent(tensor)))
    for tensor in at.HUGE:
        for life in (owned(tensor), pooled(tensor), pooled(at.ORDINARY, tensor)):
            yield [f"fail size={tensor.size}", *life]
    yield [*owned(at.UNCACHEABLE), "unmap h0", "destroy h0", "inspect h0+0"]
    yield [*pooled(at.UNCACHEABLE), "unmap h0", "release", "inspect h0+0"]
    for shape in at.shapes(5):
        new = f"new h0 dtype=float16 shape={shape} kind=managed"
        fill = f"copy_in h0 {data(tensor_bytes('float16', SHAPE.read(shape)))}"
        yield [new, "shape h0", "strides h0", "allocate h0", "map h0", fill, "copy_out h0"]
    yield from starmap(_one_after_another, at.relatives())
    yield from ([*_each_storage(tensor), "strides h0"] for tensor in at.images())
    yield from map(_described, sorted({*at.NETWORK_EXTENTS, *around_powers_of_two(1 << 16)}))
    yield from copies()
    yield from starmap(_uncovered, product(KINDS, range(0, 22, 3)))
    for kind, ending in product(KINDS, ([], ["import h0 null malloc"], ["allocate h0"])):
        lent_back = [f"new h0 {at.ORDINARY} kind={kind}", "allocate h0", "map h0"]
        yield [*lent_back, "import h0 h0+0 malloc", *ending, "map h0", "destroy h0"]
    yield from workloads()
    yield from (_each_offset(dtype, kind) for dtype in BASIC_DTYPES for kind in KINDS)
    yield from map(_each_refusal, ("float16", "int32", "int64"))
    for count in at.CROWDS:
        yield from (_crowd(count), _repeats(count), _loans(count), _dwindling(count))
    yield from (_crowd(at.THRONG), [*_marathon(), *_motley()], _churn(), _loans(at.THRONG))
    yield from (pooled(*at.GROWING[:count]) for count in (*at.CROWDS, len(at.GROWING)))
    yield from (pooled(*reversed(at.GROWING)), _one_by_one(True), _one_by_one(False))
    yield from map(_procession, ([_OWN], [_LOAN], [_OWN, _LOAN]))
    for sizes, lifetimes in at.schedules("h"):
        made = (f"new h{n} dtype=uint8 shape={size} kind=managed" for n, size in enumerate(sizes))
        yield [*made, *lifetimes, "acquire", *(f"map h{n}" for n in range(len(sizes)))]
    yield from (_crowd(count, during_a_run=True) for count in (3, *at.CROWDS))


def _round_trip(tensor: Tensor, name: str) -> list[str]:
    return [*owned(tensor, name), f"copy_in {name} {data(tensor.size)}", f"copy_out {name}"]


def _described(extent: int) -> list[str]:
    calls = []
    tensors = Tensor("uint8", (1, 2, extent, 3)), Tensor("float32", (2, 4, extent))
    for n, tensor in enumerate(tensors):
        calls += [f"new h{n} {tensor} kind=managed", f"shape h{n}", f"strides h{n}"]
    return calls


def _one_after_another(first: Tensor, second: Tensor) -> list[str]:
    """In one pool; in storage of their own during a run; at one address, and at the next."""
    calls = [*pooled(first, second), "shape h1", "shape h0", "strides h1", "strides h0"]
    calls += [*_written_in_turn({"h1": first, "h0": second}), *_round_trip(first, "h2")]
    calls += ["destroy h2", *_round_trip(second, "h3")]
    calls += [f"buffer u0 size={first.size + second.size}"]
    for name, tensor in (("h4", first), ("h5", second), ("h6", first)):
        calls += [f"new {name} {tensor} kind=importable", *[f"allocate {name}"] * (name != "h4")]
        calls.append(f"import {name} u0+0 malloc")
    calls += _written_in_turn({"h6": first, "h5": second})
    beside = [f"import h5 u0+{first.size} malloc", "map h5", "map h6"]
    return [*calls, "destroy h4", "map h5", "import h6 u0+0 malloc", *beside]


def _written_in_turn(tensors: dict[str, Tensor]) -> list[str]:
    """Where they share memory, each write must leave the rest of the other's bytes alone."""
    writes = [f"copy_in {name} {data(each.size, int(name[1:]))}" for name, each in tensors.items()]
    reads = [f"copy_out {name}" for name in tensors]
    return [*writes, *reads, writes[0], *reads]


def _real(tensor: Tensor) -> list[str]:
    calls = [*pooled(tensor), *owned(tensor, "h1"), f"buffer u0 size={tensor.size}"]
    calls += [f"new h2 {tensor} kind=importable", "import h2 u0+0 malloc", "map h2", "strides h0"]
    if tensor.size <= _LARGEST_COPY:
        calls += [f"copy_in h1 {data(tensor.size)}", "copy_out h1"]
    return [*calls, *at.spot_checks(["h0", "h1", "u0"], tensor.size)]


def _each_storage(tensor: Tensor) -> list[str]:
    size = tensor.size
    return [
        f"buffer u0 size={size + 16}",
        *(f"new h0 {tensor} kind=managed", "allocate h0"),
        *(f"new h1 {tensor} kind=importable", "import h1 u0+8 malloc"),
        *("new h2 dtype=uint8 shape=1 kind=managed", "manage h2", "allocate h2"),
        *(f"new h3 {tensor} kind=managed", "manage h3", "allocate h3", "acquire"),
        *(f"map h{number}" for number in range(4)),
        *(f"copy_in h{number} {data(size, number)}" for number in (0, 1, 3)),
        *(f"copy_out h{number}" for number in range(4)),
        *(f"peek u0+0 size={size + 16}", f"peek h0+0 size={size}"),
    ]


def _each_offset(dtype: str, kind: str) -> list[str]:
    calls = ["buffer u0 size=600", f"new h0 dtype={dtype} shape=3 kind={kind}"]
    for offset in sorted({*range(LINE), *around_powers_of_two(256), 592, 600}):
        calls += [f"{op} h0 u0+{offset} malloc" for op in ("can_import", "import")] + ["map h0"]
    return calls


def _each_refusal(dtype: str) -> list[str]:
    """Each misaligned address that the last byte tells apart, among good ones."""
    calls = ["buffer u0 size=300", f"new h0 dtype={dtype} shape=1 kind=importable"]
    for offset in range(256):
        if offset % ELEMENT_BYTES[dtype]:
            calls += [f"import h0 u0+{offset} malloc", *["import h0 u0+0 malloc"] * 2]
    return calls


def _uncovered(kind: str, bits: int) -> list[str]:
    """Storage that is taken under an import may be put off, above all if it is large."""
    calls = [f"buffer u0 size={4 << bits}"]
    for n, ending in enumerate(("u0+1", "null")):
        calls += [f"new h{n} dtype=int32 shape={1 << bits} kind={kind}", f"import h{n} u0+0 malloc"]
        calls += [f"allocate h{n}", f"import h{n} {ending} malloc", f"map h{n}"]
    return calls


def _dwindling(count: int) -> list[str]:
    """The tenants of one pool go, and the last must still have it."""
    calls = pooled(*[at.SMALL] * count)
    for n in range(1, count):
        calls += ["release", f"destroy h{n}", "acquire", "map h0"]
    return calls


def _crowd(count: int, during_a_run: bool = False) -> list[str]:
    """Two waves of overlapping lifetimes, the second in the pools of the first."""
    calls: list[str] = []
    for wave in (range(count), range(count, 2 * count)):
        calls += (f"new h{n} dtype=uint8 shape={1 + n * 7 % 23} kind=managed" for n in wave)
        calls += (f"manage h{number}" for number in wave)
        ends = [f"allocate h{number}" for number in wave]
        calls += ["acquire", *ends, "release"] if during_a_run else ends
    return [*calls, "acquire", *(f"map h{number}" for number in range(2 * count)), "release"]


def _one_by_one(sharing: bool) -> list[str]:
    """Ever larger tensors join a plan, in one pool or each in its own. It runs after each."""
    calls = []
    for number, tensor in enumerate(at.GROWING):
        name = f"h{number}"
        calls += [f"new {name} {tensor} kind=managed", f"manage {name}"]
        calls += [*[f"allocate {name}"] * sharing, "acquire", f"map {name}", "map h0", "release"]
    return calls


def _procession(store: list[str]) -> list[str]:
    """Handles of all sorts come, are used in every way and go, beside one that stays."""
    calls = ["buffer u0 size=256", f"new h0 {at.SMALL} kind=importable", "allocate h0"]
    calls += [f"copy_in h0 {data(at.SMALL.size)}", "import h0 u0+128 malloc"]
    for number, tensor in enumerate(at.assorted(70), 1):
        uses = ["shape {}", "strides {}", *store, "map {}", f"copy_in {{}} {data(tensor.size)}"]
        life = [f"new {{}} {tensor} kind=importable", "map {}", *uses]
        life += ["copy_out {}", "destroy {}", "map h0"]
        calls += (call.format(f"h{number}") for call in life)
    return [*calls, "import h0 u0+1 malloc", "map h0", "copy_out h0"]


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


def _loans(count: int) -> list[str]:
    """Each handle imports an address of its own, and then the last imports as many more."""
    size, last = at.SMALL.size, count - 1
    calls = [f"buffer u0 size={2 * count * size}"]
    for n in range(count):
        calls += [f"new h{n} {at.SMALL} kind=importable", f"import h{n} u0+{n * size} malloc"]
    maps = [f"map h{n}" for n in range(count)]
    more = [f"import h{last} u0+{(count + n) * size} malloc" for n in range(count)]
    return [*calls, *maps, *more, *maps]


def _marathon() -> list[str]:
    """Every call on handles that stay: in a pool, with storage, and importing."""
    in_pool, in_own = at.ODD
    calls = ["buffer u0 size=64", *pooled(in_pool), "release", *owned(in_own, "h1")]
    calls.append(f"new h2 {at.SMALL} kind=importable")
    sizes = {"h0": in_pool.size, "h1": in_own.size, "h2": at.SMALL.size}
    contents = {name: [data(size, salt) for salt in range(3)] for name, size in sizes.items()}
    for run in range(at.MARATHON):
        lent = f"h2 u0+{run % 2 * 32} malloc"
        calls += ["import h2 u0+1 malloc", f"can_import {lent}", f"import {lent}", "acquire"]
        for handle, content in contents.items():
            calls += [f"map {handle}", f"copy_in {handle} {content[run % 3]}"]
            calls += [f"copy_out {handle}", f"unmap {handle}"]
        calls.append("release")
    return calls


def _motley() -> list[str]:
    """A throng in every kind of storage, after the marathon. A third goes, and the rest is used."""
    names = [f"h{number}" for number in range(3, 3 + at.THRONG)]
    stores = ["manage {}", "allocate {}"], [_OWN], [_LOAN], [_OWN, _LOAN]
    calls = []
    for name, store in zip(names, cycle(stores)):
        calls += [f"new {name} {at.SMALL} kind=managed", *(call.format(name) for call in store)]
    calls += ["acquire", *(f"destroy {name}" for name in names[::3])]
    for name in names[1::3]:
        calls += [f"map {name}", f"can_import {name} u0+8 malloc", f"shape {name}"]
    return calls


def _churn() -> list[str]:
    """Handles that come and go, with storage and in a pool by turns."""
    calls = []
    for number in range(at.MARATHON):
        name = f"h{number}"
        new, *rest = owned(at.SMALL, name)
        if number % 2:
            rest = [f"manage {name}", f"allocate {name}", "acquire", f"map {name}", "release"]
        calls += [new, *rest, f"destroy {name}"]
    return calls
