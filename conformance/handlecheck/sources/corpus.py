"""What the wide search has learnt of a target's code, and the traces that it keeps for that."""

import hashlib
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import chain
from pathlib import Path
from random import Random

from handlecheck.engine.plan import Plan, Verdict
from handlecheck.model.anchors import anchored
from handlecheck.sources.climbs import Climb, climbs_from, guessed_climbs
from handlecheck.sources.feedback import read_feedback
from handlecheck.sources.leads import Leads
from handlecheck.sources.misses import Miss
from handlecheck.sources.rarity import Places, Way
from handlecheck.sources.substitution import COMMON
from handlecheck.storage import write_atomically
from handlespec import InputError, Spec
from handlespec.core.calls import Call
from handlespec.core.palette import LARGEST_TENSOR
from handlespec.core.traces import read_traces

#: A dearer trace takes more to mutate than it is worth.
_MOST_COST = 20_000


class Corpus:
    def __init__(self, walks: Sequence[Plan] = ()) -> None:
        self.walks = walks
        #: The traces that reached new code.
        self.kept: list[Way] = []
        self.places = Places()
        #: The constants that the target compares with, and those that have not had their turn.
        self.constants: list[int] = []
        self.untried: list[int] = []
        self._operands: list[int] = []
        #: Rare constants are there several times.
        self._hints: list[int] = []
        #: The ways whose hints have not yet been put in their place, and whether those are new.
        self.unsubstituted: list[tuple[Way, bool]] = []
        self.climbs, self.misses = Leads[Climb](), Leads[Miss]()
        #: The two numbers of the first miss at each place.
        self._missed: dict[int, set[int]] = {}

    def hear(self, cost: float, hints: Sequence[int], keep: bool, verdict: Verdict) -> None:
        """Of a trace written with these `hints`. With `keep`, it is kept whatever the feedback."""
        has_new_edges, constants, operands, rare, climbs, misses = read_feedback(verdict.feedback)
        self._learn([*chain(*constants.values())], operands)
        plan, is_new = verdict.plan, keep or has_new_edges or bool(constants)
        if not (plan and plan.steps and verdict.passed and (is_new or rare or climbs or misses)):
            return
        if _is_delicate(plan):
            return
        hints = sorted({*chain(*constants.values())} or hints)

        @cache
        def way_to(step: int) -> Way:
            return Way(plan, step, cost, constants.get(step) or hints)

        if is_new and cost <= _MOST_COST and way_to(0).calls:
            self.kept.append(way_to(0))
            if rare is None:  # It stands for whatever it has reached.
                self.places.note(-len(self.kept), 1, way_to(0))
        for place, wanted, had, step in misses:
            varies = self._missed.setdefault(place, {wanted, had}) != {wanted, had}
            if (miss := Miss(way_to(step), wanted, had, varies)).way.calls:
                self.misses.add(place, miss.cost, miss)
        for place, traces, step in rare or ():
            self.misses.drop(place)
            if way_to(step).cost <= _MOST_COST:
                self.places.note(place, traces, way_to(step))
        for site, start, end, rounds in guessed_climbs(constants) if climbs is None else climbs:
            for climb in climbs_from(way_to(end), start, rounds):
                self.climbs.add(site, *climb)
        # A trace that a hint led to new code may need the same hint again, in another place.
        firsts = [step for _, traces, step in rare or () if traces == 1] or [0]
        for way in map(way_to, constants or (firsts[-1:] if is_new and hints else ())):
            if way.calls and way.cost <= _MOST_COST:
                self.unsubstituted.append((way, bool(constants)))

    def _learn(self, constants: list[int], operands: list[int]) -> None:
        for constant in _added(self.constants, constants):
            self._hints += [constant] * (1 if constant <= COMMON else 4)
            if constant > COMMON:
                self.untried.append(constant)
        _added(self._operands, operands)

    def some_hints(self, rng: Random) -> list[int]:
        """A few for one trace, so that they meet in it. Half of the traces get none."""
        if not self._hints or rng.random() < 0.5:
            return []
        hints = rng.choices(self._hints, k=rng.choice((1, 2, 4)))
        if self._operands and rng.random() < 0.3:
            hints.append(rng.choice(self._operands))
        return hints


def saved_traces(folder: Path, guide: Spec) -> Iterator[list[Call]]:
    """Those of this family."""
    if folder.exists() and not folder.is_dir():
        raise InputError(f"the corpus {folder} is not a folder")
    for path in sorted(folder.glob(f"{guide.family.name}-*.trace")):
        yield from (anchored(trace.lines, guide) for trace in read_traces(path, guide.family))


def save_trace(folder: Path, guide: Spec, calls: Sequence[Call]) -> None:
    """A file is named by its content, so runs can share a folder."""
    text = "".join(f"{call}\n" for call in calls)
    path = folder / f"{guide.family.name}-{hashlib.sha256(text.encode()).hexdigest()[:12]}.trace"
    if not path.exists():
        write_atomically(path, text)


def _is_delicate(plan: Plan) -> bool:
    """Its calls are safe, or their outcomes certain, only in the very trace that they are in."""
    calls = (step.call for step in set(plan.steps))
    return any(
        call.op.name in ("fail", "inspect") or (call.made and call.described_bytes > LARGEST_TENSOR)
        for call in calls
    )


def _added(known: list[int], numbers: list[int]) -> list[int]:
    """Each driver process reports a number once, and there may be several."""
    new = [number for number in dict.fromkeys(numbers) if number > 1 and number not in known]
    known += new
    return new
