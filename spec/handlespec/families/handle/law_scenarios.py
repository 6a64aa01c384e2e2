"""Traces that put each law of the handle family to the test, whatever the seed.

A search leaves out the calls that a target lacks, and unmaps wherever a duty says to.
"""

from collections.abc import Iterator
from itertools import product

from handlespec.core.values import ELEMENT_BYTES
from handlespec.families.handle.profile import CAPABILITIES, large_tensor
from handlespec.families.handle.scopes import KINDS
from handlespec.laws.storage import LARGE

_HOST, _DMABUF = "buffer u0 size=4096", "buffer u0 size=4096 space=dmabuf"


def scenarios() -> Iterator[list[str]]:
    for dtype in ELEMENT_BYTES:
        yield from _each_storage_and_view(dtype)
    for view in ("subtensor h1 of=h0 shape=2 origin=1", "decorate h1 of=h0 dtype=uint8 shape=3"):
        yield ["new h0 dtype=uint8 shape=2 kind=managed", "allocate h0", view]
    yield from _each_way_in_and_out()
    yield from _descriptors()
    yield from _neighbours()
    yield from _factory()
    yield from _odd_shapes()
    yield from _giving_back()


def _bytes(size: int, first: int) -> str:
    return bytes((first + n) % 251 for n in range(size)).hex()


def _each_storage_and_view(dtype: str) -> Iterator[list[str]]:
    """For each data type, since types are handled one by one."""
    element = ELEMENT_BYTES[dtype]
    whole, half = _bytes(4 * element, 4), _bytes(2 * element, 102)
    new = f"new h0 dtype={dtype} shape=2x2 kind="
    owned = [_HOST, new + "managed", "allocate h0"]
    filled = [f"copy_in h0 {whole}", "copy_out h0"]
    lent = [_HOST, new + "importable", "import h0 u0+0 malloc", *filled]
    yield [*lent, "peek u0+0 size=64", "import h0 u0+256 malloc", *filled, "peek u0+0 size=64"]
    for offer in ("u0+1 malloc", "u0+4 malloc", "u0+64 dmabuf"):
        asked = [f"{op} h0 {offer}" for op in ("can_import", "import")]
        yield from ([*start, *asked, "copy_out h0"] for start in (lent, [*owned, *filled]))
    yield [new + "managed", "manage h0", "allocate h0", "acquire", *filled, "release"]
    yield [*owned, f"device_write h0 {whole}", "device_read h0", "copy_out h0"]
    for view in (
        "subtensor h1 of=h0 shape=1x2 origin=1,0",
        "subtensor h1 of=h0 shape=2x1 origin=0,1",
        f"decorate h1 of=h0 dtype={dtype} shape=2",
    ):
        viewed = [*owned, *filled, view]
        yield [*viewed, "parent h1", "shape h1", "kept h1", "copy_out h1", "device_read h1"]
        yield [*viewed, f"copy_in h1 {half}", "copy_out h0"]
        touches = [f"peek h1+0 size={element}", f"poke h1+0 {half[: 2 * element]}"]
        yield [*viewed, "map h1", *touches, "unmap h1", "copy_out h0"]
        yield [*owned, view, "import h1 u0+0 malloc"]


def _each_way_in_and_out() -> Iterator[list[str]]:
    """Bytes written in each way are read in each way, twice, so that a stale copy shows."""
    for size in (24, 4200):
        new = f"new h0 dtype=uint8 shape={size} kind="
        buffer = f"buffer u0 size={-(-size // 4096) * 4096}"
        lent = [buffer, new + "importable", "import h0 u0+0 malloc"]
        shared = [f"{buffer} space=dmabuf", new + "importable", "import h0 u0+0 dmabuf"]
        pooled = [new + "managed", "manage h0", "allocate h0", "acquire"]
        for start in (*([new + kind, "allocate h0"] for kind in KINDS), pooled, lent, shared):
            writes = ["map h0; poke h0+0 {}; unmap h0", "copy_in h0 {}", "device_write h0 {}"]
            reads = [f"map h0; peek h0+0 size={size}; unmap h0", "copy_out h0", "device_read h0"]
            if start in (lent, shared):
                writes.append("poke u0+0 {}")
                reads.append(f"peek u0+0 size={size}")
            for write, read in product(writes, reads):
                rounds = (f"{write.format(_bytes(size, first))}; {read}" for first in (1, 77))
                yield [*start, *"; ".join(rounds).split("; ")]
    # A write-back of only what is new must not lose the rest.
    filled = [
        "new h0 dtype=uint8 shape=8 kind=managed",
        "allocate h0",
        f"copy_in h0 {_bytes(8, 1)}",
    ]
    yield [*filled, "map h0", "poke h0+3 ff", "unmap h0", "copy_out h0"]
    yield [*filled, "map h0", "map h0", "poke h0+0 ff", "unmap h0", "unmap h0", "copy_out h0"]


def _descriptors() -> Iterator[list[str]]:
    """The caller goes on using its descriptor, whatever becomes of the handle."""
    other, data = "buffer u1 size=4096 space=dmabuf", _bytes(8, 9)
    looks = ["peek u0+0 size=16", "peek u1+0 size=16"]
    for kind in KINDS:
        new = f"new h0 dtype=uint8 shape=8 kind={kind}"
        asked = ["can_import h0 u0+0 dmabuf", "import h0 u0+0 dmabuf", f"copy_in h0 {data}"]
        again = ["new h1 dtype=uint8 shape=8 kind=importable", "import h1 u0+0 dmabuf"]
        for then in (
            ["destroy h0"],
            ["unimport h0", "map h0"],
            ["import h0 u1+0 dmabuf", "copy_out h0", f"copy_in h0 {_bytes(8, 50)}"],
            ["import h0 u0+0 dmabuf", "copy_out h0"],
            ["buffer u2 size=4096", "import h0 u2+4 malloc", "map h0"],
            [],
        ):
            yield [_DMABUF, other, new, *asked, *then, *looks, *again, "copy_out h1"]
        yield [_DMABUF, new, "allocate h0", *asked, "unimport h0", "map h0"]
        yield [new, "allocate h0", "unimport h0", "map h0"]


def _neighbours() -> Iterator[list[str]]:
    """Tensors that must not share, under one memory manager and under two."""
    for managers in (("", ""), ("", " manager=1")):
        made = [f"new h{n} dtype=uint8 shape=8 kind=managed{managers[n]}" for n in (0, 1)]
        filled = [f"copy_in h{n} {_bytes(8, 1 + 20 * n)}" for n in (0, 1)]
        looks = ["copy_out h0", "copy_out h1", "map h0", "map h1"]
        acquired = [f"acquire{manager}" for manager in dict.fromkeys(managers)]
        yield [*made, "allocate h0", "allocate h1", *filled, *looks]
        together = ["manage h0", "manage h1", "allocate h0", "allocate h1"]
        yield [*made, *together, *acquired, *filled, *looks, "release", *looks]
        in_turn = ["manage h0", "allocate h0", "manage h1", "allocate h1"]
        yield [*made, *in_turn, *acquired, *filled, *looks]


def _factory() -> Iterator[list[str]]:
    asked = [f"factory_flags {side}" for side in ("import", "export")]
    asked += [f"capability {name}" for name in CAPABILITIES]
    made = [f"new h{n} dtype=uint8 shape=1x2x2x2 kind={kind}" for n, kind in enumerate(KINDS)]
    whole = "subtensor h2 of=h0 shape=1x2x2x2 origin=0,0,0,0"
    yield [*asked, *made, "import_flags h1", whole, "allocate h0", *asked]


def _odd_shapes() -> Iterator[list[str]]:
    for shape, kind in product(("0", "2x0", "scalar"), KINDS):
        new = f"new h0 dtype=float32 shape={shape} kind={kind}"
        used = ["shape h0", "map h0", "copy_in h0 01020304", "copy_out h0"]
        yield [new, "allocate h0", *used]
        yield [new, "manage h0", "allocate h0", "acquire", *used, "release"]
        yield [_HOST, new, "import h0 u0+0 malloc", *used]


def _giving_back() -> Iterator[list[str]]:
    # This spares a backend that stages its mappings the copying.
    shown = [f"fail size={LARGE}", "map h0", "unmap h0"]
    new = large_tensor("uint8")
    yield [new, "allocate h0", *shown, "destroy h0", "inspect h0+0"]
    yield [new, "manage h0", "allocate h0", "acquire", *shown, "release", "inspect h0+0"]
