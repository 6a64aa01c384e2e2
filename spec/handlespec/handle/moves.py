"""Random calls on handles, with any shape, type, offset and content."""

from collections.abc import Iterator

from handlespec.core.family import Move, Scene
from handlespec.core.values import ELEMENT_BYTES, SHAPE, tensor_bytes

_MOST_HANDLES = 8
_SOURCES = ("malloc",) * 9 + ("dmabuf", "dmabuf-protected", "undefined")


def tensor(scene: Scene, name: str) -> str:
    """A description for the handle `name`. Noted, since a user's table has records of its own."""
    rng = scene.rng
    rank = rng.choice((1, 1, 1, 2, 2, 3, 4, 5))
    largest = rng.choice((4, 4, 9, 70, 1100, 70_000) if rank == 1 else (2, 3, 5 if rank < 4 else 3))
    shape = tuple(rng.randint(1, largest) for _ in range(rank))
    dtype = rng.choice(list(ELEMENT_BYTES))
    scene.notes[name] = dtype, shape
    return f"dtype={dtype} shape={SHAPE.write(shape)}"


def _size(scene: Scene, handle: str) -> int:
    return tensor_bytes(*scene.notes[handle])


def _made(scene: Scene, kind: str) -> Iterator[str]:
    """Leaves the handle last among those alive, unless there are enough already."""
    if len(scene.alive("h")) < _MOST_HANDLES:
        name = scene.fresh("h")
        yield f"new {name} {tensor(scene, name)} kind={kind}"


def new(scene: Scene) -> Iterator[str]:
    yield from _made(scene, scene.rng.choice(("managed", "importable")))


def lifetime(scene: Scene) -> Iterator[str]:
    for handle in scene.any("h"):
        yield f"{scene.rng.choice(('manage', 'allocate'))} {handle}"


def plan_pools(scene: Scene) -> Iterator[str]:
    """Overlapping lifetimes, as a network plans them."""
    yield "release"
    running: list[str] = []
    for _ in range(scene.rng.randint(1, 5)):
        yield from _made(scene, "managed")
        running += scene.alive("h")[-1:]
        yield from (f"manage {handle}" for handle in running[-1:])
        scene.rng.shuffle(running)
        while running and scene.rng.random() < 0.5:
            yield f"allocate {running.pop()}"
    yield "acquire"


def cycle(scene: Scene) -> Iterator[str]:
    for _ in range(scene.rng.choice((1, 1, 2, 6))):
        yield from scene.rng.sample(("acquire", "release"), 2)


def lend(scene: Scene) -> Iterator[str]:
    rng = scene.rng
    for handle in scene.any("h"):
        offset = rng.choice((0, 0, 8, 16, 64, 128, rng.randrange(20), 4 * rng.randrange(20)))
        if rng.random() < 0.5 or not scene.alive("u"):
            buffer = scene.fresh("u")
            size = _size(scene, handle) + offset + rng.choice((0, 0, 0, 5, 64, -1))
            yield f"buffer {buffer} size={max(size, 1)}"
        else:
            buffer = rng.choice(scene.alive("u"))
        address = f"{buffer}+{min(offset, scene.world[buffer].size - 1)}"
        words = f"{handle} {'null' if rng.random() < 0.08 else address} {rng.choice(_SOURCES)}"
        yield from (f"{op} {words}" for op in ("can_import", "import") if rng.random() < 0.8)


def copy(scene: Scene) -> Iterator[str]:
    for handle in scene.any("h"):
        size = _size(scene, handle)
        if size < 1 << 14 or scene.rng.random() < 0.2:
            yield f"copy_in {handle} {scene.rng.randbytes(size).hex()}"
            yield f"copy_out {handle}"
    yield from look(scene)


def look(scene: Scene) -> Iterator[str]:
    for handle in scene.alive("h"):
        if _size(scene, handle) < 1 << 12:
            yield f"copy_out {handle}"
    for buffer in scene.alive("u")[-4:]:
        yield f"peek {buffer}+0 size={min(scene.world[buffer].size, 512)}"


def touch_mapping(scene: Scene) -> Iterator[str]:
    """Bytes through the mapped address itself, which the copies could bypass."""
    for handle in scene.any("h"):
        size = min(_size(scene, handle), 256)
        yield f"map {handle}"
        if address := scene.shown():
            yield f"peek {address} size={size}"
            yield f"poke {address} {scene.rng.randbytes(size).hex()}"
            yield f"unmap {handle}"
            yield from look(scene)
            yield f"peek {address} size={size}"


def lend_back(scene: Scene) -> Iterator[str]:
    """A handle is offered its own storage. Not a pool's, which may be unmapped while it is lent."""
    before = scene.alive("h")
    yield from new(scene)
    for handle in scene.alive("h")[len(before) :]:
        yield from (f"allocate {handle}", f"map {handle}")
        if address := scene.shown():
            yield f"import {handle} {address} malloc"


def touch_buffer(scene: Scene) -> Iterator[str]:
    for buffer in scene.any("u"):
        data = scene.rng.randbytes(min(scene.world[buffer].size, 256)).hex()
        yield f"drop {buffer}" if scene.rng.random() < 0.25 else f"poke {buffer}+0 {data}"


def ask(scene: Scene) -> Iterator[str]:
    for handle in scene.any("h"):
        ops = ("import_flags", "unmap", "unimport", "shape", "strides", "parent", "map")
        yield from (f"{op} {handle}" for op in scene.rng.sample(ops, 2))


def view(scene: Scene) -> Iterator[str]:
    for parent in scene.any("h") if len(scene.alive("h")) < _MOST_HANDLES else ():
        name = scene.fresh("h")
        yield f"decorate {name} of={parent} {tensor(scene, name)}"
        dtype, whole = scene.notes[parent]
        shape = tuple(scene.rng.randint(1, extent) for extent in whole)
        origin = (scene.rng.randint(0, a - b) for a, b in zip(whole, shape, strict=True))
        place = f"shape={SHAPE.write(shape)} origin={','.join(map(str, origin))}"
        name = scene.fresh("h")
        scene.notes[name] = dtype, shape
        yield f"subtensor {name} of={parent} {place}"


def destroy(scene: Scene) -> Iterator[str]:
    yield from (f"destroy {handle}" for handle in scene.any("h"))


MOVES: tuple[Move, ...] = (
    new, lifetime, plan_pools, cycle, lend, lend_back, copy, touch_mapping, touch_buffer, ask, view,
    destroy,
)  # fmt: skip
