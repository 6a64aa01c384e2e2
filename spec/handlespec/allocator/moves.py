"""Random calls on tensors and their group, with any shape, type, alignment and content."""

from collections.abc import Iterable, Iterator
from random import Random

from handlespec.allocator.layout import DTYPES, Description
from handlespec.core.family import Move, Scene
from handlespec.core.values import SHAPE

_MOST_TENSORS = 9
_ALIGNMENTS = (1, 4, 16, 32, 64, 128, 256, 1024)
#: All that any heap block is sure to have, so that importing one is never a matter of luck.
_HEAP_ALIGNMENT = 16


def description(rng: Random) -> str:
    rank = rng.choice((1, 1, 2, 2, 3, 4))
    largest = rng.choice((4, 4, 9, 70, 1100, 20_000) if rank == 1 else (2, 4, 6))
    shape = tuple(rng.randint(1, largest) for _ in range(rank)) if rng.random() < 0.93 else (0,)
    return f"dtype={rng.choice(DTYPES)} shape={SHAPE.write(shape)}"


def _listed(numbers: Iterable[int]) -> str:
    return ",".join(map(str, numbers)) or "0"


def _described(scene: Scene, tensor: str) -> Description:
    described: Description = scene.world[tensor].description
    return described


def _has_room(scene: Scene) -> bool:
    return len(scene.alive("t")) < _MOST_TENSORS


def _made(scene: Scene, tensor: str) -> Iterator[str]:
    call = f"new {tensor} {description(scene.rng)}"
    if scene.rng.random() < 0.35:
        yield f"{call} alignment={scene.rng.choice(_ALIGNMENTS)}"
    if tensor not in scene.world:
        yield call


def new(scene: Scene) -> Iterator[str]:
    if _has_room(scene):
        tensor = scene.fresh("t")
        yield from _made(scene, tensor) if scene.rng.random() < 0.9 else [f"new {tensor}"]
        if scene.rng.random() < 0.5:
            yield f"allocate {tensor}"


def _spared(scene: Scene, tensor: str) -> bool:
    """Losing a member, or its region, mostly ends all use of the pool, so that is kept rare."""
    return scene.world[tensor].member and scene.rng.random() < 0.8


def lifetime(scene: Scene) -> Iterator[str]:
    for tensor in scene.any("t"):
        op = scene.rng.choice(("allocate", "allocate", "free", "destroy", "manage"))
        if op in ("allocate", "manage") or not _spared(scene, tensor):
            yield f"{op} {tensor}"
        if op == "manage" and scene.rng.random() < 0.8:
            yield f"allocate {tensor}"


def plan_round(scene: Scene) -> Iterator[str]:
    """Overlapping lifetimes, as a function's configuration plans them."""
    rng = scene.rng
    yield "release"
    running: list[str] = []
    for _ in range(rng.randint(1, 5)):
        if _has_room(scene) and rng.random() < 0.85:
            running.append(scene.fresh("t"))
            yield from _made(scene, running[-1])
        else:
            running += scene.any("t")
        yield from (f"manage {tensor}" for tensor in running[-1:])
        rng.shuffle(running)
        while running and rng.random() < 0.4:
            yield f"allocate {running.pop()}"
    yield from (f"allocate {tensor}" for tensor in running)
    if rng.random() < 0.7:
        yield from ("populate", "acquire")


def cycle(scene: Scene) -> Iterator[str]:
    if "group" in scene.world or scene.rng.random() < 0.05:
        yield "populate"
    for _ in range(scene.rng.choice((1, 1, 2, 5))):
        yield from scene.rng.sample(("acquire", "release"), 2)


def lend(scene: Scene) -> Iterator[str]:
    rng = scene.rng
    for tensor in scene.any("t"):
        offset = rng.choice((0, 0, 0, 16, 64, 128, rng.randrange(20), 4 * rng.randrange(40)))
        if rng.random() < 0.6 or not scene.alive("u"):
            buffer = scene.fresh("u")
            size = _described(scene, tensor).size + offset + rng.choice((0, 0, 0, 5, 64, -1))
            yield f"buffer {buffer} size={max(size, 1)}"
        else:
            buffer = rng.choice(scene.alive("u"))
        call = f"import {tensor} {buffer}+{min(offset, scene.world[buffer].size - 1)}"
        yield call if rng.random() < 0.9 else f"import {tensor} null"
        if rng.random() < 0.3:
            yield f"{call} owning=true"


def lend_mapping(scene: Scene) -> Iterator[str]:
    for lender in scene.any("t"):
        yield f"map {lender}"
        address = scene.shown()
        for tensor in scene.any("t") if address else ():
            if _described(scene, tensor).alignment <= _HEAP_ALIGNMENT:
                yield f"import {tensor} {address}"


def touch_buffer(scene: Scene) -> Iterator[str]:
    for buffer in scene.any("u"):
        size = min(scene.world[buffer].size, 256)
        yield f"peek {buffer}+0 size={size}"
        data = scene.rng.randbytes(size).hex()
        yield f"drop {buffer}" if scene.rng.random() < 0.4 else f"poke {buffer}+0 {data}"


def touch(scene: Scene) -> Iterator[str]:
    rng = scene.rng
    for tensor in scene.any("t"):
        described = _described(scene, tensor)
        at = [rng.randrange(extent or 1) for extent in described.shape]
        at += [1] if len(at) < 4 and rng.random() < 0.05 else []
        size = rng.choice((1, 2, 4))
        yield f"write {tensor} {rng.randbytes(size).hex()} at={_listed(at)}"
        yield f"read {tensor} size={size} at={_listed(at)}"
        if rng.random() < 0.5:
            yield f"write {tensor} {rng.randbytes(_span(described)).hex()}"
    for tensor in scene.alive("t"):
        if scene.world[tensor].region:
            yield f"read {tensor} size={_span(_described(scene, tensor))}"


def _span(described: Description) -> int:
    return max(1, min(described.size - described.offset, 512))


def ask(scene: Scene) -> Iterator[str]:
    for tensor in scene.any("t"):
        yield from _facts(scene, tensor)
        yield f"lock {tensor}"


def _facts(scene: Scene, tensor: str) -> Iterator[str]:
    strides = (f"stride dim={dim}" for dim in scene.rng.sample(range(5), 2))
    yield from (f"info {tensor} {fact}" for fact in ("size", "offset", "rank", *strides))


def view(scene: Scene) -> Iterator[str]:
    rng = scene.rng
    for parent in scene.any("t"):
        if _has_room(scene) and rng.random() < 0.7:
            tensor = scene.fresh("t")
            yield f"new {tensor}"
        elif _spared(scene, tensor := rng.choice(scene.alive("t"))):
            return
        whole = _described(scene, parent).shape or (1,)
        shape = tuple(rng.randint(min(1, extent), extent) for extent in whole)
        coords = [rng.randint(0, a - b) for a, b in zip(whole, shape, strict=True)]
        if rng.random() < 0.15:
            coords.append(0)
            coords[rng.randrange(len(coords))] += rng.choice((1, 1, 3, -1))
        place = f"coords={_listed(coords)} dtype={rng.choice(DTYPES)} shape={SHAPE.write(shape)}"
        yield f"subtensor {tensor} {parent} {place}" + " format=false" * (rng.random() < 0.1)
        yield from _facts(scene, tensor)


def move(scene: Scene) -> Iterator[str]:
    for source in scene.any("t"):
        if _has_room(scene) and scene.rng.random() < 0.5:
            tensor = scene.fresh("t")
            yield f"new {tensor} from={source}"
        elif not _spared(scene, tensor := scene.rng.choice(scene.alive("t"))):
            yield f"move {tensor} from={source}"
        yield from (f"info {each} size" for each in (tensor, source))


MOVES: tuple[Move, ...] = (
    new, lifetime, lifetime, plan_round, cycle, lend, lend_mapping, touch_buffer, touch, touch, ask,
    view, move,
)  # fmt: skip
