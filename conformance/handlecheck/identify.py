"""Which built-in specifications an implementation, or a recording of one, matches."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

from handlecheck.compare.failure import Failure, Symptom
from handlecheck.compare.judge import Judge
from handlecheck.compare.lockstep import Conformance
from handlecheck.compare.recording import steps_of, validate
from handlecheck.compare.replay import converse
from handlecheck.options import DEPTHS, Options
from handlecheck.search.check import Check
from handlecheck.search.finding import Finding
from handlecheck.search.triage import Tally
from handlecheck.targets.greeting import Offer
from handlecheck.targets.target import Target
from handlespec import InputError, Spec
from handlespec.catalog import FAMILY_NAMES, family_named, specs_of
from handlespec.core.caller import END
from handlespec.core.calls import Call
from handlespec.core.family import Family
from handlespec.core.outcomes import ABORT
from handlespec.core.step import Step
from handlespec.core.table import MISUSE
from handlespec.core.traces import numbered_lines, read_traces


@dataclass
class Evidence:
    """How something compares with one specification."""

    spec: Spec
    #: Finds how it departs. For an implementation that takes a search, so it waits until asked.
    departures: Callable[[], list[Finding]]
    compared: int = 0
    #: Traces that went wrong at a defined call, and at misuse.
    wrong: int = 0
    wrong_at_misuse: int = 0
    #: Misuse that the specification has an assertion catch, and that was caught so.
    assertions_held: int = 0
    notes: list[str] = field(default_factory=list)

    def count(self, steps: list[Step], failed: bool) -> None:
        self.compared += len(steps)
        self.assertions_held += sum(map(_asserts, steps[: len(steps) - failed]))
        if failed and steps[-1].status == MISUSE:
            self.wrong_at_misuse += 1
        elif failed:
            self.wrong += 1


def _asserts(step: Step) -> bool:
    return step.status == MISUSE and str(step.outcome).startswith((ABORT, "throws "))


@dataclass
class Identity:
    evidence: list[Evidence]

    @property
    def lacks_assertions(self) -> bool:
        """It fits some version wherever that is defined, and no misuse is ever caught."""
        fitting = [each for each in self.evidence if not each.wrong]
        return bool(fitting) and all(e.wrong_at_misuse and not e.assertions_held for e in fitting)

    @property
    def matches(self) -> list[Evidence]:
        excused = self.lacks_assertions
        return [e for e in self.evidence if not e.wrong and (excused or not e.wrong_at_misuse)]

    @property
    def nearest(self) -> Evidence:
        return min(self.evidence, key=lambda e: (e.wrong, e.wrong_at_misuse, len(e.notes)))


def families_in(path: Path) -> list[Family]:
    """Those that have all the calls of a file. It is read only as far as it takes to tell."""
    if path.exists() and not (path.is_file() or path.is_dir()):
        raise InputError(f"{path}: a pipe cannot be read twice; save it as a file")
    families = [family_named(name) for name in FAMILY_NAMES]
    for _, text in numbered_lines(path):
        if text.split()[0].lower() != "trace":
            fitting = [family for family in families if _reads(family, text.partition("->")[0])]
            # With none left, reading the file for the likeliest family says what is wrong.
            if len(fitting) < 2:
                return fitting or [f for f in families if text.split()[0] in f.ops] or families
            families = fitting
    return families


def _reads(family: Family, text: str) -> bool:
    try:
        return bool(family.call(text))
    except InputError:
        return False


def identify_recording(path: Path) -> Identity:
    return Identity(
        [_recorded(path, spec) for family in families_in(path) for spec in specs_of(family.name)]
    )


def _recorded(path: Path, spec: Spec) -> Evidence:
    shortest: dict[Symptom, Failure] = {}

    def departures() -> list[Finding]:
        findings = [Finding.of(f, [[call] for call in f.calls]) for f in shortest.values()]
        for finding, failure in zip(findings, shortest.values(), strict=True):
            finding.title = f"{path}:{failure.lines[-1].number}: {finding.title}"
        return findings

    evidence, outcomes = Evidence(spec, departures), 0
    for trace in read_traces(path, spec.family):
        outcomes += sum(line.outcome is not None for line in trace.lines)
        steps, agrees = [], True
        try:
            for step, agrees in steps_of(spec, trace.lines, Judge()):
                steps.append(step)
                if not agrees:
                    break
        except InputError as error:
            raise InputError(f"{path}:{error}") from None
        evidence.count(steps, not agrees)
        if not agrees and (found := validate(spec, trace.lines)):
            other = shortest.setdefault(found.failure.symptom, found.failure)
            if len(steps) < len(other.calls):
                shortest[other.symptom] = found.failure
    if not outcomes:
        raise InputError(f"{path}: there is no outcome to check; write 'call -> outcome'")
    return evidence


def identify_target(target: Target, options: Options) -> Identity:
    """What the target declares plays no part."""
    # Versions differ in shallow ways, and there are several to try.
    effort = DEPTHS["default" if options.effort is DEPTHS["deep"] else "quick"]
    options = replace(options, effort=effort, misuse=False)
    specs = specs_of(target.offer.family.name)
    return Identity([_tried(target, spec, options) for spec in specs])


def _as_offered(spec: Spec, offer: Offer) -> tuple[Spec, list[str]]:
    """An adapter may leave operations and data types out. Those are not held against it."""
    ops = [op for op in spec.ops if op not in offer.ops and not spec.family.ops[op].optional]
    dtypes = [dtype for dtype in spec.dtypes if dtype not in offer.dtypes]
    if not ops and not dtypes:
        return spec, []
    tables = (t.derive(without=[row.name for row in t.rows if row.op in ops]) for t in spec.tables)
    kept = tuple(dtype for dtype in spec.dtypes if dtype not in dtypes)
    notes = [f"{spec.name}: not offered, so not compared: {name}" for name in ops + dtypes]
    return spec.derive(spec.name, *tables, dtypes=kept), notes


def _tried(target: Target, whole: Spec, options: Options) -> Evidence:
    spec, notes = _as_offered(whole, target.offer)
    scenarios = [trace.calls for trace in read_traces(spec.family.scenarios, spec.family)]
    check = Check(spec, target, options)

    def searches() -> Iterator[Tally]:
        yield check.wander(0)
        yield from map(check.cover, check.slices)

    def departures() -> list[Finding]:
        stories = check if evidence.wrong else replace(check, options=replace(options, misuse=True))
        tallies = [*map(stories.story, scenarios), *(searches() if evidence.wrong else ())]
        found = sorted((f for tally in tallies for f in tally.findings), key=lambda f: len(f.calls))
        return [*extras, *{finding.name: finding for finding in reversed(found)}.values()][::-1]

    def try_scenarios(misuse: bool) -> None:
        oracle = Conformance(spec, target, misuse)
        for calls in scenarios:
            failure = next(oracle.failures([*calls, END], probing=True), None)
            steps = oracle.last.steps
            evidence.count(steps[: len(failure.calls)] if failure else steps, bool(failure))

    evidence = Evidence(whole, departures, notes=notes)
    extras = _calls_it_lacks(target, whole, scenarios)
    evidence.wrong += len(extras)
    try_scenarios(misuse=False)
    if not evidence.wrong:
        for tally in searches():
            evidence.compared += tally.calls
            evidence.wrong += len(tally.findings)
    if not evidence.wrong:
        try_scenarios(misuse=True)
    return evidence


def _calls_it_lacks(target: Target, spec: Spec, scenarios: list[list[Call]]) -> list[Finding]:
    """A witness for each operation that the target has and this version does not."""
    findings = []
    for op in sorted(target.offer.ops - {*spec.ops}):
        uses = (
            [*(made for made in calls[:at] if made.made), call]
            for calls in scenarios
            for at, call in enumerate(calls)
            if call.op.name == op and not call.op.optional
        )
        if calls := min(uses, key=len, default=None):
            if found := validate(spec, converse(target, calls).lines):
                findings.append(Finding.of(found.failure, [[c] for c in found.failure.calls]))
    return findings
