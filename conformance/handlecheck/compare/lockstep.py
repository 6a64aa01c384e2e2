"""A specification and an implementation, taking the same calls side by side."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial

from handlecheck.compare.attempts import Attempts
from handlecheck.compare.dialogue import Dialogue, pinned
from handlecheck.model.failure import Failure
from handlecheck.model.matcher import Matcher
from handlecheck.model.recording import failure_of
from handlecheck.targets.greeting import Offer
from handlecheck.targets.target import Target
from handlespec import Spec
from handlespec.core.caller import END
from handlespec.core.calls import Call
from handlespec.core.outcomes import LEAK
from handlespec.core.step import Step
from handlespec.core.table import DEFINED, DESTROYED
from handlespec.core.world import World, Writes, commit

UNTRACKED = "not observed: the size and liveness of memory that the driver did not see being taken"


def is_asked(call: Call, offer: Offer) -> bool:
    """A target that lacks any other operation answers `unsupported`, and so fails."""
    return offer.takes(call) or offer.owes(call)


def points_outside(call: Call, world: World) -> bool:
    """Beyond a buffer's end lies anything at all, so no driver could name such an address."""
    if not (call.address and (memory := world.get(call.address.base))):
        return False
    return not 0 <= call.address.offset <= memory.size


def plan(
    spec: Spec, offer: Offer, misuse: bool, world: World, call: Call
) -> tuple[Step, Writes] | None:
    """The step that a call would take, if it may be made."""
    if not is_asked(call, offer) or points_outside(call, world):
        return None
    planned = (spec.step(dict(world), call), ()) if call is END else spec.predict(world, call)
    return planned if planned[0].allowed(misuse) else None


class Lockstep:
    """One trace."""

    def __init__(self, spec: Spec, dialogue: Dialogue, misuse: bool) -> None:
        self.spec, self.dialogue, self.misuse = spec, dialogue, misuse
        self.world: World = {}
        self.steps: list[Step] = []
        self.judge = Matcher(dialogue.target.offer.observes_heap)
        #: The index of the first step that the implementation got wrong.
        self.wrong: int | None = None
        #: The steps that were not probes.
        self.calls_made = 0
        self._judged = 0
        self._probes: dict[str, list[Call]] = {"": spec.family.probes_of("")}

    @property
    def over(self) -> bool:
        ended = bool(self.steps) and (self.steps[-1].fatal or self.steps[-1].call is END)
        return ended or self.wrong is not None or self.dialogue.over

    def add(self, call: Call, unless: Callable[[Step], bool] | None = None) -> Step | None:
        """Makes the call on both sides, if the specification allows it."""
        if not (calls := self._both_namings(call) if call.shown_block else (call, call)):
            return None
        planned = plan(self.spec, self.dialogue.target.offer, self.misuse, self.world, calls[0])
        if not planned or self.over or (unless and unless(planned[0])):
            return None
        step, writes = planned
        if step.fatal:
            self.dialogue.flush()  # So that the death is pinned to this call.
        commit(self.world, writes)
        self.steps.append(step)
        self.calls_made += 1
        self.dialogue.add(calls[1])
        if self.dialogue.one_by_one:
            self.settle()
        if call.made:
            self._probes[call.made] = self.spec.family.probes_of(call.made)
        return step

    def probe(self) -> None:
        """Asks what every live object shows, where that is defined."""
        for name, probes in list(self._probes.items()):
            if name and getattr(self.world.get(name), "state", DESTROYED) == DESTROYED:
                del self._probes[name]
                continue
            for call in probes:
                step, _ = self.spec.predict(self.world, call)
                if step.status == DEFINED and not step.fatal and not self.over:
                    self.steps.append(step)
                    self.dialogue.add(call)

    def settle(self) -> bool:
        """Whether all is well so far."""
        self.dialogue.flush()
        if self.wrong is None:
            start, self._judged = self._judged, len(self.dialogue.replies)
            wrong = self.judge.first_wrong(self.steps[start:], self.dialogue.replies[start:])
            self.wrong = None if wrong is None else start + wrong
        return self.wrong is None

    def failure(self) -> Failure | None:
        if self.settle() or self.wrong is None:
            return None
        steps = self.steps[: self.wrong + 1]
        failure = failure_of(self.spec, steps, self.dialogue.lines, self.judge.why)
        failure.output = self.dialogue.target.connection.output
        return failure

    def unexplained_death(self) -> Failure:
        """All the calls, of which the driver died at one."""
        return failure_of(self.spec, self.steps, self.dialogue.lines_if_lost, "")

    def _both_namings(self, call: Call) -> tuple[Call, Call] | None:
        """A call on a block, as the specification and as the trace name that block."""
        assert call.shown_block
        if not self.settle():
            return None
        if "/" in call.shown_block.base:
            place = self.judge.concrete(call.shown_block)
            name = place and self.dialogue.name(place.position, place.block)
            return name and (call, call.with_address(name))
        if (position := self.dialogue.position(call.shown_block)) is None:
            return None
        address = self.judge.abstract(position, self.dialogue.block(call.shown_block))
        return address and (call.with_address(address), call)


def failures_in(target: Target, play: Callable[[Dialogue], Failure | None]) -> Iterator[Failure]:
    failure = pinned(target, play)
    # What a library sets up once and keeps, such as a static table, is no leak.
    if failure and failure.symptom.actual == LEAK:
        failure = pinned(target, play)
    if failure:
        yield failure


@dataclass
class Conformance:
    """The oracle for an implementation against a specification."""

    spec: Spec
    target: Target
    misuse: bool = False
    #: The latest trace that was run.
    last: Lockstep = field(init=False, repr=False)

    def __post_init__(self) -> None:
        planner = partial(plan, self.spec, self.target.offer, self.misuse)
        self._attempts = Attempts(self, self.spec, self.target, planner)

    def attempts(self, candidates: Iterable[list[Call]]) -> Iterator[tuple[list[Call], Failure]]:
        return self._attempts(candidates)

    def failures(self, calls: Sequence[Call], probing: bool = False) -> Iterator[Failure]:
        def play(dialogue: Dialogue) -> Failure | None:
            run = self.last = Lockstep(self.spec, dialogue, self.misuse)
            for call in calls:
                if run.add(call) and probing:
                    run.probe()
            return run.failure()

        return failures_in(self.target, play)

    def first_sign(self, calls: Sequence[Call]) -> Failure | None:
        return next(self.failures(calls, probing=True), None)
