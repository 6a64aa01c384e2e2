"""Random layouts, and calls on the working memory that depend on its layout."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from handlespec.core.generators import CallGenerator, Progress, in_place_of
from handlespec.core.palette import LARGEST_TENSOR
from handlespec.families.workmem.wiring import INPUT, OUTPUT, SIDES, Slot


@dataclass
class _Declared:
    """What the trace has said of its layout."""

    layers: int = 0
    ids: dict[str, list[int]] = field(default_factory=lambda: {side: [] for side in SIDES})


def _declared(progress: Progress) -> _Declared:
    declared: _Declared = progress.notes.setdefault("layout", _Declared())
    return declared


def _key(word: str, items: Iterable[object]) -> str:
    listed = ",".join(map(str, items))
    return listed and f" {word}={listed}"


def _some(progress: Progress, slots: list[Slot], most: int) -> list[Slot]:
    """Now and then one is in a layer that does not exist."""
    some = progress.rng.sample(slots, min(len(slots), most))
    if progress.palette.chance(0.005):
        some[0] = Slot(_declared(progress).layers, 0)
    return some


def _new_id(progress: Progress, side: str) -> int:
    """Most layouts declare each id once, or none would validate."""
    ids, id = _declared(progress).ids[side], progress.palette.integer("id")
    while id in ids and not progress.notes["ids repeat"]:
        id += 1
    ids.append(id)
    return id


def _network(progress: Progress, handles: list[str]) -> Iterator[str]:
    palette, declared = progress.palette, _declared(progress)
    progress.notes["ids repeat"] = palette.chance(0.15)
    declared.layers, width = palette.count(5), palette.count(3)
    readers: list[Slot] = []
    writers: list[Slot] = []
    for layer in range(declared.layers):
        # The first layer has both sides, so that every binding has a slot to name.
        counts = (max(palette.below(width + 1), not layer) for _ in SIDES)
        ins, outs = (progress.rng.choices(handles, k=count) for count in counts)
        readers += (Slot(layer, position) for position in range(len(ins)))
        writers += (Slot(layer, position) for position in range(len(outs)))
        yield f"layer {layer}{_key('in', ins)}{_key('out', outs)}"
    for _ in range(palette.count(5) - 1):
        reads = _some(progress, readers, palette.count(3))
        yield f"input id={_new_id(progress, INPUT)}{_key('reads', reads)}"
    for _ in range(palette.count(4) - 1):
        ids = [_new_id(progress, OUTPUT) for _ in range(palette.one((1, 1, 1, 1, 1, 2, 3, 0)))]
        reads = _some(progress, readers, palette.count(3)) if palette.chance(0.9) else []
        (writer,) = _some(progress, writers, 1)
        yield f"output{_key('ids', ids)} from={writer}{_key('reads', reads)}"


def _memory(progress: Progress, managed: list[str]) -> Iterator[str]:
    """Places that mostly follow one another, but may be misaligned, overlap or be short."""
    palette = progress.palette
    blocks = [progress.fresh("b") for _ in range(palette.count(4))]
    sizes, places = {block: palette.offset(1) for block in blocks}, []
    for handle in managed[: -1 if palette.chance(0.1) else None]:
        block = palette.one(blocks)
        end = sizes[block]
        offset = palette.below(end) if palette.strays("overlap") else end + -end % 8
        places.append(f"place {block} offset={offset}")
        room = progress.tensor(handle).size - palette.strays("short")
        sizes[block] = max(end, offset + max(room, 1))
    for block, size in sizes.items():
        yield f"block {block} size={min(max(size, 1), LARGEST_TENSOR)} ..."
    yield from places


@in_place_of("layer", "input", "output", "block", "place")
def construct(progress: Progress) -> Iterator[str]:
    """A trace has one working memory. Once it is there, this allocates it."""
    if "layout" not in progress.notes:
        palette = progress.palette
        for _ in range(1 + palette.count(5)):
            handle = progress.fresh("h")
            yield f"new {handle} kind={palette.one(('importable', 'importable', 'managed'))} ..."
            if palette.strays("own storage"):
                yield f"allocate {handle}"
        if not (handles := progress.rng.sample(progress.alive("h"), len(progress.alive("h")))):
            return
        count = progress.rng.randint(len(handles) // 2, len(handles))
        managed, unmanaged = handles[:count], handles[count : count + palette.count(4) - 1]
        yield from _network(progress, handles)
        yield from _memory(progress, managed)
        memory = progress.fresh("w")
        yield f"construct {memory}{_key('managed', managed)}{_key('unmanaged', unmanaged)}"
    if progress.palette.chance(0.7):
        yield from (f"allocate {memory}" for memory in progress.any("w"))


def allocate(progress: Progress) -> Iterator[str]:
    yield from (f"allocate {each}" for each in progress.any("wh"))


def run(progress: Progress) -> Iterator[str]:
    for memory in progress.any("w"):
        yield from (f"{op} {memory}" for op in ("free", "allocate", "sync"))


def failing_round(progress: Progress) -> Iterator[str]:
    """After a good round this ends in the double free and ends the trace, so then it is rare."""
    palette = progress.palette
    for memory in progress.any("w"):
        blocks = progress.alive("b")
        taken = any(getattr(progress.world[block], "base", None) for block in blocks[-1:])
        if blocks and (not taken or palette.chance(0.05)):
            yield f"allocate {memory} fail={palette.one(blocks)}"
            yield from (f"{op} {memory}" for op in ("sync", "free") if palette.chance(0.5))


@in_place_of("handle", "connections")
def swap(progress: Progress) -> Iterator[str]:
    palette = progress.palette
    for memory in progress.any("w"):
        side = palette.one(SIDES)
        ids = _declared(progress).ids[side]
        id = palette.one(ids) if ids and palette.chance(0.9) else palette.integer("id")
        yield from (f"swap {memory} {side} {id} {handle}" for handle in progress.any("h"))
        yield from (f"{op} {memory} {side} {id}" for op in ("handle", "connections"))
        for layer in range(_declared(progress).layers):
            yield f"slots {memory} {layer} in by=index"
        yield f"sync {memory}"


def slots(progress: Progress) -> Iterator[str]:
    for memory in progress.any("w"):
        layer = progress.palette.below(_declared(progress).layers + progress.palette.chance(0.1))
        for side in ("in", "out"):
            yield from (f"slots {memory} {layer} {side} by={by}" for by in ("index", "guid"))


def validate(progress: Progress) -> Iterator[str]:
    """The right ids in any order, often with one wrong or the last few missing."""
    palette = progress.palette
    for memory in progress.any("w"):
        sides = _declared(progress).ids.values()
        ids = [id for side in sides for id in progress.rng.sample(side, len(side))]
        if ids and palette.strays("wrong id"):
            ids[palette.below(len(ids))] = palette.one((palette.one(ids), palette.integer("id")))
        count = palette.below(len(ids) + 1) if palette.strays("too few ids") else len(ids)
        yield f"validate {memory}{_key('ids', ids[:count])}"


def destroy(progress: Progress) -> Iterator[str]:
    """Rare, since a trace has only one."""
    if progress.palette.chance(0.3):
        yield from (f"destroy {memory}" for memory in progress.any("w"))


#: The first gives a trace something to work on.
GENERATORS: tuple[CallGenerator, ...] = (
    construct, allocate, run, failing_round, swap, slots, validate, destroy,
)  # fmt: skip
