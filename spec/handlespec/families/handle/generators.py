"""Random calls on handles, with any shape, type, offset and content."""

from collections.abc import Iterator

from handlespec.core.family import CallGenerator, Progress
from handlespec.core.values import ELEMENT_BYTES, SHAPE, tensor_bytes

_MOST_HANDLES = 8
_SOURCES = ("malloc",) * 9 + ("dmabuf", "dmabuf-protected", "undefined")


def tensor(progress: Progress, name: str) -> str:
    """A description for the handle `name`. Noted, since a user's table has records of its own."""
    rng = progress.rng
    rank = rng.choice((1, 1, 1, 2, 2, 3, 4, 5))
    largest = rng.choice((4, 4, 9, 70, 1100, 70_000) if rank == 1 else (2, 3, 5 if rank < 4 else 3))
    shape = tuple(rng.randint(1, largest) for _ in range(rank))
    dtype = rng.choice(list(ELEMENT_BYTES))
    progress.notes[name] = dtype, shape
    return f"dtype={dtype} shape={SHAPE.write(shape)}"


def _size(progress: Progress, handle: str) -> int:
    return tensor_bytes(*progress.notes[handle])


def _made(progress: Progress, kind: str) -> Iterator[str]:
    """Leaves the handle last among those alive, unless there are enough already."""
    if len(progress.alive("h")) < _MOST_HANDLES:
        name = progress.fresh("h")
        yield f"new {name} {tensor(progress, name)} kind={kind}"


def new(progress: Progress) -> Iterator[str]:
    yield from _made(progress, progress.rng.choice(("managed", "importable")))


def lifetime(progress: Progress) -> Iterator[str]:
    for handle in progress.any("h"):
        yield f"{progress.rng.choice(('manage', 'allocate'))} {handle}"


def plan_pools(progress: Progress) -> Iterator[str]:
    """Overlapping lifetimes, as a network plans them."""
    yield "release"
    running: list[str] = []
    for _ in range(progress.rng.randint(1, 5)):
        yield from _made(progress, "managed")
        running += progress.alive("h")[-1:]
        yield from (f"manage {handle}" for handle in running[-1:])
        progress.rng.shuffle(running)
        while running and progress.rng.random() < 0.5:
            yield f"allocate {running.pop()}"
    yield "acquire"


def cycle(progress: Progress) -> Iterator[str]:
    for _ in range(progress.rng.choice((1, 1, 2, 6))):
        yield from progress.rng.sample(("acquire", "release"), 2)


def lend(progress: Progress) -> Iterator[str]:
    rng = progress.rng
    for handle in progress.any("h"):
        offset = rng.choice((0, 0, 8, 16, 64, 128, rng.randrange(20), 4 * rng.randrange(20)))
        if rng.random() < 0.5 or not progress.alive("u"):
            buffer = progress.fresh("u")
            size = _size(progress, handle) + offset + rng.choice((0, 0, 0, 5, 64, -1))
            yield f"buffer {buffer} size={max(size, 1)}"
        else:
            buffer = rng.choice(progress.alive("u"))
        address = f"{buffer}+{min(offset, progress.world[buffer].size - 1)}"
        words = f"{handle} {'null' if rng.random() < 0.08 else address} {rng.choice(_SOURCES)}"
        yield from (f"{op} {words}" for op in ("can_import", "import") if rng.random() < 0.8)


def copy(progress: Progress) -> Iterator[str]:
    for handle in progress.any("h"):
        size = _size(progress, handle)
        if size < 1 << 14 or progress.rng.random() < 0.2:
            yield f"copy_in {handle} {progress.rng.randbytes(size).hex()}"
            yield f"copy_out {handle}"
    yield from look(progress)


def look(progress: Progress) -> Iterator[str]:
    for handle in progress.alive("h"):
        if _size(progress, handle) < 1 << 12:
            yield f"copy_out {handle}"
    for buffer in progress.alive("u")[-4:]:
        yield f"peek {buffer}+0 size={min(progress.world[buffer].size, 512)}"


def touch_mapping(progress: Progress) -> Iterator[str]:
    """Bytes through the mapped address itself, which the copies could bypass."""
    for handle in progress.any("h"):
        size = min(_size(progress, handle), 256)
        yield f"map {handle}"
        yield f"peek {handle}+0 size={size}"
        yield f"poke {handle}+0 {progress.rng.randbytes(size).hex()}"
        yield f"unmap {handle}"
        yield from look(progress)
        yield f"peek {handle}+0 size={size}"


def lend_back(progress: Progress) -> Iterator[str]:
    """A handle is offered its own storage. Not a pool's, which may be unmapped while it is lent."""
    before = progress.alive("h")
    yield from new(progress)
    for handle in progress.alive("h")[len(before) :]:
        yield from (f"allocate {handle}", f"map {handle}")
        yield f"import {handle} {handle}+0 malloc"


def touch_buffer(progress: Progress) -> Iterator[str]:
    for buffer in progress.any("u"):
        data = progress.rng.randbytes(min(progress.world[buffer].size, 256)).hex()
        yield f"drop {buffer}" if progress.rng.random() < 0.25 else f"poke {buffer}+0 {data}"


def ask(progress: Progress) -> Iterator[str]:
    for handle in progress.any("h"):
        ops = ("import_flags", "unmap", "unimport", "shape", "strides", "parent", "map")
        yield from (f"{op} {handle}" for op in progress.rng.sample(ops, 2))


def view(progress: Progress) -> Iterator[str]:
    for parent in progress.any("h") if len(progress.alive("h")) < _MOST_HANDLES else ():
        name = progress.fresh("h")
        yield f"decorate {name} of={parent} {tensor(progress, name)}"
        dtype, whole = progress.notes[parent]
        shape = tuple(progress.rng.randint(1, extent) for extent in whole)
        origin = (progress.rng.randint(0, a - b) for a, b in zip(whole, shape, strict=True))
        place = f"shape={SHAPE.write(shape)} origin={','.join(map(str, origin))}"
        name = progress.fresh("h")
        progress.notes[name] = dtype, shape
        yield f"subtensor {name} of={parent} {place}"


def destroy(progress: Progress) -> Iterator[str]:
    yield from (f"destroy {handle}" for handle in progress.any("h"))


GENERATORS: tuple[CallGenerator, ...] = (
    new, lifetime, plan_pools, cycle, lend, lend_back, copy, touch_mapping, touch_buffer, ask, view,
    destroy,
)  # fmt: skip
