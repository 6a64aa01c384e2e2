"""Recorded traces against the laws, and whose fault a breach is."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Self

from handlecheck.families import families_in
from handlecheck.model.lawful import Referee, own_memory
from handlecheck.model.places import read_place
from handlecheck.report.text import CALLERS_FAULT, plural, wrap
from handlespec.core.family import Family
from handlespec.core.outcomes import OK
from handlespec.core.traces import Line, Trace
from handlespec.laws import laws_of
from handlespec.laws.monitor import Breach, Topic
from handlespec.laws.terms import Duty


class Audit:
    """For the traces of one implementation, whose first choice in each matter is its profile."""

    def __init__(self, family: Family) -> None:
        self.family, self._book = family, laws_of(family)
        self._profile: dict[Topic, str] = {}
        self._applied: Counter[str] = Counter()
        self._judged_in_part = 0

    @classmethod
    def of(cls, path: Path) -> Self:
        return cls(families_in(path)[0])

    def describe_fault(self, trace: Trace) -> list[str]:
        """The first one, if there is any, beginning with the number of its line."""
        referee = Referee(self._book, self._profile, learns=True, applied=self._applied)
        lapse: tuple[Duty, int] | None = None
        in_part = False
        for line in trace.lines:
            call, outcome, number = line
            if call.op.name in self._book.ignored:
                continue
            if place := call.shown_block and read_place(str(call.shown_block)):
                call = call.with_address(own_memory(place.position))
            monitor = referee.monitor(call)
            if monitor.duty and monitor.strict:
                return _describe(line, None, (monitor.duty, number))
            if monitor.duty and not lapse:
                lapse, referee.choices_count = (monitor.duty, number), False
            if outcome is None and call.op.returns:
                continue
            if outcome is None and call.op.name in monitor.refusable:
                monitor.give_up()
            breach = referee.judge(monitor, outcome or OK)
            harm = (breach for breach in monitor.breaches if lapse and breach.law.plain)
            if breach := breach or next(harm, None):
                return _describe(line, breach, lapse)
            in_part = monitor.lost
        self._judged_in_part += in_part
        return []

    def notes(self) -> Iterator[str]:
        laws = (law.name for law in self._book.laws if not law.hazard)
        if unused := [name for name in laws if not self._applied[name]]:
            yield f"not exercised: {', '.join(unused)}"
        if self._judged_in_part:
            yield (
                f"in {plural(self._judged_in_part, 'trace')} the caller relied on more than the "
                "laws promise; from there on only crashes, bad addresses, bad frees and leaks count"
            )


def _describe(line: Line, breach: Breach | None, lapse: tuple[Duty, int] | None) -> list[str]:
    call, outcome, number = line
    blame = CALLERS_FAULT if lapse else "the implementation is at fault"
    lines = [f"{number}: {call} -> {outcome or '...'}: {blame}"]
    if breach:
        lines.append(wrap(f"law       {breach.law.name}: {breach.law.statement}", 2, 10))
        lines.append(wrap(f"because   {breach.reason}", 2, 10))
    if lapse:
        duty, at = lapse
        lines.append(wrap(f"duty      {duty.name}, broken on line {at}: {duty.statement}", 2, 10))
    return lines
