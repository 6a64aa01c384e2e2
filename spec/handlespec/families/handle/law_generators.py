"""Whole uses of handles that keep the duties, as Arm NN's runtime makes them."""

from collections.abc import Iterator
from math import prod

from handlespec.core.family import CallGenerator, Progress
from handlespec.core.values import SHAPE
from handlespec.families.handle.generators import look, tensor

_MOST_HANDLES = 12


def _made(progress: Progress, kind: str, count: int = 1) -> Iterator[str]:
    for _ in range(count if len(progress.alive("h")) < _MOST_HANDLES else 0):
        name = progress.fresh("h")
        yield f"new {name} {tensor(progress, name)} kind={kind}"


def _filled(progress: Progress, handle: str, size: int) -> Iterator[str]:
    if size < 1 << 14:
        yield f"copy_in {handle} {progress.rng.randbytes(size).hex()}"
        yield f"copy_out {handle}"


def run_network(progress: Progress) -> Iterator[str]:
    rng, before = progress.rng, len(progress.alive("h"))
    yield "release"
    yield from _made(progress, "managed", rng.randint(2, 5))
    handles = progress.alive("h")[before:]
    running: list[str] = []
    for handle in handles:
        yield f"manage {handle}"
        running.insert(rng.randint(0, len(running)), handle)
        while running and rng.random() < 0.4:
            yield f"allocate {running.pop()}"
    for handle in progress.alive("h"):
        yield f"allocate {handle}"
    yield "acquire"
    for handle in handles:
        yield from _filled(progress, handle, progress.world[handle].size)
    yield from look(progress)


def infer(progress: Progress) -> Iterator[str]:
    """Each inference imports again, and the earlier buffer may be freed."""
    rng, earlier = progress.rng, ""
    yield from _made(progress, "importable")
    for handle in progress.alive("h")[-1:] * rng.randint(1, 4):
        size, buffer, offset = (
            progress.world[handle].size,
            progress.fresh("u"),
            rng.choice((0, 0, 64)),
        )
        yield f"buffer {buffer} size={2 * size + 1024}"
        yield from (f"{op} {handle} {buffer}+{offset} malloc" for op in ("can_import", "import"))
        yield from _filled(progress, handle, size)
        yield f"peek {buffer}+0 size={min(size + 128, 512)}"
        if earlier:
            yield f"drop {earlier}" if rng.random() < 0.5 else f"peek {earlier}+0 size=128"
        yield from (f"{op} {handle}" for op in ("strides", "shape", "import_flags"))
        earlier = buffer
    for handle in progress.alive("h")[-1:] * (rng.random() < 0.4):
        yield from (f"{op} {handle}" for op in ("unimport", "destroy"))


def carve(progress: Progress) -> Iterator[str]:
    """A view, sometimes of a view or reaching outside, with bytes going both ways."""
    rng = progress.rng
    for root in progress.any("h"):
        parent, whole, element = root, progress.world[root].shape, progress.world[root].element
        for _ in range(rng.choice((1, 1, 2))):
            view, shape = progress.fresh("h"), tuple(rng.randint(1, extent) for extent in whole)
            origin = [rng.randint(0, a - b) for a, b in zip(whole, shape, strict=True)]
            if rng.random() < 0.2:
                dim = rng.randrange(len(whole))
                origin[dim] = whole[dim] - shape[dim] + 1
            place = f"shape={SHAPE.write(shape)} origin={','.join(map(str, origin))}"
            yield f"subtensor {view} of={parent} {place}"
            yield f"allocate {root}"
            yield from (f"{op} {view}" for op in ("parent", "shape"))
            yield from _filled(progress, root, progress.world[root].size)
            yield f"copy_out {view}"
            yield from _filled(progress, view, element * prod(shape))
            yield f"copy_out {root}"
            parent, whole = view, shape
        yield f"destroy {parent}"


GENERATORS: tuple[CallGenerator, ...] = (run_network, infer, carve)
