"""Calls on the pack and on handlers that chance would seldom put in the right order."""

from collections.abc import Iterator

from handlespec.core.generators import CallGenerator, Progress
from handlespec.core.palette import LARGEST_TENSOR
from handlespec.families.allocator.generators import lend_mapping


def _slot(progress: Progress) -> int:
    return progress.palette.integer("slot")


def _gets(slot: int) -> Iterator[str]:
    yield from (f"get slot={slot}", f"get slot={slot} const=true")


def packed(progress: Progress) -> Iterator[str]:
    """A new tensor in the pack, and a request for as much, or for nearly as much."""
    palette = progress.palette
    tensor, slot = progress.fresh("t"), _slot(progress)
    yield f"new {tensor} ..."
    if palette.chance(0.85):
        yield f"import {tensor} ..." if palette.strays("storage") else f"allocate {tensor}"
    yield f"add {tensor} slot={slot} ..."
    if palette.chance(0.7):
        size = max(progress.tensor(tensor).size + palette.one((0, 1, -1)), 0)
        request = (
            f"dtype=uint8 shape={size}" if size < LARGEST_TENSOR and palette.chance(0.5) else ""
        )
        yield f"handler {progress.fresh('a')} slot={slot} {request} ..."
        yield from _gets(slot)


def nest(progress: Progress) -> Iterator[str]:
    """Handlers on one slot, as operators that call each other make them."""
    palette = progress.palette
    slot, made, unwinding = _slot(progress), [], palette.one((0, 0.5, 1, 1))
    for _ in range(palette.count(3)):
        made.append(progress.fresh("a"))
        yield f"handler {made[-1]} slot={slot} pack_inject={palette.chance(0.7)} ..."
        yield from _gets(slot)
    while made and palette.chance(unwinding):
        yield f"destroy {made.pop()}"
        yield from _gets(slot)


def repack(progress: Progress) -> Iterator[str]:
    slot = _slot(progress)
    for tensor in progress.any("ta"):
        adding = progress.palette.chance(0.7)
        yield f"add {tensor} slot={slot} ..." if adding else f"remove slot={slot}"
    yield from _gets(slot)


def destroy(progress: Progress) -> Iterator[str]:
    for doomed in progress.any("ta"):
        # A handler that outlives its description can never be destroyed.
        for handler in progress.alive("a")[::-1]:
            if getattr(progress.world[handler], "external", None) == doomed:
                yield f"destroy {handler}"
        yield f"destroy {doomed}"
        yield from _gets(_slot(progress))


#: The first gives a trace something to work on.
GENERATORS: tuple[CallGenerator, ...] = (packed, nest, repack, destroy, lend_mapping)
