"""From the many deviations that a search meets to a few findings."""

from collections import Counter
from collections.abc import Callable, Hashable, Sequence
from copy import copy

from handlecheck.engine.causes import culprit_of, effect_of, kind_of_change, probe_behind
from handlecheck.engine.dutiful import made_dutiful
from handlecheck.engine.finding import Finding, Signature, alternatives_of, signature_of
from handlecheck.engine.leaks import keeps_leaking, rare_leaks
from handlecheck.engine.patterns import Pattern
from handlecheck.engine.plan import Deviation, Plan
from handlecheck.engine.replayer import Replayer
from handlecheck.engine.shorten import shorten
from handlecheck.engine.shrink import reproduce, shrink
from handlecheck.engine.steering import class_of
from handlecheck.model.failure import Failure, Symptom
from handlespec.core.calls import Call
from handlespec.core.outcomes import CLEAN, HANG, LEAK, ends_trace
from handlespec.core.table import DEFINED

#: A bounded cache looks like a leak that does not repeat, at most this many times.
_MOST_KEPT = 1000
#: Visits to a site that are all looked into. After them, ever rarer ones are.
_VISITS, _VISITS_WHEN_GATING = 3, 12
#: The same for a symptom, over all its sites.
_LOOKS = 12


class Triage:
    def __init__(
        self, replayer: Replayer, accepted: Sequence[Signature] | None = None, listing: bool = False
    ) -> None:
        """`accepted` is None without an accept file. When `listing`, one is being written."""
        self.replayer, self._oracle, self._executor = replayer, replayer.oracle, replayer.executor
        self._accepted, self._gating, self._listing = accepted or (), accepted is not None, listing
        self.findings: list[Finding] = []
        #: Calls were sent that may have damaged a process that is still running.
        self.tainted = False
        self._patterns: dict[Symptom, list[Pattern]] = {}
        self._by_witness: dict[Hashable, Finding] = {}
        self._visits: Counter[Hashable] = Counter()
        #: Deaths that have failed the run. Another look at one would cost dozens of processes.
        self._costly: set[Hashable] = set()
        self._followers: dict[tuple[Symptom, Symptom], int] = {}
        self._kept, self._has_cache = 0, False

    @property
    def failed(self) -> list[Finding]:
        """The findings that have settled the verdict."""
        return [] if self._listing else [found for found in self.findings if not found.accepted]

    def using(self, replayer: Replayer) -> Triage:
        """The same findings, for failures that only that replayer allows."""
        other = copy(self)
        other.replayer = replayer
        return other

    def consider(self, plan: Plan, deviation: Deviation, seen: Callable[[], Failure]) -> None:
        """Looks into a deviation, unless it is like an earlier one."""
        if self._is_explained(plan, deviation):
            return
        last, blamed = plan.steps[deviation.at], plan.steps[plan.call_before(deviation.at)]
        site = deviation.symptom, last.rows, blamed.rows
        if not self._is_worth_a_look(site, class_of(blamed, None), deviation.symptom):
            return
        calls = [step.call for step in plan.steps[: deviation.at + 1]]
        if ends_trace(deviation.symptom.actual):
            failure: Failure | None = seen()  # The executor has made it happen twice.
        else:
            failure = reproduce(self.replayer, calls, deviation.symptom)
        found = self.add(failure) if failure else self.unrepeatable(seen())
        if found and ends_trace(found.actual[-1]) and not (found.accepted or self._listing):
            self._costly.add((deviation.symptom.op, deviation.symptom.actual))

    def is_news(self, first: Symptom, then: Symptom, length: int) -> bool:
        """In a diff, one difference came after another. Only a shorter way to that is news."""
        if length >= self._followers.get((first, then), length + 1):
            return False
        self._followers[first, then] = length
        return True

    def add(self, failure: Failure) -> Finding | None:
        """Shrinks a failure, and adds what comes of it. That is nothing if it was no fault."""
        replayer, faithful = self.replayer, self._gating or self._oracle.is_diff
        self._executor.expect(failure.symptom.actual)
        shrunk = shrink(replayer, probe_behind(replayer, failure) or failure, faithful)
        if (probe := probe_behind(replayer, shrunk)) and (
            faithful or len(probe.calls) <= len(shrunk.calls)
        ):
            return self.add(probe)
        if faithful or _witness(shrunk) in self._by_witness:
            return self._finding(shrunk, failure)
        found = [self._finding(s, failure) for s in shorten(replayer, shrunk, self._oracle.family)]
        return found[-1]

    def unrepeatable(self, seen: Failure) -> Finding | None:
        if _is_leak(seen.symptom):
            return self._kept_once(seen)
        # What a caller may not rely on need not repeat, and a known fault may have done damage.
        if self.failed or any(step.status != DEFINED for step in seen.steps):
            return None
        if self.tainted:
            self.tainted = False
            self._executor.renew(every=True)
            return None
        op, outcome = seen.symptom.op, seen.lines[-1].outcome or ""
        return self._unstable(seen, f"unstable: {op} gave {outcome[:40]}, but not on every run")

    def soak(self, calls: Sequence[Call], count: int) -> Finding | None:
        """Runs a trace many times, for a leak that shows only now and then."""
        leaks, runs = rare_leaks(self.replayer, calls, count)
        if not leaks or leaks == runs:  # The searches find a leak that always shows.
            return None
        ((plan, replies),) = self.replayer.run([self._oracle.plan(calls, False)])
        leaky = [[*side[:-1], CLEAN] for side in replies[:-1]] + [[*replies[-1][:-1], LEAK]]
        for deviation in self._oracle.judge(plan, leaky, whole=True).deviations[-1:]:
            title = f"memory leaks now and then: in {leaks:,} of {runs:,} runs of these calls"
            return self._unstable(self._oracle.failure(plan, leaky, deviation), title)
        return None

    def _is_explained(self, plan: Plan, deviation: Deviation) -> bool:
        for pattern in self._patterns.get(deviation.symptom, ()):
            if found := pattern.found_in(plan.steps, deviation.at):
                # Only behind a finding that passes could another be hidden to any harm.
                passes = pattern.finding.accepted or self._listing
                if not passes or pattern.is_enough(found, self.replayer):
                    return True
        return False

    def _is_worth_a_look(self, site: Hashable, detail: Hashable, symptom: Symptom) -> bool:
        self._visits.update((site, (site, detail)))
        visits = self._visits[site]
        if (symptom.op, symptom.actual) in self._costly:
            return False
        if _is_leak(symptom) and symptom not in self._patterns:
            return True  # A true leak must not be lost among a cache's.
        if self._gating and not self.failed:
            is_new = self._visits[site, detail] == 1
            return is_new or visits <= _VISITS_WHEN_GATING or visits.bit_count() == 1
        if not (visits <= _VISITS or visits.bit_count() == 1):
            return False
        # One fault may show at hundreds of sites.
        looks = self._visits[symptom] = self._visits[symptom] + 1
        return looks <= _LOOKS or looks.bit_count() == 1

    def _finding(self, short: Failure, as_seen: Failure) -> Finding | None:
        if known := self._by_witness.get(_witness(short)):
            return known
        oracle, replayer = self._oracle, self.replayer
        if not (confirmed := self._confirmed(short)):
            return None if short.symptom.actual == HANG else self.unrepeatable(as_seen)
        if _is_leak(short.symptom) and oracle.targets and not self._is_true_leak(short):
            return None
        alternatives = alternatives_of(
            replayer, confirmed, every=self._gating or not short.symptom.is_fatal
        )
        signature = signature_of(short.symptom, alternatives)
        # An entry of an accept file covers what needs its calls, so it must have no spare one.
        shown = confirmed if self._gating else made_dutiful(replayer, confirmed, oracle.family)
        for at, call in enumerate(shown.calls):
            if at == len(alternatives) or alternatives[at][0] != call:
                alternatives.insert(at, [call])
        finding = Finding.of(
            shown,
            alternatives,
            accepted=any(entry.covers(signature) for entry in self._accepted),
            effect=effect_of(short.symptom) if oracle.is_diff else "",
            culprit=culprit_of(short),
            kind=kind_of_change(confirmed),
        )
        self._by_witness[_witness(short)] = finding
        earlier = next(replayer.failures(short.calls[:-1]), None) if oracle.is_diff else None
        if cause := earlier and self.add(earlier):
            finding.culprit, finding.follows = cause.culprit, True
        else:
            self._patterns.setdefault(short.symptom, []).append(Pattern(finding, short, signature))
        return self._keep(finding)

    def _is_true_leak(self, failure: Failure) -> bool:
        if failure.symptom in self._patterns and self.failed:
            return True
        if keeps_leaking(self.replayer, failure.calls):
            return True
        self._has_cache = True
        self._oracle.statistics.notes.add("memory was kept up to a bound, as a cache would")
        return False

    def _confirmed(self, failure: Failure) -> Failure | None:
        """Seen again here, and the first of its kind in a new process and with full patience."""
        executor, symptom = self._executor, failure.symptom
        if not self._oracle.targets:
            return failure
        if not symptom.is_fatal:
            again = self.replayer.attempts([failure.calls] * 3, symptom)
            if len([found for _, found in again if len(found.calls) == len(failure.calls)]) < 3:
                return None
        patience = executor.patience
        if not any((symptom.op, symptom.actual) == (s.op, s.actual) for s in self._patterns):
            executor.patience = 1
            executor.renew()
        found = reproduce(self.replayer, failure.calls, symptom)
        executor.patience = patience if found or symptom.actual != HANG else 1
        return found

    def _kept_once(self, seen: Failure) -> Finding | None:
        notes = self._oracle.statistics.notes
        notes.add("memory was kept once but not on a second run, as a static or a cache would")
        self._kept += 1
        if self.failed:
            return None
        if self._kept > _MOST_KEPT and not self._has_cache:
            return self._unstable(seen, f"memory was kept in over {_MOST_KEPT:,} traces, once each")
        if self._kept in (3, 12, 48):
            return self.soak([call for call in seen.calls if not call.op.access], 20_000)
        return None

    def _unstable(self, seen: Failure, title: str) -> Finding:
        name = f"unstable-{seen.symptom.op}"
        if known := self._by_witness.get(name):
            return known
        finding = Finding.of(seen, [[call] for call in seen.calls], unstable=True, culprit=name)
        finding.name, finding.title = name, title
        finding.effect = effect_of(seen.symptom) if self._oracle.is_diff else ""
        self._by_witness[name] = finding
        return self._keep(finding)

    def _keep(self, finding: Finding) -> Finding:
        if target := self._oracle.sides[-1]:
            finding.found_on = target.name
        self.findings.append(finding)
        return finding


def _witness(failure: Failure) -> Hashable:
    return failure.symptom, tuple(failure.calls)


def _is_leak(symptom: Symptom) -> bool:
    return symptom.actual == LEAK
