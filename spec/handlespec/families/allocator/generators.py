"""Calls on tensors and their group that chance would seldom put in the right order."""

from collections.abc import Iterator

from handlespec.core.generators import CallGenerator, Progress
from handlespec.core.values import SHAPE

#: All that any heap block is sure to have, so that importing one is never a matter of luck.
_HEAP_ALIGNMENT = 16


def _made(progress: Progress, tensor: str) -> Iterator[str]:
    palette = progress.palette
    call = f"new {tensor} {palette.tensor()}"
    if palette.strays("alignment"):
        yield f"{call} alignment={palette.again('power', lambda: 1 << palette.below(13))}"
    if tensor not in progress.world:
        yield call


def _spared(progress: Progress, tensor: str) -> bool:
    """Losing a member, or its region, mostly ends all use of the pool, so that is kept rare."""
    return tensor in progress.notes.get("members", ()) and progress.palette.chance(0.85)


def _managed(progress: Progress, tensor: str) -> str:
    progress.notes.setdefault("members", set()).add(tensor)
    return f"manage {tensor}"


def stored(progress: Progress) -> Iterator[str]:
    """A new tensor with storage of its own, a pool or an import."""
    if not progress.has_room("t"):
        yield from destroy(progress)
    tensor = progress.fresh("t")
    yield from _made(progress, tensor)
    way = progress.palette.usually("storage", 3)
    if way == 0:
        yield f"allocate {tensor}"
    elif way == 1:
        yield from ("release", _managed(progress, tensor), f"allocate {tensor}")
        yield from ("populate", "acquire")
    else:
        yield f"import {tensor} ..."


def manage(progress: Progress) -> Iterator[str]:
    for tensor in progress.any("t"):
        yield _managed(progress, tensor)
        if progress.palette.chance(0.8):
            yield f"allocate {tensor}"


def destroy(progress: Progress) -> Iterator[str]:
    yield from (f"destroy {each}" for each in progress.any("t") if not _spared(progress, each))


def free(progress: Progress) -> Iterator[str]:
    for tensor in progress.any("t"):
        if not _spared(progress, tensor):
            yield f"free {tensor}"
            if progress.palette.strays("allocate again"):
                yield f"allocate {tensor}"


def plan_round(progress: Progress) -> Iterator[str]:
    """Overlapping lifetimes, as a function's configuration plans them."""
    palette = progress.palette
    ending = palette.one((0, 0.2, 0.4, 0.5))
    running: list[str] = []
    yield "release"
    for _ in range(palette.count(5) if progress.has_room("t") else 0):
        if not (tensor := palette.chance(0.1) and progress.pick("t")):
            yield from _made(progress, tensor := progress.fresh("t"))
        running.append(tensor)
        yield _managed(progress, tensor)
        while running and palette.chance(ending):
            yield f"allocate {running.pop(palette.below(len(running)))}"
    progress.rng.shuffle(running)
    yield from (f"allocate {tensor}" for tensor in running)
    if palette.chance(0.7):
        yield from ("populate", "acquire")


def populate(progress: Progress) -> Iterator[str]:
    if "members" in progress.notes or progress.palette.chance(0.05):
        yield "populate"


def cycle(progress: Progress) -> Iterator[str]:
    yield from populate(progress)
    yield from ("release", "acquire")


def lend_mapping(progress: Progress) -> Iterator[str]:
    for lender in progress.any("t"):
        tensor = progress.palette.one(progress.alive("t"))
        description = getattr(progress.world[tensor], "description", None)
        if description and description.alignment <= _HEAP_ALIGNMENT:
            yield from (f"map {lender}", f"import {tensor} {lender}+0")


def info(progress: Progress) -> Iterator[str]:
    for tensor in progress.any("t"):
        strides = (f"stride dim={dim}" for dim in progress.rng.sample(range(6), 2))
        yield from (f"info {tensor} {fact}" for fact in ("size", "offset", "rank", *strides))


def subtensor(progress: Progress) -> Iterator[str]:
    palette = progress.palette
    for parent in progress.any("t"):
        if progress.has_room("t") and palette.chance(0.7):
            yield f"new {(tensor := progress.fresh('t'))}"
        elif _spared(progress, tensor := palette.one(progress.alive("t"))):
            return
        dtype, whole = progress.tensor(parent)
        shape, coords = palette.part_of(whole or (1,))
        if palette.strays("outside") and palette.chance(0.5):
            coords.append(0)
            coords[palette.below(len(coords))] += palette.one((1, 1, 3, -1))
        if palette.strays("another type"):
            dtype = palette.tensor().dtype
        place = f"coords={','.join(map(str, coords))} dtype={dtype} shape={SHAPE.write(shape)}"
        yield f"subtensor {tensor} {parent} {place} ..."
        yield from (f"info {tensor} {fact}" for fact in ("size", "offset"))


def move(progress: Progress) -> Iterator[str]:
    for source in progress.any("t"):
        if progress.has_room("t") and progress.palette.chance(0.5):
            yield f"new {(tensor := progress.fresh('t'))} from={source}"
        elif not _spared(progress, tensor := progress.palette.one(progress.alive("t"))):
            yield f"move {tensor} from={source}"
        yield from (f"info {each} size" for each in (tensor, source))


def new(progress: Progress) -> Iterator[str]:
    if progress.has_room("t"):
        tensor = progress.fresh("t")
        yield from _made(progress, tensor) if progress.palette.chance(0.9) else [f"new {tensor}"]


#: The first gives a trace something to work on.
GENERATORS: tuple[CallGenerator, ...] = (
    stored, new, manage, destroy, free, plan_round, populate, cycle, lend_mapping, info, subtensor,
    move,
)  # fmt: skip
