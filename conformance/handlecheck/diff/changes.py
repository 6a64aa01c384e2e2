"""Finding the differences between two sides, and sorting them into causes and consequences."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from handlecheck.compare.failure import MISUSE_MARK, Failure, Symptom
from handlecheck.diff import candidates
from handlecheck.diff.sides import Pair
from handlecheck.diff.wander import wander
from handlecheck.explore.cache import graphs_of, slices_of
from handlecheck.options import Options
from handlecheck.search.finding import Finding, Signature, alternatives_of, signature_of
from handlecheck.search.shrink import shrink
from handlespec.core.calls import Call
from handlespec.core.outcomes import ERROR, FALSE, LEAK, NULL, TRUE, UNSUPPORTED, is_failure

BREAKS, ALLOWED, CHANGED = "breaks callers", "now allowed", "changed"


@dataclass
class Changes:
    pair: Pair
    scope: list[str] = field(default_factory=list)
    compared: int = 0
    _found: list[tuple[Signature, Failure, Finding]] = field(default_factory=list)

    def search(self, options: Options) -> None:
        old, new = self.pair.old, self.pair.new
        slices = slices_of(old.spec.family, options.objects, options.effort.reach)
        for graph in graphs_of([old.spec, new.spec], slices, options.misuse):
            reads = [call for call in graph.calls if call.op.access and call.op.returns]
            candidates.search(graph, options.misuse, lambda calls: self._confirm(calls, reads))  # noqa: B023
            if old.target or new.target:
                self.compared += wander(self.pair, graph, options, len(slices), self.add)
            else:
                self.compared += int((graph.next != -1).sum())
            self.scope.append(graph.describe())

    def _confirm(self, calls: list[Call], reads: list[Call]) -> bool:
        """A difference in the last call's outcome may take earlier addresses to see, and one in
        what it writes, later reads."""
        probed = [*self.pair.with_probes(calls[:-1]), calls[-1]]
        for trace, length in (
            (calls, len(calls)),
            (probed, len(probed)),
            (calls + reads, len(calls)),
        ):
            for failure in list(self.pair.failures(trace)):
                if len(failure.calls) >= length:
                    self.add(failure)
                    return True
        return False

    def add(self, failure: Failure) -> Finding:
        shrunk = shrink(self.pair, failure)
        for _, known, finding in self._found:
            if known.calls == shrunk.calls:
                return finding
        alternatives = alternatives_of(self.pair, shrunk)
        signature = signature_of(shrunk.symptom, alternatives)
        finding = Finding.of(shrunk, alternatives, effect=_effect(shrunk.symptom))
        self._found.append((signature, shrunk, finding))
        return finding

    def findings(self) -> list[Finding]:
        """Each cause, followed by its consequences."""
        causes: dict[int, Finding] = {}
        at = 0
        while at < len(self._found):  # Looking for a cause may find one more difference.
            _, failure, finding = self._found[at]
            if (earlier := self._earlier_difference(failure)) and (
                cause := self.add(earlier)
            ) is not finding:
                causes[id(finding)] = cause
            at += 1
        kept: list[tuple[Signature, Finding]] = []
        for signature, _, finding in sorted(self._found, key=lambda found: _simplicity(found[2])):
            if not any(
                other.covers(signature) and known.name == finding.name for other, known in kept
            ):
                kept.append((signature, finding))
        groups: dict[str, list[Finding]] = {}
        for _, finding in kept:
            root, seen = finding, {id(finding)}
            while id(root) in causes and id(root := causes[id(root)]) not in seen:
                seen.add(id(root))
            groups.setdefault(root.name, []).append(finding)
        return [found for name, group in groups.items() for found in _headed(name, group)]

    def _earlier_difference(self, failure: Failure) -> Failure | None:
        """An earlier outcome that differs, or for a call on data, a probe that shows it moved."""
        before, last = failure.calls[:-1], failure.calls[-1]
        if first := next(self.pair.failures(before), None):
            return first
        if not last.op.access:
            return None
        sign = self.pair.first_sign(before)
        return sign if sign and sign.symptom != failure.symptom else None


def _simplicity(finding: Finding) -> tuple[int, list[str]]:
    return len(finding.calls), finding.calls


def _headed(name: str, group: Sequence[Finding]) -> list[Finding]:
    """The cause first. Witnesses of one name are told apart by a number."""
    ordered = sorted(group, key=lambda finding: finding.name != name)
    seen: dict[str, int] = {}
    for finding in ordered:
        count = seen[finding.name] = seen.get(finding.name, 0) + 1
        finding.name += f"-{count}" if count > 1 else ""
        finding.cause = "" if finding is ordered[0] else ordered[0].name
    return ordered


def _effect(symptom: Symptom) -> str:
    def standing(kind: str) -> int:
        """Higher is better for a caller."""
        if is_failure(kind) or kind.endswith(MISUSE_MARK) or kind in ("undefined", UNSUPPORTED):
            return 0
        refused = kind in (ERROR, LEAK, NULL, "wild") or (kind == FALSE and TRUE in symptom)
        return 1 if refused or "," in kind else 2

    before, after = standing(symptom.expected), standing(symptom.actual)
    if before != after:
        return BREAKS if before > after else ALLOWED
    moved = any(data in symptom.expected for data in ("memory", "buffer", "bytes"))
    return BREAKS if moved and before == 2 else CHANGED
