"""Random calls on tensors and their group, with any shape, type, alignment and content."""

from collections.abc import Iterable, Iterator
from random import Random

from handlespec.core.family import CallGenerator, Progress
from handlespec.core.values import SHAPE
from handlespec.families.allocator.layout import DTYPES, Description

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


def _described(progress: Progress, tensor: str) -> Description:
    described: Description = progress.world[tensor].description
    return described


def _has_room(progress: Progress) -> bool:
    return len(progress.alive("t")) < _MOST_TENSORS


def _made(progress: Progress, tensor: str) -> Iterator[str]:
    call = f"new {tensor} {description(progress.rng)}"
    if progress.rng.random() < 0.35:
        yield f"{call} alignment={progress.rng.choice(_ALIGNMENTS)}"
    if tensor not in progress.world:
        yield call


def new(progress: Progress) -> Iterator[str]:
    if _has_room(progress):
        tensor = progress.fresh("t")
        yield from _made(progress, tensor) if progress.rng.random() < 0.9 else [f"new {tensor}"]
        if progress.rng.random() < 0.5:
            yield f"allocate {tensor}"


def _spared(progress: Progress, tensor: str) -> bool:
    """Losing a member, or its region, mostly ends all use of the pool, so that is kept rare."""
    return progress.world[tensor].member and progress.rng.random() < 0.8


def lifetime(progress: Progress) -> Iterator[str]:
    for tensor in progress.any("t"):
        op = progress.rng.choice(("allocate", "allocate", "free", "destroy", "manage"))
        if op in ("allocate", "manage") or not _spared(progress, tensor):
            yield f"{op} {tensor}"
        if op == "manage" and progress.rng.random() < 0.8:
            yield f"allocate {tensor}"


def plan_round(progress: Progress) -> Iterator[str]:
    """Overlapping lifetimes, as a function's configuration plans them."""
    rng = progress.rng
    yield "release"
    running: list[str] = []
    for _ in range(rng.randint(1, 5)):
        if _has_room(progress) and rng.random() < 0.85:
            running.append(progress.fresh("t"))
            yield from _made(progress, running[-1])
        else:
            running += progress.any("t")
        yield from (f"manage {tensor}" for tensor in running[-1:])
        rng.shuffle(running)
        while running and rng.random() < 0.4:
            yield f"allocate {running.pop()}"
    yield from (f"allocate {tensor}" for tensor in running)
    if rng.random() < 0.7:
        yield from ("populate", "acquire")


def cycle(progress: Progress) -> Iterator[str]:
    if "group" in progress.world or progress.rng.random() < 0.05:
        yield "populate"
    for _ in range(progress.rng.choice((1, 1, 2, 5))):
        yield from progress.rng.sample(("acquire", "release"), 2)


def lend(progress: Progress) -> Iterator[str]:
    rng = progress.rng
    for tensor in progress.any("t"):
        offset = rng.choice((0, 0, 0, 16, 64, 128, rng.randrange(20), 4 * rng.randrange(40)))
        if rng.random() < 0.6 or not progress.alive("u"):
            buffer = progress.fresh("u")
            size = _described(progress, tensor).size + offset + rng.choice((0, 0, 0, 5, 64, -1))
            yield f"buffer {buffer} size={max(size, 1)}"
        else:
            buffer = rng.choice(progress.alive("u"))
        call = f"import {tensor} {buffer}+{min(offset, progress.world[buffer].size - 1)}"
        yield call if rng.random() < 0.9 else f"import {tensor} null"
        if rng.random() < 0.3:
            yield f"{call} owning=true"


def lend_mapping(progress: Progress) -> Iterator[str]:
    for lender in progress.any("t"):
        yield f"map {lender}"
        for tensor in progress.any("t"):
            if _described(progress, tensor).alignment <= _HEAP_ALIGNMENT:
                yield f"import {tensor} {lender}+0"


def touch_buffer(progress: Progress) -> Iterator[str]:
    for buffer in progress.any("u"):
        size = min(progress.world[buffer].size, 256)
        yield f"peek {buffer}+0 size={size}"
        data = progress.rng.randbytes(size).hex()
        yield f"drop {buffer}" if progress.rng.random() < 0.4 else f"poke {buffer}+0 {data}"


def touch(progress: Progress) -> Iterator[str]:
    rng = progress.rng
    for tensor in progress.any("t"):
        described = _described(progress, tensor)
        at = [rng.randrange(extent or 1) for extent in described.shape]
        at += [1] if len(at) < 4 and rng.random() < 0.05 else []
        size = rng.choice((1, 2, 4))
        yield f"write {tensor} {rng.randbytes(size).hex()} at={_listed(at)}"
        yield f"read {tensor} size={size} at={_listed(at)}"
        if rng.random() < 0.5:
            yield f"write {tensor} {rng.randbytes(_span(described)).hex()}"
    for tensor in progress.alive("t"):
        if progress.world[tensor].region:
            yield f"read {tensor} size={_span(_described(progress, tensor))}"


def _span(described: Description) -> int:
    return max(1, min(described.size - described.offset, 512))


def ask(progress: Progress) -> Iterator[str]:
    for tensor in progress.any("t"):
        yield from _facts(progress, tensor)
        yield f"lock {tensor}"


def _facts(progress: Progress, tensor: str) -> Iterator[str]:
    strides = (f"stride dim={dim}" for dim in progress.rng.sample(range(5), 2))
    yield from (f"info {tensor} {fact}" for fact in ("size", "offset", "rank", *strides))


def view(progress: Progress) -> Iterator[str]:
    rng = progress.rng
    for parent in progress.any("t"):
        if _has_room(progress) and rng.random() < 0.7:
            tensor = progress.fresh("t")
            yield f"new {tensor}"
        elif _spared(progress, tensor := rng.choice(progress.alive("t"))):
            return
        whole = _described(progress, parent).shape or (1,)
        shape = tuple(rng.randint(min(1, extent), extent) for extent in whole)
        coords = [rng.randint(0, a - b) for a, b in zip(whole, shape, strict=True)]
        if rng.random() < 0.15:
            coords.append(0)
            coords[rng.randrange(len(coords))] += rng.choice((1, 1, 3, -1))
        place = f"coords={_listed(coords)} dtype={rng.choice(DTYPES)} shape={SHAPE.write(shape)}"
        yield f"subtensor {tensor} {parent} {place}" + " format=false" * (rng.random() < 0.1)
        yield from _facts(progress, tensor)


def move(progress: Progress) -> Iterator[str]:
    for source in progress.any("t"):
        if _has_room(progress) and progress.rng.random() < 0.5:
            tensor = progress.fresh("t")
            yield f"new {tensor} from={source}"
        elif not _spared(progress, tensor := progress.rng.choice(progress.alive("t"))):
            yield f"move {tensor} from={source}"
        yield from (f"info {each} size" for each in (tensor, source))


GENERATORS: tuple[CallGenerator, ...] = (
    new, lifetime, lifetime, plan_round, cycle, lend, lend_mapping, touch_buffer, touch, touch, ask,
    view, move,
)  # fmt: skip
