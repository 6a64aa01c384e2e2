"""Each law proved over all states of a specification in scope, or refuted.

Three searches go through each scope. In the first the caller keeps every duty. In the second it
also breaks those that its knowledge survives. The third allows every call with a repeatable
outcome, and looks for what an outcome shows by itself: a leak, a bad free, a dangling address.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from handlecheck.engine.finding import Finding
from handlecheck.engine.shrink import reproduce, shrink
from handlecheck.engine.simpler import with_call
from handlecheck.model.cache import graphs_of, scopes_of
from handlecheck.model.cells import Ints
from handlecheck.model.explorer import explore
from handlecheck.model.failure import LAW, Failure, Reproducer, Symptom
from handlecheck.model.graph import NO_EDGE, Graph
from handlecheck.options import Options
from handlecheck.report.model import Run
from handlecheck.verify.predicted import APPLIED, BREACH, Inspector
from handlespec import Spec
from handlespec.catalog import package_of
from handlespec.core.caller import END
from handlespec.core.calls import Call
from handlespec.core.scope import Scope
from handlespec.core.step import Step
from handlespec.core.traces import scenarios_of
from handlespec.core.values import NAME_PATTERN
from handlespec.core.world import World
from handlespec.laws.contract import Contract
from handlespec.laws.terms import Law

#: A state costs more with a watcher, so a family's own scopes are cut off this much sooner.
_WATCHED_SHARE = 0.25
#: For one kind of breach in one scope.
_MOST_CAUSES = 8

#: A symptom apart from its operation, and the duties that it takes.
_Kind = tuple[tuple[str, ...], frozenset[str]]


def verify(name: str, spec: Spec, options: Options) -> Run:
    scopes = scopes_of(spec.family, options.objects, options.effort.reach)
    search = _Search(spec)
    has_duties = bool(package_of(spec.family))
    watched = _watched_scopes(search.dutiful.contract, options) if has_duties else []
    dutiful = [graph for scope in watched if (graph := search.watch(search.dutiful, scope))]
    for scope in watched:
        search.watch(search.careless, scope)
    whole = list(graphs_of([spec], scopes, misuse=True))
    # In the first graphs only the last call breaks a duty, which makes for the plainest witness.
    for graph in (*dutiful, *whole):
        search.look_at_outcomes(graph)

    run = Run(f"verify {name}", spec.family.name, name, ("due", name), findings=search.findings())
    run.calls = run.checked = sum(int((g.next != NO_EDGE).sum()) for g in (*dutiful, *whole))
    run.coverage = [f"duties kept, {graph.describe()}" for graph in dutiful]
    run.coverage += [f"any caller, {graph.describe()}" for graph in whole]
    notes = {note for graph in dutiful for step in graph.steps for note in step.rows}
    for law in search.dutiful.contract.laws:
        verdict = f"proved, {_extent(dutiful)}" if APPLIED + law.name in notes else "not exercised"
        if not has_duties:
            refuted = search.refuted(law, search.careless)
            verdict = "REFUTED" if refuted else f"proved for any caller, {_extent(whole)}"
        elif search.refuted(law, search.dutiful):
            verdict = "REFUTED"
        elif search.refuted(law, search.careless):
            verdict += "; REFUTED once a duty is broken"
        elif law.plain:
            verdict += f"; also for any caller, {_extent(whole)}"
        run.notes.append(f"{law.name}: {verdict}")
    lawed = spec.family.root.ops if has_duties else ()
    if added := [op.name for op in spec.family.own_ops if op.name not in lawed]:
        run.notes.append(f"checked only for leaks, bad frees and bad addresses: {', '.join(added)}")
    run.rows_wanted = list(spec.rows_to_reach(misuse=True))
    run.rows_reached = sorted(_rows_reached(spec, whole))
    run.complaints = [f"dead row: no call in scope reaches {row}" for row in run.rows_missed]
    return run


def _watched_scopes(contract: Contract, options: Options) -> list[Scope]:
    family, reach = contract.guide.family, options.effort.reach
    if contract.scopes:
        return scopes_of(replace(family, scopes=contract.scopes), options.objects, reach)
    return scopes_of(family, options.objects, reach * _WATCHED_SHARE)


def _extent(graphs: list[Graph]) -> str:
    return min(graphs, key=lambda graph: graph.bound or np.inf).extent


def _rows_reached(spec: Spec, graphs: list[Graph]) -> set[str]:
    steps = [step for graph in graphs for step in graph.steps]
    for scenario in scenarios_of(spec.family):
        world: World = {}
        steps += (spec.step(world, call) for call in (*scenario.calls, END) if not call.shown_block)
    return {row for step in steps for row in step.rows}


def _breaches(graph: Graph, side: int, notes: Iterable[Iterable[str]]) -> Iterator[Ints]:
    """Given the notes on each step: for each kind of breach, which edges have it."""
    taken = np.concatenate([graph.step[side], graph.end[side, :, None]], axis=-1)
    steps: dict[str, list[int]] = {}
    for number, noted in enumerate(notes):
        for note in noted:
            if note.startswith(BREACH):
                steps.setdefault(note, []).append(number)
    return (np.isin(taken, steps[note]) for note in sorted(steps))


def _shortest(graph: Graph, edges: Ints, usable: Ints | None = None) -> list[Call]:
    tree = graph.tree(usable)
    if not len(states := np.flatnonzero(edges.any(axis=1) & (tree.depth >= 0))):
        return []
    state = int(states[tree.depth[states].argmin()])
    call = int(edges[state].argmax())
    return (
        graph.path(tree, state, call)
        if call < len(graph.calls)
        else [*graph.path(tree, state), END]
    )


def _alike(one: Step, other: Step) -> bool:
    texts = {NAME_PATTERN.sub("", step.call.text) for step in (one, other)}
    return one.rows == other.rows and len(texts) == 1


def _with_later_lapse(inspector: Inspector, failure: Failure) -> Failure:
    """The first trace found may break a duty by the way, where other arguments would not."""

    def first_lapse(calls: Sequence[Call]) -> int:
        lapses = (at for at, judged in enumerate(inspector.play(calls)) if judged.monitor.duty)
        return next(lapses, len(calls))

    for at, call in enumerate(failure.calls):
        for other in call.variants(lambda param, value: param.type.classes(value)):
            found = reproduce(inspector, with_call(failure.calls, at, other), failure.symptom)
            if found and first_lapse(found.calls) > first_lapse(failure.calls):
                return _with_later_lapse(inspector, found)
    return failure


class _NoWorse(Reproducer):
    """An oracle for shrinking, which must not trade one broken duty for another."""

    def __init__(self, inspector: Inspector, failure: Failure) -> None:
        self._inspector, self._duties = inspector, set(inspector.duties_broken(failure.calls))

    def failures(self, calls: Sequence[Call]) -> Iterator[Failure]:
        for failure in self._inspector.failures(calls):
            if self._duties.issuperset(self._inspector.duties_broken(failure.calls)):
                yield failure


class _Search:
    def __init__(self, spec: Spec) -> None:
        self._spec = spec
        self.dutiful, self.careless = Inspector(spec, dutiful=True), Inspector(spec, dutiful=False)
        self._with_duties_kept: set[Symptom] = set()
        self._found: dict[_Kind, tuple[Inspector, Failure]] = {}

    def watch(self, inspector: Inspector, scope: Scope) -> Graph | None:
        contract, call = inspector.contract, self._spec.family.call
        left_out = (
            contract.ignored
            if inspector.dutiful
            else contract.ignored | contract.looks | contract.queries
        )
        scope = replace(scope, calls=[c for c in scope.calls if call(c).op.name not in left_out])
        starts = [list(map(call, start)) for start in scope.starts]
        inspector.probe([*map(call, scope.calls), *(made for start in starts for made in start)])
        graph = explore([self._spec], scope, True, inspector.verdict)
        breaches = _breaches(graph, 1, (step.rows for step in graph.steps)) if graph else ()
        for calls in (*starts, *(_shortest(graph, edges) for edges in breaches if graph)):
            self._add(inspector, [each.step.call for each in inspector.play(calls, probing=True)])
        return graph

    def look_at_outcomes(self, graph: Graph) -> None:
        """Finds one cause of a breach after another, by barring the first lapse of each in turn."""
        for edges in _breaches(graph, 0, map(self.careless.breaches_by_itself, graph.steps)):
            usable = np.ones(graph.next.shape, bool)
            for _ in range(_MOST_CAUSES):
                self._add(self.careless, calls := _shortest(graph, edges, usable))
                if not (taken := self.careless.play(calls)[:-1]):
                    break
                culprit = next((judged for judged in taken if judged.monitor.duty), taken[-1]).step
                barred = np.array([_alike(step, culprit) for step in graph.steps])[graph.step[0]]
                if not (barred & usable).any():
                    break
                usable &= ~barred

    def _add(self, inspector: Inspector, calls: list[Call]) -> None:
        for failure in {f.symptom: f for f in list(inspector.failures(calls))}.values():
            if inspector.dutiful:
                self._with_duties_kept.add(failure.symptom)
            elif failure.symptom in self._with_duties_kept:
                continue
            failure = _with_later_lapse(inspector, failure)
            failure = shrink(_NoWorse(inspector, failure), failure)
            # Whichever call shows it, it is one refutation. A use after free goes by what freed.
            cause = failure.calls[-2].op.name if failure.symptom.actual == "undefined" else ""
            kind = (*failure.symptom[1:], cause), frozenset(inspector.duties_broken(failure.calls))
            if kind not in self._found or len(failure.calls) < len(self._found[kind][1].calls):
                self._found[kind] = inspector, inspector.blamed(failure)

    def refuted(self, law: Law, inspector: Inspector) -> bool:
        found = self._found.values()
        return any(by is inspector and f.expected[-1] == LAW + law.name for by, f in found)

    def findings(self) -> list[Finding]:
        """Without those that break all the duties of another, and more."""
        failures = [
            failure
            for (symptom, duties), (_, failure) in self._found.items()
            if not any(other == symptom and fewer < duties for other, fewer in self._found)
        ]
        return [Finding.of(f, []) for f in sorted(failures, key=lambda f: f.expected[-1])]
