"""From the many failures that a search meets to a few findings, each reported once."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Protocol

from handlecheck.compare.lockstep import UNTRACKED
from handlecheck.engine.finding import Finding, Signature, alternatives_of, signature_of
from handlecheck.engine.shorten import shorten
from handlecheck.engine.shrink import reproduce, shrink
from handlecheck.model.failure import Failure, Oracle
from handlecheck.model.matcher import Matcher
from handlecheck.targets.target import Target
from handlespec.core.calls import Call
from handlespec.core.outcomes import LEAK, UNSUPPORTED, ends_trace
from handlespec.core.step import Step

#: A cache that grows now and then looks like a leak that does not repeat, this many times.
_ONE_TIME_ALLOCATIONS = 10


class ProbingOracle(Oracle, Protocol):
    def first_sign(self, calls: Sequence[Call]) -> Failure | None:
        """The earliest failure, with every live object looked at after each call."""


@dataclass
class Tally:
    """What one part of a search did."""

    #: Outcomes compared, and the calls among them that were not probes.
    calls: int = 0
    checked: int = 0
    rows: set[str] = field(default_factory=set)
    findings: list[Finding] = field(default_factory=list)
    coverage: list[str] = field(default_factory=list)
    notes: set[str] = field(default_factory=set)

    def count(self, steps: Sequence[Step], checked: int, judge: Matcher) -> None:
        """One trace, as far as it was judged."""
        self.calls += len(steps)
        self.checked += checked
        self.rows.update(*[step.rows for step in steps])
        if judge.saw_untracked:
            self.notes.add(UNTRACKED)

    def found(self, finding: Finding) -> None:
        if not any(finding is known for known in self.findings):
            self.findings.append(finding)


class Triage:
    def __init__(
        self, oracle: ProbingOracle, target: Target, accepted: Sequence[Signature] | None
    ) -> None:
        """`accepted` is None unless deviations are being held against a list, or written to one."""
        self._oracle, self._target, self._accepted = oracle, target, accepted or ()
        self._gating = accepted is not None
        self._findings: list[tuple[Signature, Finding]] = []
        self._visits: Counter[Hashable] = Counter()
        self._at_site: dict[Hashable, Finding] = {}
        self._one_time_allocations = 0

    def is_familiar(self, tally: Tally, site: Hashable, detail: Hashable) -> bool:
        """Whether a failure looks so like an earlier one that it is not worth shrinking.

        Ever rarer visits to a site are looked into all the same, as two faults may share one.
        When gating, so is each that differs in any `detail`.
        """
        self._visits.update((site, (site, detail)))
        visits, known = self._visits[site], self._at_site.get(site)
        if known is None or (self._gating and self._visits[site, detail] == 1):
            return False
        tally.found(known)
        costly = ends_trace(known.actual[-1]) and not known.accepted
        return costly or not (visits <= 3 or visits.bit_count() == 1)

    def examine(
        self,
        tally: Tally,
        calls: Sequence[Call],
        seen: Callable[[], Failure],
        site: Hashable = None,
    ) -> None:
        """Runs failing calls again and adds the finding. `seen` is how they failed before."""
        failure = next(self._oracle.failures(calls), None)
        self._add(
            tally,
            self._findings_of(failure) if failure else self._unrepeatable(seen(), tally),
            site,
        )

    def consider(self, tally: Tally, failure: Failure) -> None:
        """Examines a failure, unless it is familiar."""
        site = failure.symptom, failure.rule
        if not self.is_familiar(tally, site, failure.calls[-1]):
            self.examine(tally, failure.calls, lambda: failure, site)

    def examine_death(
        self, tally: Tally, steps: Sequence[Step], seen: Callable[[], Failure]
    ) -> Failure | None:
        """The driver died somewhere in `steps`, which is no fault if the last was to kill it."""
        failure = next(self._oracle.failures([step.call for step in steps]), None)
        if failure:
            site = failure.symptom, failure.rule
            if not self.is_familiar(tally, site, failure.calls[-1]):
                self._add(tally, self._findings_of(failure), site)
        elif not steps[-1].fatal:
            self._add(tally, self._unrepeatable(seen(), tally), None)
        return failure

    def deaths_to_bear(self) -> int:
        """In one search. Each costs a process; it is worth many only to get past accepted ones."""
        return 3 if any(not finding.accepted for _, finding in self._findings) else 40

    def _add(self, tally: Tally, findings: Iterable[Finding], site: Hashable) -> None:
        for finding in findings:
            finding.found_on = self._target.name
            tally.found(finding)
            if site not in self._at_site or not finding.accepted:
                self._at_site[site] = finding

    def _findings_of(self, failure: Failure) -> Iterator[Finding]:
        oracle = self._oracle
        self._target.expect(failure.symptom.actual)
        shrunk = shrink(oracle, failure, faithful=self._gating)
        # Data in the wrong place has many late symptoms. Its first sign is the same for them all.
        if shrunk.calls[-1].op.access and shrunk.symptom.actual != UNSUPPORTED:
            sign = oracle.first_sign(shrunk.calls)
            if sign and sign.symptom != shrunk.symptom:
                shrunk = min(shrink(oracle, sign, self._gating), shrunk, key=lambda f: len(f.calls))
        as_it_is = self._gating or self._known(shrunk)
        for short in [shrunk] if as_it_is else shorten(oracle, shrunk, self._target.offer.family):
            yield self._known(short) or self._finding(short, failure)

    def _known(self, failure: Failure) -> Finding | None:
        calls = [line.call.text for line in failure.lines]
        return next((known for _, known in self._findings if known.calls == calls), None)

    def _finding(self, short: Failure, as_seen: Failure) -> Finding:
        if not self._repeats(short):
            return self._unstable(as_seen)
        alternatives = alternatives_of(self._oracle, short)
        signature = signature_of(short.symptom, alternatives)
        accepted = any(entry.covers(signature) for entry in self._accepted)
        return self._keep(signature, Finding.of(short, alternatives, accepted=accepted))

    def _keep(self, signature: Signature, finding: Finding) -> Finding:
        for other, known in self._findings:
            as_short = len(known.calls) <= len(finding.calls) or known.unstable
            if (
                known.name == finding.name
                and as_short
                and (known.unstable or other.covers(signature))
            ):
                return known
        self._findings.append((signature, finding))
        return finding

    def _repeats(self, failure: Failure) -> bool:
        """In this process and in a new one, with all the patience that the user asked for."""
        target = self._target
        patience, target.patience = target.patience, target.timeout
        try:
            for _ in range(0 if ends_trace(failure.symptom.actual) else 4):
                if not reproduce(self._oracle, failure.calls, failure.symptom):
                    return False
            seen = failure.symptom.op, failure.symptom.actual
            if any((known.op, known.actual) == seen for known, _ in self._findings):
                return True
            target.connection.retire()
            return bool(reproduce(self._oracle, failure.calls, failure.symptom))
        finally:
            target.patience = patience

    def _unrepeatable(self, seen: Failure, tally: Tally) -> list[Finding]:
        if seen.symptom.actual == LEAK and self._one_time_allocations < _ONE_TIME_ALLOCATIONS:
            self._one_time_allocations += 1
            tally.notes.add("memory was kept once but not on a second run, as a static would be")
            return []
        # Calls made after a known fault may have damaged the process.
        faults = [known for _, known in self._findings if not known.accepted]
        return faults[:1] or [self._unstable(seen)]

    def _unstable(self, seen: Failure) -> Finding:
        calls, op = [[line.call] for line in seen.lines], seen.symptom.op
        finding = Finding.of(seen, calls, unstable=True)
        finding.name = f"unstable-{op}"
        finding.title = f"unstable: {op} gave {finding.actual[-1][:40]}, but not on every run"
        return self._keep(signature_of(seen.symptom, calls), finding)
