"""Counts in the target that a few calls bring nearer to a limit."""

from collections.abc import Iterator
from typing import NamedTuple

from handlecheck.sources.rarity import Way
from handlecheck.sources.sketch import cost_of
from handlespec.core.calls import Call

_SHORT_BODY, _FEW = 6, 4
#: What a climb costs beyond its way and its rounds.
_AFTERMATH = 150


class Climb(NamedTuple):
    """The last calls of a way brought a count nearer to its limit, which `rounds` more reach."""

    way: Way
    body: list[Call]
    rounds: int


def climbs_from(way: Way, start: int, rounds: int) -> Iterator[tuple[float, Climb]]:
    """Each with its cost. Among many calls, the last may well be the only one that counts."""
    calls = way.calls_after(start)
    each = cost_of(calls) if any(call.made for call in calls) else 2 * len(calls)
    cost = way.cost + rounds * each + _AFTERMATH
    if calls:
        yield cost, Climb(way, calls, rounds)
    if len(calls) > _SHORT_BODY:
        yield cost + 1, Climb(way, calls[-1:], rounds)


def guessed_climbs(constants: dict[int, list[int]]) -> Iterator[list[int]]:
    """Any constant may be the limit of a count, to which the last few calls add."""
    for step, values in constants.items():
        for length in (1, 2, 4, 8):
            if length <= step:
                yield from ([value, step - length, step, value] for value in values if value > _FEW)
