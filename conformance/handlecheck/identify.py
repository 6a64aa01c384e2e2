"""Which built-in specifications an implementation, or a recording of one, matches."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from handlecheck.compare.lockstep import Conformance
from handlecheck.compare.replay import converse
from handlecheck.engine.finding import Finding
from handlecheck.engine.shrink import shrink
from handlecheck.families import families_in
from handlecheck.model.cache import graphs_of, scopes_of
from handlecheck.model.failure import Failure, Symptom
from handlecheck.model.matcher import Matcher
from handlecheck.model.recording import failure_of, steps_of, validate
from handlecheck.options import DEPTHS, Options
from handlecheck.search.check import Check
from handlecheck.targets.greeting import Offer
from handlecheck.targets.target import Target
from handlespec import InputError, Spec
from handlespec.catalog import specs_of
from handlespec.core.caller import END
from handlespec.core.calls import Call
from handlespec.core.outcomes import ABORT
from handlespec.core.step import Step
from handlespec.core.table import DEFINED, MISUSE, Status
from handlespec.core.traces import read_traces


@dataclass
class Evidence:
    """How something compares with one specification."""

    spec: Spec
    #: Finds how it departs. For an implementation that takes a search, so it waits until asked.
    departures: Callable[[], list[Finding]]
    compared: int = 0
    #: Traces that went wrong with defined calls alone, and at or after misuse.
    wrong: int = 0
    wrong_at_misuse: int = 0
    #: Of `wrong`, those among the traces that every version is tried on.
    wrong_at_first: int = 0
    #: Misuse that the specification has an assertion catch, and that was caught so.
    assertions_held: int = 0
    notes: list[str] = field(default_factory=list)

    #: The shortest of each kind.
    failures: dict[Symptom, Failure] = field(default_factory=dict)

    def count(self, steps: list[Step], failure: Failure | None) -> None:
        """One trace, as far as it agreed or to its failure."""
        self.compared += len(steps)
        self.assertions_held += sum(map(_asserts, steps[:-1] if failure else steps))
        if not failure:
            return
        at_misuse = any(step.status == MISUSE for step in steps)
        self.wrong_at_misuse += at_misuse
        self.wrong += not at_misuse
        if len(steps) <= len(self.failures.get(failure.symptom, failure).calls):
            self.failures[failure.symptom] = failure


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
        return min(
            self.evidence,
            key=lambda e: (e.wrong_at_first, e.wrong, e.wrong_at_misuse, len(e.notes)),
        )


def identify_recording(path: Path) -> Identity:
    return Identity(
        [_recorded(path, spec) for family in families_in(path) for spec in specs_of(family.name)]
    )


def _recorded(path: Path, spec: Spec) -> Evidence:
    def located(failure: Failure) -> Finding:
        finding = Finding.of(failure, [])
        return replace(finding, title=f"{path}:{failure.lines[-1].number}: {finding.title}")

    evidence = Evidence(spec, lambda: list(map(located, evidence.failures.values())))
    outcomes = 0
    for trace in read_traces(path, spec.family):
        outcomes += sum(line.outcome is not None for line in trace.lines)
        steps, judge, failure = [], Matcher(), None
        try:
            for step, agrees in steps_of(spec, trace.lines, judge):
                steps.append(step)
                if not agrees:
                    failure = failure_of(spec, steps, trace.lines, judge.why)
                    break
        except InputError as error:
            raise InputError(f"{path}:{error}") from None
        evidence.count(steps, failure)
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


def _to_each_row(spec: Spec, options: Options, status: Status) -> Iterator[list[Call]]:
    """A shortest trace to each way through the tables that has this status."""
    scopes = scopes_of(spec.family, options.objects, options.effort.reach)
    done: set[tuple[str, ...]] = set()
    for graph in graphs_of([spec], scopes, misuse=status == MISUSE):
        tree = graph.tree()
        # States are numbered breadth first, so the first edge with a step is the nearest.
        numbers, edges = np.unique(graph.step[0], return_index=True)
        for edge, number in sorted(zip(edges.tolist(), numbers.tolist(), strict=True)):
            if (step := graph.steps[number]).status == status and step.rows not in done:
                done.add(step.rows)
                yield graph.path(tree, *divmod(edge, len(graph.calls)))


def _tried(target: Target, whole: Spec, options: Options) -> Evidence:
    """Cheap traces first, since most versions are ruled out by those."""
    spec, notes = _as_offered(whole, target.offer)
    scenarios = [trace.calls for trace in read_traces(spec.family.scenarios, spec.family)]
    findings = _calls_it_lacks(target, whole, scenarios)
    oracle = Conformance(spec, target)

    def departures() -> list[Finding]:
        if evidence.wrong_at_first:
            play(_to_each_row(whole, options, DEFINED))
        shrunk = (shrink(oracle, failure) for failure in evidence.failures.values())
        return [*(Finding.of(failure, []) for failure in shrunk), *findings]

    def play(traces: Iterable[list[Call]]) -> None:
        for calls in traces:
            failure = next(oracle.failures([*calls, END], probing=True), None)
            evidence.count(oracle.last.steps[: len(failure.calls) if failure else None], failure)

    evidence = Evidence(whole, departures, wrong=len(findings), notes=notes)
    play(scenarios)
    evidence.wrong_at_first = evidence.wrong
    if not evidence.wrong:
        play(_to_each_row(whole, options, DEFINED))
    if not evidence.wrong:
        check = Check(spec, target, options)
        for tally in (check.wander(0), *map(check.cover, check.scopes)):
            evidence.compared += tally.calls
            findings += (finding for finding in tally.findings if finding not in findings)
        evidence.wrong = len(findings)
    if not evidence.wrong:
        oracle.misuse = True
        play(_to_each_row(whole, options, MISUSE))
    return evidence


def _calls_it_lacks(target: Target, spec: Spec, scenarios: list[list[Call]]) -> list[Finding]:
    """A witness for each operation that the target has and this version does not."""
    findings, extra = [], target.offer.ops - {*spec.ops}
    for op in sorted(extra):
        uses = (
            [*(earlier for earlier in calls[:at] if earlier.op.name not in extra), call]
            for calls in scenarios
            for at, call in enumerate(calls)
            if call.op.name == op and not call.op.optional
        )
        calls = min(uses, key=len, default=None)
        if found := calls and validate(spec, converse(target, calls).lines):
            findings.append(Finding.of(found.failure, []))
    return findings
