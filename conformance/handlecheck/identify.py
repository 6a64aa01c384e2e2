"""Which built-in specifications an implementation, or a recording of one, matches."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from handlecheck.engine.campaign import Campaign
from handlecheck.engine.finding import Finding
from handlecheck.engine.replay import play
from handlecheck.engine.replayer import Replayer
from handlecheck.engine.shrink import shrink
from handlecheck.families import families_in
from handlecheck.model.anchors import anchored
from handlecheck.model.cache import graphs_of, scopes_of
from handlecheck.model.failure import Failure, Symptom
from handlecheck.model.matcher import Matcher
from handlecheck.model.recording import failure_of, steps_of, validate
from handlecheck.options import DEPTHS, Options
from handlecheck.oracles.specification import Specification
from handlecheck.sources.catalog import sources_for
from handlecheck.targets.greeting import Offer
from handlecheck.targets.target import Target
from handlespec import InputError, Spec
from handlespec.catalog import specs_for
from handlespec.core.caller import END
from handlespec.core.calls import Call
from handlespec.core.outcomes import ABORT
from handlespec.core.step import Step
from handlespec.core.table import ABSENT, DEFINED, MISUSE, Status
from handlespec.core.traces import read_traces, scenarios_of
from handlespec.core.values import BASIC_DTYPES
from handlespec.core.world import World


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
        fitting = [e for e in self.evidence if not e.wrong and (excused or not e.wrong_at_misuse)]
        if excused:
            return fitting
        # One that it meets in full says more than one of which it offers a part.
        return [e for e in fitting if len(e.notes) == min(len(each.notes) for each in fitting)]

    @property
    def nearest(self) -> Evidence:
        return min(
            self.evidence,
            key=lambda e: (e.wrong_at_first, e.wrong, e.wrong_at_misuse, len(e.notes)),
        )


def identify_recording(path: Path) -> Identity:
    return Identity(
        [_recorded(path, spec) for family in families_in(path) for spec in specs_for(family)]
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
    options = replace(options, effort=effort, misuse=False, stop_at_first=True)
    if not (specs := specs_for(target.offer.family)):
        raise InputError(f"no specification of the {target.offer.family.name} family is built in")
    return Identity([_tried(target, spec, options) for spec in specs])


def _not_offered(spec: Spec, offer: Offer) -> list[str]:
    """An adapter may leave operations and data types out. Those are not held against it."""
    ops = [op for op in spec.ops if op not in offer.ops and not spec.family.ops[op].optional]
    dtypes = [each for each in BASIC_DTYPES if each in spec.dtypes and each not in offer.dtypes]
    return [f"{spec.name}: not offered, so not compared: {name}" for name in ops + dtypes]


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


def _tried(target: Target, spec: Spec, options: Options) -> Evidence:
    """Cheap traces first, since most versions are ruled out by those."""
    scenarios = [anchored(trace.lines, spec) for trace in scenarios_of(spec.family)]
    findings = _calls_it_lacks(target, spec, scenarios)
    campaign = Campaign(Specification(spec, target, misuse=False, lenient=True), options)
    careless = Replayer(campaign.oracle.with_misuse(), campaign.replayer.executor)

    def departures() -> list[Finding]:
        if evidence.wrong_at_first:
            compare(campaign.replayer, _to_each_row(spec, options, DEFINED))
        shrunk = (shrink(careless, failure) for failure in evidence.failures.values())
        return [*(Finding.of(failure, []) for failure in shrunk), *findings]

    def compare(replayer: Replayer, traces: Iterable[list[Call]]) -> None:
        plans = [replayer.oracle.plan([*calls, END], probing=True) for calls in traces]
        for plan, failures in zip(plans, replayer.failures_of(plans), strict=True):
            failure = next(failures, None)
            evidence.count(failure.steps if failure else plan.steps, failure)

    evidence = Evidence(
        spec, departures, wrong=len(findings), notes=_not_offered(spec, target.offer)
    )
    compare(campaign.replayer, scenarios)
    evidence.wrong_at_first = evidence.wrong
    if not evidence.wrong:
        compare(campaign.replayer, _to_each_row(spec, options, DEFINED))
    if not evidence.wrong:
        for source in sources_for(campaign.oracle, options):
            # What a version does once memory runs out is no part of its identity.
            if source.name.startswith(("random_walks", "every_transition")):
                campaign.search(*source)
        findings += campaign.triage.findings
        evidence.compared += campaign.statistics.calls
        evidence.wrong = len(findings)
    if not evidence.wrong:
        compare(careless, _to_each_row(spec, options, MISUSE))
    return evidence


def _calls_it_lacks(target: Target, spec: Spec, scenarios: list[list[Call]]) -> list[Finding]:
    """A witness for each operation, or form of one, that the target has and this version lacks."""
    uses: dict[tuple[str, ...], list[Call]] = {}
    for calls in scenarios:
        world: World = {}
        made: list[Call] = []
        for call in filter(target.offer.takes, calls):
            step = spec.step(world, call)
            if step.status == DEFINED:
                made.append(call)
            elif step.status != ABSENT:
                break
            elif not call.op.optional and (step.rows or call.op.name not in spec.ops):
                form, use = (call.op.name, *step.rows), [*made, call]
                uses[form] = min(uses.get(form, use), use, key=len)
    found = (validate(spec, play(target, uses[form]).lines) for form in sorted(uses))
    return [Finding.of(each.failure, []) for each in found if each]
