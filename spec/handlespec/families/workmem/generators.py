"""Random layouts, and random calls on the working memory that is made from one."""

from collections.abc import Callable, Iterable, Iterator
from functools import wraps

from handlespec.core.family import CallGenerator, Progress
from handlespec.families.handle.generators import lend, tensor, touch_buffer
from handlespec.families.workmem.layout import Layout
from handlespec.families.workmem.wiring import SIDES, Slot, Slots, declared_ids

_MOST_HANDLES = 10
_IDS = (*range(8), -1, 1000)


def _layout(progress: Progress) -> Layout:
    layout: Layout = progress.world.get("layout", Layout())
    return layout


def _key(word: str, items: Iterable[object]) -> str:
    listed = ",".join(map(str, items))
    return listed and f" {word}={listed}"


def _new(progress: Progress) -> Iterator[str]:
    handle, kind = progress.fresh("h"), progress.rng.choice(("importable", "importable", "managed"))
    yield f"new {handle} {tensor(progress, handle)} kind={kind}"
    if progress.rng.random() < 0.25:
        yield f"allocate {handle}"


def _some_slots(progress: Progress, slots: Slots, most: int) -> list[Slot]:
    """Now and then one is in a layer that does not exist."""
    real = [Slot(at, position) for at, layer in enumerate(slots) for position in range(len(layer))]
    some = progress.rng.sample(real, min(len(real), progress.rng.randint(1, most)))
    return some if some and progress.rng.random() > 0.015 else [*some, Slot(len(slots), 0)][::-1]


def _network(progress: Progress, handles: list[str]) -> Iterator[str]:
    rng = progress.rng
    for number in range(rng.randint(1, 5)):
        # The first layer has both sides, so that every binding has a slot to name.
        ins, outs = (rng.choices(handles, k=rng.randint(0 if number else 1, 3)) for _ in SIDES)
        yield f"layer {number}{_key('in', ins)}{_key('out', outs)}"
    network = _layout(progress).network
    # Most layouts declare each id once, or none would validate.
    draw = rng.sample if rng.random() < 0.85 else rng.choices
    for id in draw(_IDS, k=rng.randint(0, 4)):
        yield f"input id={id}{_key('reads', _some_slots(progress, network.ins, 3))}"
    unused = draw(_IDS, k=len(_IDS))
    for _ in range(rng.randint(0, 3)):
        ids = [unused.pop() for _ in range(rng.choice((1, 1, 1, 1, 1, 2, 3, 0)))]
        writer = _some_slots(progress, network.outs, 1)[0]
        reads = _some_slots(progress, network.ins, 3) if rng.random() < 0.9 else []
        yield f"output{_key('ids', ids)} from={writer}{_key('reads', reads)}"


def _memory(progress: Progress, managed: list[str]) -> Iterator[str]:
    """Places that mostly follow one another, but may be misaligned, overlap or be short."""
    rng = progress.rng
    sizes = {progress.fresh("b"): rng.choice((1, 8, 64)) for _ in range(rng.randint(1, 4))}
    places = []
    for handle in managed[: None if rng.random() < 0.85 else -1]:
        block = rng.choice(list(sizes))
        end = sizes[block]
        offset = end + -end % 8 if rng.random() < 0.75 else rng.randrange(end)
        places.append(f"place {block} offset={offset}")
        room = progress.world[handle].size - (rng.random() < 0.2)
        sizes[block] = max(end, offset + max(room, 1))
    for block, size in sizes.items():
        yield f"block {block} size={size} source={'malloc' if rng.random() < 0.9 else 'dmabuf'}"
    yield from places


def _construct(progress: Progress) -> Iterator[str]:
    rng = progress.rng
    for _ in range(rng.randint(2, 6)):
        yield from _new(progress)
    if not (handles := progress.alive("h")):
        return
    rng.shuffle(handles)
    count = rng.randint(len(handles) // 2, len(handles))
    managed, unmanaged = handles[:count], handles[count : count + rng.randint(0, 3)]
    yield from _network(progress, handles)
    yield from _memory(progress, managed)
    yield f"construct {progress.fresh('w')}{_key('managed', managed)}{_key('unmanaged', unmanaged)}"


def _on_memory(move: Callable[[Progress, str], Iterable[str]]) -> CallGenerator:
    """A move on the working memory, which is constructed first if there has been none."""

    @wraps(move)
    def whole_move(progress: Progress) -> Iterator[str]:
        if "layout" not in progress.world:
            yield from _construct(progress)
        for memory in progress.alive("w"):
            yield from move(progress, memory)

    return whole_move


def _binding(progress: Progress, memory: str) -> str:
    rng, bindings = progress.rng, progress.world[memory].bindings
    if bindings and rng.random() < 0.8:
        binding = rng.choice(bindings)
        return f"{memory} {binding.side} {binding.id}"
    return f"{memory} {rng.choice(SIDES)} {rng.choice(_IDS)}"


@_on_memory
def rounds(progress: Progress, memory: str) -> Iterator[str]:
    for _ in range(progress.rng.choice((1, 1, 2, 6))):
        yield from progress.rng.sample((f"allocate {memory}", f"free {memory}"), 2)


@_on_memory
def failing_round(progress: Progress, memory: str) -> Iterator[str]:
    """After a good round this ends in the double free and ends the trace, so then it is rare."""
    rng = progress.rng
    for _ in range(rng.randint(1, 3)):
        blocks = _layout(progress).blocks
        if blocks and (not progress.world[blocks[-1]].base or rng.random() < 0.15):
            yield f"allocate {memory} fail={rng.choice(blocks)}"
            yield from (
                f"{op} {memory}" for op in ("allocate", "sync", "free") if rng.random() < 0.7
            )


@_on_memory
def swap(progress: Progress, memory: str) -> Iterator[str]:
    for _ in range(progress.rng.randint(1, 3)):
        binding = _binding(progress, memory)
        yield from (f"swap {binding} {handle}" for handle in progress.any("h"))
        yield from (f"{op} {binding}" for op in ("handle", "connections"))
    for layer in range(len(progress.world[memory].ins)):
        yield f"slots {memory} {layer} in by=index"
    yield f"sync {memory}"


@_on_memory
def describe_layer(progress: Progress, memory: str) -> Iterator[str]:
    layer = progress.rng.randrange(
        len(progress.world[memory].ins) + (progress.rng.random() < 0.1) or 1
    )
    for side in ("in", "out"):
        yield from (f"slots {memory} {layer} {side} by={by}" for by in ("index", "guid"))


@_on_memory
def validate(progress: Progress, memory: str) -> Iterator[str]:
    """The right ids in any order, often with one wrong or the last few missing."""
    rng = progress.rng
    for _ in range(rng.randint(1, 4)):
        sides = declared_ids(_layout(progress).network)
        ids = [id for side in sides for id in rng.sample(side, len(side))]
        if ids and rng.random() < 0.5:
            ids[rng.randrange(len(ids))] = rng.choice(rng.choice((ids, _IDS)))
        count = len(ids) if rng.random() < 0.7 else rng.randint(0, len(ids))
        yield f"validate {memory}{_key('ids', ids[:count])}"


@_on_memory
def run(progress: Progress, memory: str) -> Iterator[str]:
    """Bytes through each place, which shows whether the handles share what they should."""
    yield from (f"{op} {memory}" for op in ("allocate", "sync"))
    touched = []
    for handle in progress.world[memory].managed:
        yield f"map {handle}"
        size = min(progress.world[handle].size, 64)
        yield f"poke {handle}+0 {progress.rng.randbytes(size).hex()}"
        touched.append(f"peek {handle}+0 size={size}")
    yield from touched


@_on_memory
def destroy(progress: Progress, memory: str) -> Iterator[str]:
    """Rare, since a trace has only one."""
    if progress.rng.random() < 0.2:
        yield f"destroy {memory}"


def own_storage(progress: Progress) -> Iterator[str]:
    if len(progress.alive("h")) < _MOST_HANDLES and progress.rng.random() < 0.5:
        yield from _new(progress)
    yield from (f"allocate {handle}" for handle in progress.any("h"))


def import_buffer(progress: Progress) -> Iterator[str]:
    yield from (call for call in lend(progress) if not call.startswith("can_import"))


GENERATORS: tuple[CallGenerator, ...] = (
    rounds, failing_round, swap, describe_layer, validate, run, destroy, own_storage,
    import_buffer, touch_buffer,
)  # fmt: skip
