"""Runs short stories on a specification alone, for the tests of Compute Library's tables."""

from handlespec import DEFINED, MISUSE, built_in
from handlespec.core.outcomes import Pointer
from handlespec.core.values import Space, space_of

_SHORTHAND = {
    "P": "manage t0; allocate t0; populate",
    "V": "subtensor t1 t0 coords=1 dtype=uint8 shape=2",
}


def ending(spec_name, story):
    """How a story's last call ends: its outcome, after its status unless that is defined.

    Calls are joined by ';'. A tensor of 4 bytes, or a buffer of 16, is made when first named.
    Blocks are numbered as the story shows them.
    """
    spec = built_in(spec_name)
    world, blocks = {}, {}
    for short, calls in _SHORTHAND.items():
        story = story.replace(short, calls)
    for text in story.split(";"):
        call = spec.family.call(text)
        for name in call.names:
            if name not in world and name != call.made:
                made = "buffer {} size=16" if name[0] == "u" else "new {} dtype=uint8 shape=4"
                spec.step(world, spec.family.call(made.format(name)))
        step = spec.step(world, call)
        outcome = step.outcome
        if isinstance(outcome, Pointer) and space_of(base := outcome.address.base) is Space.BLOCK:
            outcome = str(outcome).replace(base, blocks.setdefault(base, f"m{len(blocks)}"))
        if step.status > MISUSE:
            assert story.endswith(text), f"{text} is {outcome}"
    return f"misuse {outcome}" if step.status == MISUSE else str(outcome)


def play(spec, calls, world):
    """Yields the step of each defined call, and passes over the others as a search does."""
    for text in calls:
        call = spec.family.call(text)
        if spec.predict(world, call)[0].status == DEFINED:
            yield spec.step(world, call)
