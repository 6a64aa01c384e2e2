"""Finding the differences between two sides, and sorting them into causes and consequences."""

from collections.abc import Hashable
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from handlecheck.diff import candidates
from handlecheck.diff.sides import Pair
from handlecheck.diff.wander import Wanderer
from handlecheck.engine.finding import Finding, Signature, alternatives_of, signature_of
from handlecheck.engine.shrink import shrink
from handlecheck.model.cache import graphs_of, scopes_of
from handlecheck.model.failure import MISUSE_MARK, Failure, Symptom
from handlecheck.model.graph import NO_EDGE
from handlecheck.options import Options
from handlespec.core.calls import Call
from handlespec.core.outcomes import ERROR, FALSE, LEAK, NULL, TRUE, UNSUPPORTED, is_failure

BREAKS, ALLOWED, CHANGED = "breaks callers", "now allowed", "changed"
UNDEFINED = "undefined"


@dataclass(eq=False)
class _Difference:
    failure: Failure
    #: The first difference that its witness passes through.
    cause: "_Difference | None"

    @property
    def root(self) -> "_Difference":
        return self.cause.root if self.cause else self

    @property
    def simplicity(self) -> tuple[int, int, bool, int, list[str]]:
        symptom, calls = self.failure.symptom, self.failure.calls
        marks = (symptom.expected + symptom.actual).count(",")
        left_out = sum(None in call.args.values() for call in calls if call.made)
        return marks, len(calls), not calls[-1].op.access, left_out, list(map(str, calls))

    @property
    def gist(self) -> Hashable:
        """The symptom, apart from the words after an address unless only those differ."""
        op, expected, actual, why = self.failure.symptom
        if UNDEFINED in (expected, actual):
            # Whichever call it is that would look at, say, a dead region.
            return expected == UNDEFINED, self.failure.rule.rpartition(" when ")[2]
        plain = expected.partition(",")[0], actual.partition(",")[0]
        return op, plain if plain[0] != plain[1] else (expected, actual), why

    @property
    def way(self) -> frozenset[str]:
        return frozenset(call.op.name for call in self.failure.calls[:-1])

    def explains(self, other: "_Difference") -> bool:
        if self.gist != other.gist:
            return False
        mine, theirs = self.way - {"buffer", "drop"}, other.way - {"buffer", "drop"}
        # Many causes move data, so a probe's difference goes only with those reached alike.
        related = mine == theirs if self.failure.calls[-1].op.access else mine <= theirs
        return related or UNDEFINED in self.failure.symptom


@dataclass
class Changes:
    pair: Pair
    scope: list[str] = field(default_factory=list)
    compared: int = 0
    rows: set[str] = field(default_factory=set)
    _found: dict[tuple[Call, ...], _Difference] = field(default_factory=dict)
    #: The length of the shortest witness met for a symptom that follows another.
    _followers: dict[tuple[Symptom, Symptom], int] = field(default_factory=dict)

    def search(self, options: Options) -> None:
        old, new = self.pair.old, self.pair.new
        scopes = scopes_of(old.spec.family, options.objects, options.effort.reach)
        wanderer = Wanderer(self.pair, options, self.add) if old.target or new.target else None
        for graph in graphs_of([old.spec, new.spec], scopes, options.misuse):
            reads = [call for call in graph.calls if call.op.reads]
            candidates.search(graph, options.misuse, partial(self._confirm, reads=reads))
            taken = graph.step[1][graph.next != NO_EDGE]
            used = np.flatnonzero(np.bincount(taken)).tolist()
            self.rows.update(row for number in used for row in graph.steps[number].rows)
            if wanderer:
                self.scope.append(f"{graph.describe()}; {wanderer.tour(graph, len(scopes))}")
            else:
                self.scope.append(graph.describe())
                self.compared += len(taken)
        if wanderer:
            self.scope.append(wanderer.sweep())
            self.compared = wanderer.compared

    def _confirm(self, calls: list[Call], reads: list[Call]) -> bool:
        # It may take earlier addresses, or later reads, to see what the last call did.
        probed = [*self.pair.with_probes(calls[:-1]), calls[-1]]
        for trace, last in ((calls, calls), (probed, probed), (calls + reads, calls)):
            failures = list(self.pair.failures(trace))
            if not (failure := next((f for f in failures if len(f.calls) >= len(last)), None)):
                continue
            key, length = (failures[0].symptom, failure.symptom), len(failure.calls)
            if failure is failures[0] or length < self._followers.get(key, length + 1):
                self._followers[key] = length
                self.add(failure)
            return True
        return False

    def add(self, failure: Failure) -> _Difference:
        failure = self._probe_behind(failure) or failure
        shrunk = shrink(self.pair, failure, faithful=True)
        if probe := self._probe_behind(shrunk):
            return self.add(probe)
        if (key := tuple(shrunk.calls)) not in self._found:
            earlier = next(self.pair.failures(shrunk.calls[:-1]), None)
            self._found[key] = _Difference(shrunk, self.add(earlier) if earlier else None)
        return self._found[key]

    def _probe_behind(self, failure: Failure) -> Failure | None:
        """Where data is elsewhere, of course calls on it differ: the probe says it all."""
        *before, last = failure.calls
        family = self.pair.old.spec.family
        if not last.op.access or last in family.probes_of(last.subject):
            return None
        for probe in (probe for probe in family.probes_of(last.subject) if probe.op.access):
            for sign in self.pair.failures([*before, probe]):
                sides = zip(sign.symptom[1:3], failure.symptom[1:3], strict=True)
                if len(sign.calls) == len(failure.calls) and all(_follows(*s) for s in sides):
                    return sign
        if failure.symptom.expected != failure.symptom.actual:
            return None
        # Other bytes: an earlier copy may have gone elsewhere.
        signs = self.pair.failures(self.pair.with_probes(before))
        return next((sign for sign in signs if sign.calls[-1].op.access), None)

    def findings(self) -> list[Finding]:
        """Each cause, followed by its other forms and one consequence of each kind."""
        ordered = sorted(self._found.values(), key=lambda difference: difference.simplicity)
        groups: dict[_Difference, list[_Difference]] = {}
        for difference in sorted(ordered, key=lambda difference: bool(difference.cause)):
            root = difference.root
            head = next((head for head in groups if head.explains(root)), root)
            groups.setdefault(head, []).append(difference)
        names: set[str] = set()
        heads = sorted(groups, key=lambda head: (head.simplicity[1], head.simplicity[-1]))
        return [found for head in heads for found in self._group(groups[head], names)]

    def _group(self, members: list[_Difference], names: set[str]) -> list[Finding]:
        group: list[Finding] = []
        signatures: list[Signature] = []
        kinds: set[Hashable] = set()
        for member in members:
            failure = member.failure
            kind = member.gist, None if member.cause else member.way - {"drop"}
            minor = member.cause or member.simplicity[0] or UNDEFINED in failure.symptom
            if minor and kind in kinds:
                continue
            kinds.add(kind)
            alternatives = alternatives_of(self.pair, failure)
            signature = signature_of(failure.symptom, alternatives)
            if any(other.covers(signature) for other in signatures):
                continue
            signatures.append(signature)
            finding = Finding.of(failure, alternatives, effect=_effect(failure.symptom))
            finding.found_on = self.pair.new.name if self.pair.new.target else ""
            finding.cause = group[0].name if group else ""
            stem, count = finding.name, 1
            while finding.name in names:
                finding.name = f"{stem}-{(count := count + 1)}"
            names.add(finding.name)
            group.append(finding)
        return group


def _follows(probe: str, access: str) -> bool:
    """Whether a call on data went as one would expect from where the data is."""
    return access == UNDEFINED or probe == NULL or is_failure(probe) == is_failure(access)


def _effect(symptom: Symptom) -> str:
    def standing(kind: str) -> int:
        """Higher is better for a caller."""
        if is_failure(kind) or kind.endswith(MISUSE_MARK) or kind in (UNDEFINED, UNSUPPORTED):
            return 0
        refused = kind in (ERROR, LEAK, NULL, "wild") or (kind == FALSE and TRUE in symptom)
        return 1 if refused or "," in kind else 2

    before, after = standing(symptom.expected), standing(symptom.actual)
    if before != after:
        return BREAKS if before > after else ALLOWED
    moved = any(data in symptom.expected for data in ("memory", "buffer", "bytes"))
    return BREAKS if moved and before == 2 else CHANGED
