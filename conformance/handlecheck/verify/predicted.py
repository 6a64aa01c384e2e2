"""The laws applied to what a specification predicts, in place of what an implementation did."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from handlecheck.model.failure import Failure, Reproducer, kind_of
from handlecheck.model.lawful import OVERLAP, Referee, failure_of
from handlecheck.model.prediction import predicted
from handlecheck.model.stepper import WATCHED
from handlespec import Spec
from handlespec.catalog import package_of
from handlespec.core.caller import COMMON_OPS
from handlespec.core.calls import Call
from handlespec.core.context import NO_OBJECT
from handlespec.core.outcomes import HANG, OK, Pointer, Read, read_place
from handlespec.core.step import Step, Wrote
from handlespec.core.table import DEFINED, MISUSE, UNDEFINED
from handlespec.core.traces import Line
from handlespec.core.world import Draft, Memo, Readable, World, Writes, commit
from handlespec.laws import laws_of, terms
from handlespec.laws.contract import Contract
from handlespec.laws.index import Index
from handlespec.laws.monitor import BACKEND, LOST, Breach, Monitor, Placement, Spot
from handlespec.laws.records import Tensor, Traits

#: A verdict is a step whose rows are notes, each beginning with one of these.
APPLIED, BREACH = "applied ", "breach "


class Judged(NamedTuple):
    step: Step
    monitor: Monitor
    notes: frozenset[str]


class _Watched:
    """The specification's side of a state, as the explorer shows it to a watcher."""

    def __init__(self, world: Readable) -> None:
        self._world = world

    def get(self, key: str, /) -> Any:
        return self._world.get(WATCHED + key)


class _Knowing:
    """What the caller knows, with the part that never changes and so is in no state."""

    def __init__(self, known: Readable, backend: Traits) -> None:
        self._known, self._backend = known, backend

    def get(self, key: str, /) -> Any:
        return self._backend if key == BACKEND else self._known.get(key)


def contract_for(spec: Spec) -> Contract:
    if package_of(spec.family):
        return laws_of(spec.family)
    return Contract(Monitor, terms.UNIVERSAL, spec, looks=frozenset())


def _backend_of(spec: Spec) -> Traits:
    """Maps need no pairing where unmap does nothing."""
    unmaps = (row for row in spec.rows.values() if row.op == "unmap")
    return Traits(pairs_maps=any(row.does or row.then or row.gives != OK for row in unmaps))


def _dangles(step: Step) -> bool:
    """Asking a live tensor where it is has become a use after free."""
    asks = step.call.op.returns is read_place
    return asks and step.status == UNDEFINED and step.rows != (NO_OBJECT,)


class Inspector(Reproducer):
    """A `dutiful` one makes no call that breaks a duty. Any other heeds only the safety laws."""

    def __init__(self, spec: Spec, dutiful: bool) -> None:
        self.spec, self.dutiful, self.contract = spec, dutiful, contract_for(spec)
        self._backend = _backend_of(spec)
        self._referee = Referee(self.contract, {}, learns=True)
        self._laws = {law for law in self.contract.laws if dutiful or law.safety}
        self._judge = Memo(self._judged)
        self._probes: list[Call] = []

    def probe(self, calls: Iterable[Call]) -> None:
        """From now on, asks after each change what every object of these calls shows."""
        names = sorted({"", *(name for call in calls for name in call.names)})
        probes = (probe for name in names for probe in self.spec.probes_of(name))
        self._probes = [probe for probe in probes if probe.op.name not in self.contract.ignored]
        if self._backend.pairs_maps:
            self._probes = [probe for probe in self._probes if probe.op.name != "map"]

    def _judged(self, known: Draft, step: Step) -> Judged:
        draft = Draft(_Knowing(known, self._backend))
        monitor, outcome = self.contract.monitor(draft, step.call), step.outcome
        if monitor.duty and self.dutiful:
            return Judged(step, monitor, frozenset())
        if _dangles(step):
            monitor.check(terms.NO_DANGLING, False, "what it looks at has been freed")
        elif isinstance(outcome, Pointer):
            monitor.observe(Spot(outcome.address, outcome.freed, outcome.short, outcome.misaligned))
        else:
            monitor.observe(str(outcome))
        if monitor.placement:
            _judge_placement(monitor, monitor.placement)
        if self.dutiful:
            _judge_transfer(monitor, step)
            if self._referee.choices_count:
                monitor.applied += (choice.law for choice in monitor.choices)
                monitor.breaches += self._referee.judge_choices(monitor.choices, monitor.breaches)
        known.writes.update(draft.writes)
        monitor.breaches = [breach for breach in monitor.breaches if breach.law in self._laws]
        notes = {APPLIED + law.name for law in monitor.applied if self.dutiful}
        for law, reason, _ in monitor.breaches:
            seen = "" if isinstance(outcome, Read) else kind_of(step.call.op, *predicted([step]))
            notes.add(f"{BREACH}{law.name} {reason} {step.call.op.name} {seen}")
        return Judged(step, monitor, frozenset(notes))

    def _with_probes(self, world: Readable, known: Draft, step: Step) -> Iterator[Judged]:
        """Probing at once keeps 'not seen yet' out of the states. `world` is after the step."""
        first, writes = self._judge(known, step)
        yield first
        call, family = step.call, self.spec.family
        asked = [first.monitor.sequel] if first.monitor.sequel else []
        if call.op.name not in self.contract.looks and not call.op.access:
            introduced = call.made and call.op not in COMMON_OPS
            texts = self.contract.introductions if introduced else ()
            asked += [*(family.call(text.format(call.made)) for text in texts), *self._probes]
        known.writes.update(writes)
        for probe in () if step.fatal or (first.monitor.duty and self.dutiful) else asked:
            answer, _ = self.spec.predict(world, probe)
            if answer.status == DEFINED and not answer.fatal:
                judged, writes = self._judge(known, answer)
                if not judged.monitor.duty:
                    known.writes.update(writes)
                    yield judged

    def verdict(self, known: Readable, step: Step) -> tuple[Step, Writes]:
        """As the explorer's watcher, which ends a trace where the caller's knowledge ends."""
        draft, notes, final = Draft(known), set[str](), False
        for _, monitor, more in self._with_probes(_Watched(known), draft, step):
            if monitor.duty and self.dutiful:
                return Step(step.call, OK, UNDEFINED, ()), ()
            notes |= more
            duty = monitor.duty
            lapsed = monitor.lost or (duty and not (monitor.strict and duty.survivable))
            if final := bool(lapsed or any(not breach.law.hazard for breach in monitor.breaches)):
                break
        verdict = Step(step.call, HANG if final else OK, DEFINED, tuple(sorted(notes)))
        return verdict, () if step.call.op.name in self.contract.looks else tuple(
            draft.writes.items()
        )

    def breaches_by_itself(self, step: Step) -> frozenset[str]:
        """The notes on a step whose history is not known."""
        made = step.allowed(misuse=True) or _dangles(step)
        return self._judge({LOST: True}, step)[0].notes if made else frozenset()

    def play(self, calls: Sequence[Call], probing: bool = False) -> list[Judged]:
        world: World = {}
        known: World = {}
        taken: list[Judged] = []
        for call in calls:
            step, draft = self.spec.step(after := dict(world), call), Draft(known)
            if not (step.allowed(misuse=True) or _dangles(step)):
                continue
            if probing:
                judged = list(self._with_probes(after, draft, step))
            else:
                first, writes = self._judge(draft, step)
                judged, draft.writes = [first], dict(writes)
            if not (judged[0].monitor.duty and self.dutiful):
                world, taken = after, taken + judged
                commit(known, draft.writes.items())
                if step.fatal or step.status == UNDEFINED:
                    break
        return taken

    def failures(self, calls: Sequence[Call]) -> Iterator[Failure]:
        taken = self.play(calls)
        for count, judged in enumerate(taken, 1):
            for breach in judged.monitor.breaches:
                yield _failure(taken[:count], breach, "")

    def duties_broken(self, calls: Sequence[Call]) -> list[str]:
        return list(dict.fromkeys(w.duty.name for _, w, _ in self.play(calls) if w.duty))

    def blamed(self, failure: Failure) -> Failure:
        """The same, saying what the caller had to do wrong."""
        taken, duties = self.play(failure.calls), self.duties_broken(failure.calls)
        blame = f", once the caller breaks {' and '.join(duties)}" if duties else ""
        if any(judged.step.status == MISUSE for judged in taken):
            blame += ", through misuse"
        breaches = taken[-1].monitor.breaches
        breach = next(b for b in breaches if _failure(taken, b, "").symptom == failure.symptom)
        return _failure(taken, breach, blame)


def _judge_placement(monitor: Monitor, new: Placement) -> None:
    """A scope has few tensors, so each is compared. Lifetimes count even after a lapse."""
    placed = Index(monitor.world, "placed")
    placements = {name: _placement_of(name, monitor.get(name)) for name in placed.names()}
    mine = _placement_of(new.owner, monitor.get(new.owner))
    apart = not any(mine and other and mine.clashes_with(other) for other in placements.values())
    monitor.check(OVERLAP.law, apart, OVERLAP.reason, OVERLAP.due)
    if mine:
        placed.add(new.owner)


def _placement_of(name: str, tensor: object) -> Placement | None:
    if not (isinstance(tensor, Tensor) and tensor.at):
        return None
    start = tensor.at.offset
    return Placement(name, name, tensor.at, start, start + tensor.extent, tensor.lifetime)


def _judge_transfer(monitor: Monitor, step: Step) -> None:
    """A table has no contents. Bytes come back if each call moves them where a map points."""
    if not (transfer := monitor.transfer):
        return
    if transfer.data is None:
        places = [step.outcome.address] if isinstance(step.outcome, Read) else []
    else:
        places = [event.address for event in step.events if isinstance(event, Wrote)]
    holds = places and transfer.shown in (None, places[0])
    monitor.check(transfer.law, holds, "it moves no bytes where the tensor maps")


def _failure(taken: Sequence[Judged], breach: Breach, blame: str) -> Failure:
    steps = [judged.step for judged in taken]
    lines = [Line(step.call, seen) for step, seen in zip(steps, predicted(steps), strict=True)]
    return failure_of([step.call for step in steps], lines, breach, blame)
