"""Random calls on the pack, on its tensors and on handlers that nest and share descriptions."""

from collections.abc import Iterator

from handlespec.allocator.moves import description, lend_mapping, touch_buffer
from handlespec.core.family import Move, Scene

_MOST_OF_A_KIND = 6
_SLOTS = (0, 0, 0, 1, 1, 2, 1024)


def _either(scene: Scene) -> list[str]:
    alive = scene.alive("t") + scene.alive("a")
    return alive and [scene.rng.choice(alive)]


def _flags(scene: Scene, **chances: float) -> str:
    return " ".join(f"{flag}=true" for flag, odds in chances.items() if scene.rng.random() < odds)


def _description(scene: Scene) -> str:
    """Often from a few sizes, so that requests are equal to what is packed, or just beside it."""
    if scene.rng.random() < 0.5:
        return f"dtype=uint8 shape={scene.rng.choice((0, 4, 15, 16, 16, 17, 64))}"
    return description(scene.rng)


def _request(scene: Scene) -> str:
    shared = _either(scene) if scene.rng.random() < 0.3 else []
    return f"info={shared[0]}" if shared else _description(scene)


def _gets(slot: int) -> Iterator[str]:
    yield from (f"get slot={slot}", f"get slot={slot} const=true")


def new(scene: Scene) -> Iterator[str]:
    if len(scene.alive("t")) < _MOST_OF_A_KIND:
        tensor = scene.fresh("t")
        yield f"new {tensor} {_description(scene)}"
        if scene.rng.random() < 0.7:
            yield f"allocate {tensor}"
        if scene.rng.random() < 0.6:
            yield f"add {tensor} slot={scene.rng.choice(_SLOTS)}"


def lifetime(scene: Scene) -> Iterator[str]:
    for tensor in scene.any("t"):
        yield f"{scene.rng.choice(('allocate', 'free'))} {tensor}"


def lend(scene: Scene) -> Iterator[str]:
    for tensor in scene.any("t"):
        buffer, offset = scene.fresh("u"), scene.rng.choice((0, 0, 1, 4, 64))
        size = scene.world[tensor].description.size + scene.rng.choice((0, 0, 9, -1))
        yield f"buffer {buffer} size={offset + max(size, 1)}"
        yield f"import {tensor} {f'{buffer}+{offset}' if scene.rng.random() < 0.9 else 'null'}"


def repack(scene: Scene) -> Iterator[str]:
    slot = scene.rng.choice(_SLOTS)
    for tensor in _either(scene):
        add = f"add {tensor} slot={slot} {_flags(scene, const=0.3)}"
        yield add if scene.rng.random() < 0.7 else f"remove slot={slot}"
    yield from _gets(slot)


def nest(scene: Scene) -> Iterator[str]:
    """Handlers on one slot, as operators that call each other make them."""
    slot, made = scene.rng.choice(_SLOTS), []
    for _ in range(min(scene.rng.randint(1, 3), _MOST_OF_A_KIND - len(scene.alive("a")))):
        made.append(scene.fresh("a"))
        flags = _flags(scene, pack_inject=0.6, bypass_alloc=0.2, bypass_import=0.2)
        yield f"handler {made[-1]} slot={slot} {_request(scene)} {flags}"
        yield from _gets(slot)
    while made and scene.rng.random() < 0.5:
        yield f"destroy {made.pop()}"
        yield from _gets(slot)


def wrap(scene: Scene) -> Iterator[str]:
    for source in _either(scene) if len(scene.alive("a")) < _MOST_OF_A_KIND else ():
        flags = _flags(scene, bypass_import=0.2)
        yield f"wrap {scene.fresh('a')} {source} {_request(scene)} {flags}"


def destroy(scene: Scene) -> Iterator[str]:
    for doomed in _either(scene):
        # A handler that outlives its description can never be destroyed.
        sharers = [each for each in scene.alive("a") if scene.world[each].external == doomed]
        yield from (f"destroy {each}" for each in (*sharers, doomed))
        yield from _gets(scene.rng.choice(_SLOTS))


def touch_mapping(scene: Scene) -> Iterator[str]:
    for tensor in _either(scene):
        yield f"map {tensor}"
        if address := scene.shown():
            size = scene.rng.choice((1, 4, 16))
            yield f"peek {address} size={size}"
            yield f"poke {address} {scene.rng.randbytes(size).hex()}"


MOVES: tuple[Move, ...] = (
    new, lifetime, lend, lend_mapping, touch_buffer, touch_mapping, repack, nest, nest, wrap,
    destroy, destroy,
)  # fmt: skip
