"""Recorded traces against the laws, and whose fault a breach is."""

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from handlecheck.collector import collecting_rarely
from handlecheck.model.lawful import Referee, Ruling
from handlecheck.report.text import CALLERS_FAULT, abridged, plural, wrap
from handlespec.core.family import Family
from handlespec.core.outcomes import ERROR, NULL, OK, is_failure
from handlespec.core.traces import Line, Trace
from handlespec.laws import laws_of
from handlespec.laws.monitor import Breach, Topic
from handlespec.laws.terms import Duty


class Lapse(NamedTuple):
    duty: Duty
    line: int


class Audit:
    """For the traces of one implementation, whose first choice in each matter is its profile."""

    def __init__(self, family: Family) -> None:
        self._contract, self._ops = laws_of(family), family.ops
        self._profile: dict[Topic, str] = {}
        self._applied: Counter[str] = Counter()
        self._judged_in_part = 0
        #: The operations in which this implementation has let a broken duty pass.
        self._forgives: set[tuple[str, str]] = set()

    @collecting_rarely()
    def describe_fault(self, trace: Trace) -> list[str]:
        """The first one, if there is any, beginning with the number of its line."""
        contract = self._contract
        referee = Referee(contract, self._profile, True, self._applied, self._ops)
        lapse: Lapse | None = None
        #: For each object, the last line that broke a duty which most backends forgive.
        forgiven: dict[str, Lapse] = {}
        in_part = False
        for line in trace.lines:
            call, outcome, number = line
            op = call.op
            if op.name in contract.ignored:
                continue
            if outcome is None and op.name in contract.monitor.refusable:
                referee.give_up()
            ruling = referee.judge(call, outcome or ("skipped" if op.returns else OK))
            in_part = ruling.lost
            if not (ruling.duty or ruling.breaches or ruling.reading):
                continue
            if duty := ruling.duty:
                if ruling.strict:
                    return _describe(line, None, Lapse(duty, number))
                case = duty.name, op.name
                if duty.forgiven and (case in self._forgives or not _is_refusal(outcome or OK)):
                    self._forgives.add(case)
                    forgiven[call.subject] = Lapse(duty, number)
                elif not lapse and (ruling.breaches or not duty.forgiven):
                    lapse = Lapse(duty, number)
            if ruling.reading and (duty := ruling.reading.misread):
                subject = call.address.base if call.address else call.subject
                earlier = forgiven.get(subject) or next(reversed(forgiven.values()), None)
                blamed = earlier if earlier and earlier.duty is duty else Lapse(duty, number)
                return _describe(line, None, blamed)
            if breach := _harm(ruling, lapse):
                return _describe(line, breach, lapse)
        self._judged_in_part += in_part
        return []

    def notes(self) -> Iterator[str]:
        laws = (law.name for law in self._contract.laws if not law.hazard)
        if unused := [name for name in laws if not self._applied[name]]:
            yield f"not exercised: {', '.join(unused)}"
        if self._judged_in_part:
            yield (
                f"in {plural(self._judged_in_part, 'trace')} the caller relied on more than the "
                "laws promise; from there on only crashes, bad addresses, bad frees and leaks count"
            )


def _is_refusal(outcome: str) -> bool:
    return is_failure(outcome) or outcome in (NULL, ERROR)


def _harm(ruling: Ruling, lapse: Lapse | None) -> Breach | None:
    """A hazard counts only as what came of a caller's lapse."""
    return ruling.breach or next((b for b in ruling.breaches if lapse and b.law.plain), None)


def _describe(line: Line, breach: Breach | None, lapse: Lapse | None) -> list[str]:
    call, outcome, number = line
    blame = CALLERS_FAULT if lapse else "the implementation is at fault"
    lines = [f"{number}: {call} -> {outcome or '...'}: {blame}"]
    if breach:
        lines.append(wrap(f"law       {breach.law.name}: {breach.law.statement}", 2, 10))
        lines.append(wrap(f"because   {breach.reason}", 2, 10))
    if breach and breach.due:
        lines.append(abridged(f"  expected  {breach.due}"))
    if lapse:
        duty, at = lapse
        lines.append(wrap(f"duty      {duty.name}, broken on line {at}: {duty.statement}", 2, 10))
    return lines
