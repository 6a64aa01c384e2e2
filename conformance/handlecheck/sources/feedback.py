"""An instrumented target's answer to `feedback`."""

from contextlib import suppress
from itertools import chain, repeat
from typing import NamedTuple

from handlespec import InputError
from handlespec.core.errors import quoted


class Feedback(NamedTuple):
    """On one trace, whose steps count from 1. Step 0 is one that the target did not name."""

    has_new_edges: bool
    #: By the step that first compared with them.
    constants: dict[int, list[int]]
    operands: list[int]
    # These two are None if the target never says.
    #: A place, how many traces have reached it, and the step.
    rare: list[list[int]] | None
    #: A comparison; two steps, between which a count neared its limit there; and the rounds left.
    climbs: list[list[int]] | None
    #: A place that nothing has reached, the number that leads there, the one met, and the step.
    misses: list[list[int]]


def read_feedback(reply: str) -> Feedback:
    fields = dict(word.partition("=")[::2] for word in reply.split())
    values, steps, edges, operands = (
        [number for (number,) in _items(fields, key, 1)]
        for key in ("values", "at", "edges", "operands")
    )
    constants: dict[int, list[int]] = {}
    for value, step in zip(values, chain(steps, repeat(0)), strict=False):
        if value > 1 and not _is_a_limit(value):
            constants.setdefault(step, []).append(value)
    rare, climbs = (
        _items(fields, key, width) if key in fields else None
        for key, width in (("rare", 3), ("climbs", 4))
    )
    misses = [miss for miss in _items(fields, "misses", 4) if miss[1] and not _is_a_limit(miss[1])]
    return Feedback(any(edges), constants, operands, rare, climbs, misses)


def _is_a_limit(number: int) -> bool:
    """Such as the most items that a vector can hold. No search will get there."""
    return number > 1 << 40 and any(abs(number - (1 << 63) // size) < 16 for size in range(1, 129))


def _items(fields: dict[str, str], key: str, width: int) -> list[list[int]]:
    """From a list such as `1:2,3:4`."""
    if not (text := fields.get(key)):
        return []
    with suppress(ValueError):
        items = [[abs(int(n)) for n in item.split(":")] for item in text.split(",") if item]
        if all(len(item) == width for item in items):
            return items
    due = "numbers" if width == 1 else f"items of {width} numbers"
    raise InputError(f"the driver answered 'feedback' with {quoted(f'{key}={text}')}, not {due}")
