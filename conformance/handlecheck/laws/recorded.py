"""A recorded trace against the laws, and whose fault a breach is."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from handlecheck.compare.places import read_place
from handlecheck.laws.referee import Referee, own_memory
from handlespec.core.family import Family
from handlespec.core.outcomes import OK
from handlespec.core.traces import Line
from handlespec.laws import laws_of
from handlespec.laws.terms import Duty
from handlespec.laws.watch import Breach, Topic


class Fault(NamedTuple):
    line: Line
    #: None if the caller broke a duty that no implementation forgives.
    breach: Breach | None
    #: The first duty that the caller broke, and where. Without one the implementation is at fault.
    lapse: tuple[Duty, Line] | None


class Audit:
    """For the traces of one implementation, whose first choice in each matter is its profile."""

    def __init__(self, family: Family) -> None:
        self.book = laws_of(family)
        self._profile: dict[Topic, str] = {}
        self.applied: Counter[str] = Counter()
        #: Traces of which only the end could be judged, for crashes and leaks.
        self.judged_in_part = 0

    def first_fault(self, lines: Sequence[Line]) -> Fault | None:
        referee = Referee(self.book, self._profile, learns=True)
        try:
            return self._follow(referee, lines)
        finally:
            self.applied += referee.applied

    def _follow(self, referee: Referee, lines: Sequence[Line]) -> Fault | None:
        lapse, in_part = None, False
        for line in lines:
            call, outcome, _ = line
            if call.op.name in self.book.ignored:
                continue
            if place := call.shown_block and read_place(str(call.shown_block)):
                call = call.with_address(own_memory(place.position))
            watch = referee.watch(call)
            if watch.duty and watch.strict:
                return Fault(line, None, lapse or (watch.duty, line))
            if watch.duty and not lapse:
                lapse, referee.choices_count = (watch.duty, line), False
            if outcome is None and call.op.returns:
                continue
            if outcome is None and call.op.name in watch.refusable:
                watch.give_up()
            if breach := referee.judge(watch, outcome or OK):
                return Fault(line, breach, lapse)
            in_part = watch.lost
        self.judged_in_part += in_part
        return None
