"""The places in a target's code, the ways to each, and which is most in need of traces."""

from bisect import insort
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from heapq import heappush, heapreplace
from math import sqrt
from operator import attrgetter
from random import Random

from handlecheck.engine.plan import Plan
from handlespec.core.caller import END
from handlespec.core.calls import READ, Call

#: So many ways to one place are kept, but only one once this many traces have reached it.
_WAYS, _WELL_TRODDEN = 4, 256
#: What a mutant costs beyond its way.
_CHECKS = 100


class Way:
    """The first steps of a plan, of which the last reached something. 0 steps are all."""

    def __init__(self, plan: Plan, steps: int, whole_cost: float, hints: Sequence[int]) -> None:
        self.steps, self._is_call = plan.steps[: steps or None], plan.is_call
        self.is_whole = not steps
        self.cost = whole_cost * len(self.steps) / len(plan.steps)
        #: The constants that it was the first to meet, or else those that it was written with.
        self.hints = hints

    @cached_property
    def calls(self) -> list[Call]:
        return self.calls_after(0)

    def calls_after(self, start: int) -> list[Call]:
        """Of the probes, only those that read bytes, and one that is the last step."""
        steps = zip(self.steps[start:-1], self._is_call[start:], strict=False)
        calls = [step.call for step, made in steps if made or step.call.op.effect is READ]
        last = self.steps[-1].call
        return calls if last is END else [*calls, last]


@dataclass
class _Place:
    """An edge, or one outcome of a comparison."""

    traces: int = 0
    tries: int = 0
    #: The cheapest first.
    ways: list[Way] = field(default_factory=list)

    @property
    def turn(self) -> float:
        return (self.traces + self.tries / 2) * sqrt(_CHECKS + self.ways[0].cost)


class Places:
    """Faults lie in code that seldom runs, so the search evens out the traces that reach each."""

    def __init__(self) -> None:
        self._places: dict[int, _Place] = {}
        #: A heap. A place may have lost its turn since it was put there.
        self._turns: list[tuple[float, int]] = []

    def note(self, number: int, traces: int, way: Way) -> None:
        place = self._places.setdefault(number, _Place())
        place.traces = max(place.traces, traces)
        insort(place.ways, way, key=attrgetter("cost"))
        del place.ways[1 if traces > _WELL_TRODDEN else _WAYS :]
        if way is place.ways[0]:
            heappush(self._turns, (place.turn, number))

    def rarest(self, rng: Random) -> Way | None:
        """A way to the place that the fewest traces have reached, for what it costs."""
        while self._turns:
            turn, number = self._turns[0]
            place = self._places[number]
            is_due = turn >= place.turn
            place.tries += is_due
            heapreplace(self._turns, (place.turn, number))
            if is_due:
                return place.ways[int(rng.random() ** 2 * len(place.ways))]
        return None
