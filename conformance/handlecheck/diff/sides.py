"""Two specifications or implementations taking the same calls, and where their outcomes part."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from handlecheck.compare.lockstep import is_asked, points_outside
from handlecheck.compare.replay import converse
from handlecheck.laws.live import dutiful
from handlecheck.model.contents import bytes_agree
from handlecheck.model.failure import MISUSE_MARK, Failure, Oracle, symptom_of
from handlecheck.model.matcher import Matcher
from handlecheck.model.places import Place, read_place
from handlecheck.model.prediction import predicted
from handlecheck.model.recording import rule_of
from handlecheck.targets.target import Target
from handlespec import Spec
from handlespec.core.caller import END
from handlespec.core.calls import Call
from handlespec.core.outcomes import Read, ends_trace
from handlespec.core.step import Step
from handlespec.core.table import DEFINED, MISUSE, UNDEFINED
from handlespec.core.traces import Line
from handlespec.core.world import World


@dataclass(frozen=True)
class Side:
    name: str
    #: The side itself or, with a target, the specification that says which calls are safe on it.
    spec: Spec
    target: Target | None = None
    #: The target is not known to follow `spec`, so only the caller's duties vouch for a call.
    unguided: bool = False


class Played(NamedTuple):
    steps: list[Step]
    outcomes: list[str]
    #: A target's replies as it wrote them.
    replies: list[str]


@dataclass
class Pair(Oracle):
    """The oracle of a diff. It goes on past a difference for as long as both sides are defined."""

    old: Side
    new: Side
    misuse: bool = False

    def __post_init__(self) -> None:
        self.outcomes_compared = 0

    def failures(self, calls: Sequence[Call]) -> Iterator[Failure]:
        old_steps, new_steps = self._dutiful_steps(calls)
        old, new = _play(self.old, old_steps), _play(self.new, new_steps)
        count = min(len(old.outcomes), len(new.outcomes))
        self.outcomes_compared += count
        excused: set[int] | None = None
        for at, why in _differences(old, new, count, self._is_exact):
            if excused is None:
                excused = self._excused(old, new)
            if at not in excused:
                yield self._failure(old, new, at, why)

    def with_probes(self, calls: Sequence[Call]) -> list[Call]:
        """`calls`, each followed by those probes that both sides take in their stride."""
        family, worlds = self.old.spec.family, list[World]([{}, {}])
        probes, result = family.probes_of(""), []
        for call in calls:
            result.append(call)
            self.old.spec.step(worlds[0], call)
            self.new.spec.step(worlds[1], call)
            probes += family.probes_of(call.made) if call.made else []
            for probe in probes if call is not END else ():
                steps = (
                    s.spec.predict(w, probe)[0] for s, w in zip(self._sides, worlds, strict=True)
                )
                if all(step.status == DEFINED and not step.fatal for step in steps):
                    result.append(probe)
        return result

    @property
    def _sides(self) -> tuple[Side, Side]:
        return self.old, self.new

    @property
    def _is_exact(self) -> bool:
        return not (self.old.target or self.new.target)

    def _dutiful_steps(self, calls: Sequence[Call]) -> tuple[list[Step], list[Step]]:
        """Leaving one call out may make another unsafe, so this goes on until none is."""
        while True:
            steps = self._safe_steps(calls)
            calls = [step.call for step in steps[0]]
            for side in self._sides:
                calls = dutiful(side.target, calls) if side.target and side.unguided else calls
            if len(calls) == len(steps[0]):
                return steps

    def _safe_steps(self, calls: Sequence[Call]) -> tuple[list[Step], list[Step]]:
        """Passes over what neither side allows, and stops at what only one does."""
        worlds = list[World]([{}, {}])
        taken: list[list[Step]] = []
        for call in calls:
            if call.shown_block or not all(
                is_asked(call, s.target.offer) for s in self._sides if s.target
            ):
                continue
            if points_outside(call, worlds[0]):
                continue
            trials = [dict(world) for world in worlds]
            steps = [s.spec.step(w, call) for s, w in zip(self._sides, trials, strict=True)]
            allowed = [step.allowed(self.misuse) for step in steps]
            if call.op.optional and not all(allowed):
                continue
            if any(allowed) or {step.status for step in steps} == {MISUSE, UNDEFINED}:
                taken.append(steps)
                worlds = trials
                if not all(allowed) or call is END or any(step.fatal for step in steps):
                    break
        return [steps[0] for steps in taken], [steps[1] for steps in taken]

    def _excused(self, old: Played, new: Played) -> set[int]:
        """Lines on which both sides meet one specification differ in nothing that matters."""
        if self._is_exact:
            return set()
        excused = set()
        for guide in (old.steps, new.steps):
            judges = [Matcher(not s.target or s.target.offer.observes_heap) for s in self._sides]
            for at, (step, *seen) in enumerate(zip(guide, old.replies, new.replies, strict=False)):
                # Not `and`: each judge must see every step.
                if judges[0].agrees(step, seen[0]) & judges[1].agrees(step, seen[1]):
                    excused.add(at)
        return {at for at in excused if MISUSE_MARK not in old.outcomes[at] + new.outcomes[at]
                or old.steps[at].status == new.steps[at].status}  # fmt: skip

    def _failure(self, old: Played, new: Played, at: int, why: str) -> Failure:
        calls = [step.call for step in old.steps[: at + 1]]
        symptom = symptom_of(calls[-1].op, old.outcomes[at], new.outcomes[at], why)
        lines = [Line(*line) for line in zip(calls, new.outcomes, strict=False)]
        side, step = self.new, new.steps[at]
        if old.steps[at].status == UNDEFINED:
            side, step = self.old, old.steps[at]
        rule = "" if side.target and step.status != UNDEFINED else rule_of(side.spec, step)
        return Failure(calls, lines, old.outcomes[: at + 1], symptom, rule)


def _play(side: Side, steps: list[Step]) -> Played:
    if not side.target:
        replies = outcomes = predicted(steps)
    else:
        safe = [step.call for step in steps if step.status != UNDEFINED]
        dialogue = converse(side.target, safe, safe[-1] if safe and steps[-1].fatal else None)
        replies = dialogue.replies
        outcomes = _with_unwritten_bytes([line.outcome or "" for line in dialogue.lines], steps)
        if len(outcomes) == len(safe) < len(steps):
            outcomes = [*outcomes, "undefined"]
    marks = (step.status == MISUSE and not side.unguided for step in steps)
    outcomes = [
        outcome + MISUSE_MARK * (mark and not ends_trace(outcome))
        for outcome, mark in zip(outcomes, marks, strict=False)
    ]
    return Played(steps, outcomes, replies)


def _with_unwritten_bytes(outcomes: list[str], steps: list[Step]) -> list[str]:
    reads = [at for at, step in enumerate(steps[: len(outcomes)]) if isinstance(step.outcome, Read)]
    due = predicted(steps) if reads else []
    for at in reads:
        if "?" in due[at] and bytes_agree("?" * len(due[at]), outcomes[at]):
            pairs = zip(due[at], outcomes[at], strict=True)
            outcomes[at] = "".join("?" if known == "?" else seen for known, seen in pairs)
    return outcomes


def _differences(old: Played, new: Played, count: int, exact: bool) -> Iterator[tuple[int, str]]:
    """Addresses in the sides' own memory are alike if they coincide with the same earlier ones."""
    shown: set[tuple[Place, Place]] = set()
    for at, (one, other) in enumerate(zip(old.outcomes[:count], new.outcomes, strict=False)):
        a, b = read_place(one), read_place(other)
        if a and b and a.marks == b.marks:
            if why := next(filter(None, sorted(_relation(a, b, *pair) for pair in shown)), ""):
                yield at, why
            else:
                shown.add((a, b))
        elif one != other and (exact or "?" not in one + other or not bytes_agree(one, other)):
            yield at, ""


def _relation(a: Place, b: Place, earlier_a: Place, earlier_b: Place) -> str:
    before, now = a.position - earlier_a.position, b.position - earlier_b.position
    if before == now or (
        before and now and (a.block != earlier_a.block or b.block != earlier_b.block)
    ):
        return ""
    return "it is now an address shown earlier" if now == 0 else "it is now somewhere else"
