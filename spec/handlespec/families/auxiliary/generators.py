"""Random calls on the pack, on its tensors and on handlers that nest and share descriptions."""

from collections.abc import Iterator

from handlespec.core.family import CallGenerator, Progress
from handlespec.families.allocator.generators import description, lend_mapping, touch_buffer

_MOST_OF_A_KIND = 6
_SLOTS = (0, 0, 0, 1, 1, 2, 1024)


def _either(progress: Progress) -> list[str]:
    alive = progress.alive("t") + progress.alive("a")
    return alive and [progress.rng.choice(alive)]


def _flags(progress: Progress, **chances: float) -> str:
    return " ".join(
        f"{flag}=true" for flag, odds in chances.items() if progress.rng.random() < odds
    )


def _description(progress: Progress) -> str:
    """Often from a few sizes, so that requests are equal to what is packed, or just beside it."""
    if progress.rng.random() < 0.5:
        return f"dtype=uint8 shape={progress.rng.choice((0, 4, 15, 16, 16, 17, 64))}"
    return description(progress.rng)


def _request(progress: Progress) -> str:
    shared = _either(progress) if progress.rng.random() < 0.3 else []
    return f"info={shared[0]}" if shared else _description(progress)


def _gets(slot: int) -> Iterator[str]:
    yield from (f"get slot={slot}", f"get slot={slot} const=true")


def new(progress: Progress) -> Iterator[str]:
    if len(progress.alive("t")) < _MOST_OF_A_KIND:
        tensor = progress.fresh("t")
        yield f"new {tensor} {_description(progress)}"
        if progress.rng.random() < 0.7:
            yield f"allocate {tensor}"
        if progress.rng.random() < 0.6:
            yield f"add {tensor} slot={progress.rng.choice(_SLOTS)}"


def lifetime(progress: Progress) -> Iterator[str]:
    for tensor in progress.any("t"):
        yield f"{progress.rng.choice(('allocate', 'free'))} {tensor}"


def lend(progress: Progress) -> Iterator[str]:
    for tensor in progress.any("t"):
        buffer, offset = progress.fresh("u"), progress.rng.choice((0, 0, 1, 4, 64))
        size = progress.world[tensor].description.size + progress.rng.choice((0, 0, 9, -1))
        yield f"buffer {buffer} size={offset + max(size, 1)}"
        yield f"import {tensor} {f'{buffer}+{offset}' if progress.rng.random() < 0.9 else 'null'}"


def repack(progress: Progress) -> Iterator[str]:
    slot = progress.rng.choice(_SLOTS)
    for tensor in _either(progress):
        add = f"add {tensor} slot={slot} {_flags(progress, const=0.3)}"
        yield add if progress.rng.random() < 0.7 else f"remove slot={slot}"
    yield from _gets(slot)


def nest(progress: Progress) -> Iterator[str]:
    """Handlers on one slot, as operators that call each other make them."""
    slot, made = progress.rng.choice(_SLOTS), []
    for _ in range(min(progress.rng.randint(1, 3), _MOST_OF_A_KIND - len(progress.alive("a")))):
        made.append(progress.fresh("a"))
        flags = _flags(progress, pack_inject=0.6, bypass_alloc=0.2, bypass_import=0.2)
        yield f"handler {made[-1]} slot={slot} {_request(progress)} {flags}"
        yield from _gets(slot)
    while made and progress.rng.random() < 0.5:
        yield f"destroy {made.pop()}"
        yield from _gets(slot)


def wrap(progress: Progress) -> Iterator[str]:
    for source in _either(progress) if len(progress.alive("a")) < _MOST_OF_A_KIND else ():
        flags = _flags(progress, bypass_import=0.2)
        yield f"wrap {progress.fresh('a')} {source} {_request(progress)} {flags}"


def destroy(progress: Progress) -> Iterator[str]:
    for doomed in _either(progress):
        # A handler that outlives its description can never be destroyed.
        sharers = [each for each in progress.alive("a") if progress.world[each].external == doomed]
        yield from (f"destroy {each}" for each in (*sharers, doomed))
        yield from _gets(progress.rng.choice(_SLOTS))


def touch_mapping(progress: Progress) -> Iterator[str]:
    for tensor in _either(progress):
        yield f"map {tensor}"
        size = progress.rng.choice((1, 4, 16))
        yield f"peek {tensor}+0 size={size}"
        yield f"poke {tensor}+0 {progress.rng.randbytes(size).hex()}"


GENERATORS: tuple[CallGenerator, ...] = (
    new, lifetime, lend, lend_mapping, touch_buffer, touch_mapping, repack, nest, nest, wrap,
    destroy, destroy,
)  # fmt: skip
