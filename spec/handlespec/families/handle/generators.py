"""Calls on handles that chance would seldom put in the right order."""

from collections.abc import Iterator

from handlespec.core.generators import CallGenerator, Progress
from handlespec.core.values import SHAPE


def stored(progress: Progress) -> Iterator[str]:
    """A new handle with storage of its own, a pool or an import."""
    if not progress.has_room("h"):
        yield from (f"destroy {each}" for each in progress.any("h"))
    handle = progress.fresh("h")
    yield f"new {handle} ..."
    way = progress.palette.usually("storage", 3)
    if way == 0:
        yield f"allocate {handle}"
    elif way == 1:
        yield from ("release", f"manage {handle}", f"allocate {handle}", "acquire")
    else:
        yield f"import {handle} ..."


def manage(progress: Progress) -> Iterator[str]:
    """A pool that is made between acquire and release rules out both for good, so that is rare."""
    if progress.palette.chance(0.97):
        yield "release ..."
    yield from (f"manage {handle}" for handle in progress.any("h"))


def plan_pools(progress: Progress) -> Iterator[str]:
    """Overlapping lifetimes, as a network plans them."""
    palette = progress.palette
    ending = palette.one((0, 0.2, 0.5, 0.5))
    running: list[str] = []
    yield "release"
    for _ in range(palette.count(5) if progress.has_room("h") else 0):
        running.append(progress.fresh("h"))
        yield from (f"new {running[-1]} kind=managed ...", f"manage {running[-1]}")
        while running and palette.chance(ending):
            yield f"allocate {running.pop(palette.below(len(running)))}"
    if palette.chance(0.6):
        yield from (f"allocate {handle}" for handle in running[:: palette.one((1, -1))])
    yield "acquire"


def cycle(progress: Progress) -> Iterator[str]:
    yield from ("release ...", "acquire ...")


def lend_back(progress: Progress) -> Iterator[str]:
    """A handle is offered its own storage. Not a pool's, which may be unmapped while it is lent."""
    if progress.has_room("h"):
        handle = progress.fresh("h")
        yield from (f"new {handle} ...", f"allocate {handle}", f"map {handle}")
        yield f"import {handle} {handle}+0 malloc"


def lend_descriptor(progress: Progress) -> Iterator[str]:
    for handle in progress.any("h"):
        if 0 < (size := progress.tensor(handle).size) < 1 << 20 and progress.has_room("u"):
            buffer = progress.fresh("u")
            yield f"buffer {buffer} size={size} space=dmabuf"
            yield from (f"{op} {handle} {buffer}+0 dmabuf" for op in ("can_import", "import"))


def subtensor(progress: Progress) -> Iterator[str]:
    for parent in progress.any("h"):
        if whole := progress.tensor(parent).shape:
            shape, origin = progress.palette.part_of(whole)
            place = f"shape={SHAPE.write(shape)} origin={','.join(map(str, origin))}"
            yield f"subtensor {progress.fresh('h')} of={parent} {place}"


#: The first gives a trace something to work on.
GENERATORS: tuple[CallGenerator, ...] = (
    stored, manage, plan_pools, cycle, lend_back, lend_descriptor, subtensor,
)  # fmt: skip
