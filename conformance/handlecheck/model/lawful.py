"""The laws applied to one trace of calls and outcomes, live or recorded."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import cache
from typing import NamedTuple

from handlecheck.model.failure import LAW, Failure, symptom_of
from handlecheck.model.familiarity import Familiarity
from handlecheck.model.ledger import Ledger, Reading
from handlecheck.model.placements import Placements
from handlecheck.model.places import read_place
from handlespec import Address
from handlespec.core import outcomes
from handlespec.core.calls import Call
from handlespec.core.traces import Line
from handlespec.core.values import Space, read_address
from handlespec.core.world import Memo
from handlespec.laws import terms
from handlespec.laws.contract import Contract
from handlespec.laws.monitor import (
    LOST,
    Breach,
    Choice,
    Mapping,
    Monitor,
    Placement,
    Spot,
    Topic,
    Transfer,
)
from handlespec.laws.records import CURRENT, Records, Writable
from handlespec.laws.terms import Duty

OVERLAP = Breach(terms.DISJOINT, "that overlaps another live tensor", "memory of its own")


def seen_as(call: Call, outcome: str) -> str | Spot:
    if call.op.returns is not outcomes.read_place:
        return outcome
    if place := read_place(outcome):
        # All own memory lies on one line, so blocks, arenas and untracked memory are judged alike.
        flaws = place.freed, place.short, place.misaligned
        return Spot(Address("m", place.position), *flaws, place.block_size)
    where, *marks = outcome.split()
    if where[0] == "u" and where[1:2].isdigit() and (address := read_address(where)):
        return Spot(address, *(mark in marks for mark in outcomes.MARKS))
    return outcome


class Ruling(NamedTuple):
    """On one call and its outcome. The first four are as its monitor has them."""

    duty: Duty | None
    strict: bool
    harmless: bool
    lost: bool
    #: Hazards included.
    breaches: tuple[Breach, ...]
    reading: Reading | None = None

    @property
    def breach(self) -> Breach | None:
        return next((breach for breach in self.breaches if not breach.law.hazard), None)


class _Reports(NamedTuple):
    """What a monitor leaves to the referee."""

    forgotten: Sequence[str]
    still_mapped: str
    placement: Placement | None
    mapping: Mapping | None
    transfer: Transfer | None
    choices: Sequence[Choice]


#: With the names of the laws that were applied.
_Observed = tuple[Ruling, Collection[str], _Reports | None]


class _Observer:
    """Runs one family's monitors, and remembers what they made of lines that keep coming."""

    def __init__(self, monitor: type[Monitor]) -> None:
        self._monitor = monitor
        self._memo = Memo(self._observe)
        self._familiarity = Familiarity()

    def __call__(self, world: Records, call: Call, outcome: str) -> _Observed:
        if not self._familiarity.meet(world, call, outcome):
            return self._observe(world, (call, outcome))
        observed, writes = self._memo(world, (call, outcome))
        world.update(writes)
        return observed

    def _observe(self, world: Writable, line: tuple[Call, str]) -> _Observed:
        monitor = self._monitor(world, line[0])
        monitor.observe(seen_as(*line))
        reports = _Reports(
            monitor.forgotten,
            monitor.still_mapped,
            monitor.placement,
            monitor.mapping,
            monitor.transfer,
            monitor.choices,
        )
        breaches = tuple(monitor.breaches)
        ruling = Ruling(monitor.duty, monitor.strict, monitor.harmless, monitor.lost, breaches)
        return ruling, {law.name for law in monitor.applied}, reports if any(reports) else None


@cache
def _observer_of(contract: Contract) -> _Observer:
    return _Observer(contract.monitor)


class Referee:
    """Holds what no single monitor can: the bytes, the addresses shown, and the profile."""

    def __init__(
        self,
        contract: Contract,
        profile: dict[Topic, str],
        learns: bool = False,
        applied: Counter[str] | None = None,
        ops: Collection[str] = (),
    ) -> None:
        """If it `learns`, the first choice in each matter is added to the `profile`."""
        self._observe, self._profile, self._learns = _observer_of(contract), profile, learns
        self.world = Records(contract.start(ops, profile))
        self._ledger, self._placements = Ledger(), Placements(self._is_current)
        #: How often each law was put to the test.
        self.applied = Counter[str]() if applied is None else applied
        #: False once the caller has strayed, after which a choice says nothing.
        self.choices_count = terms.PROFILE in contract.laws

    def judge(self, call: Call, outcome: str) -> Ruling:
        if call.shown_block and call.shown_block.space is Space.SHOWN:
            call = self._resolved(call, call.shown_block)
        ruling, laws, reports = self._observe(self.world, call, outcome)
        if ruling.duty and not ruling.duty.forgiven:
            self.choices_count = False
        applied = self.applied
        for name in laws:
            applied[name] += 1
        return self._conclude(ruling, reports, outcome) if reports else ruling

    def give_up(self) -> None:
        """Something has happened of which the laws say nothing."""
        self.world[LOST] = (LOST,)

    def _is_current(self, name: str) -> bool:
        tensor = self.world.get(name)
        return bool(tensor and tensor.shown == CURRENT)

    def _resolved(self, call: Call, address: Address) -> Call:
        """The call, with an address such as `m0+4` named by the tensor that showed it."""
        place = read_place(str(address))
        if not place or call.op.name not in ("poke", "peek"):
            return call
        start, size = place.position, call.args.get("size") or len(call.args.get("data", b""))
        holders = (
            each
            for each in self._placements.covering(start, start + size)
            if self.world[each.name].covers(start - each.mapped.offset, size)
        )
        found = next(holders, None)
        if found and found.lifetime and any(other.owner != found.owner for other in holders):
            self._ledger.note_unknown_writer(found.lifetime.pool)
        if not (found := found or self._placements.last_at(start)):
            return call
        return call.with_address(Address(found.name, start - found.mapped.offset))

    def _conclude(self, ruling: Ruling, reports: _Reports, outcome: str) -> Ruling:
        forgotten, still_mapped, placement, mapping, transfer, choices = reports
        breaches, reading = ruling.breaches, None
        for storage in forgotten:
            self._ledger.forget(storage)
        if still_mapped:
            self._ledger.note_held_too_long(still_mapped)
        if placement:
            self.applied[terms.DISJOINT.name] += 1
            if self._placements.add(placement):
                breaches += (OVERLAP,)
        if mapping:
            self._ledger.note_mapping(mapping)
        if transfer and transfer.data is not None:
            self._ledger.write(transfer, transfer.data)
        elif transfer:
            reading = self._ledger.read(transfer, outcome)
            if reading.law:
                self.applied[reading.law.name] += 1
            if reading.breach:
                breaches += (reading.breach,)
        if choices and self.choices_count:
            breaches += tuple(self.judge_choices(choices, breaches))
        if reading or breaches is not ruling.breaches:
            return Ruling(*ruling[:4], breaches, reading)
        return ruling

    def judge_choices(
        self, choices: Iterable[Choice], breaches: Sequence[Breach]
    ) -> Iterator[Breach]:
        """Nothing is learnt from a call that has other `breaches`."""
        for topic, choice, law in choices:
            if usual := self._profile.get(topic):
                self.applied[law.name] += 1
                if choice != usual:
                    reason = f"it did otherwise in a like case ({topic[0]})"
                    yield Breach(law, reason, f"the usual choice ({usual})")
            elif self._learns and all(breach.law.hazard for breach in breaches):
                self._profile[topic] = choice


def failure_of(
    calls: Sequence[Call], lines: Sequence[Line], breach: Breach, blame: str = ""
) -> Failure:
    """The last of `lines` is the breach."""
    law, last = breach.law, lines[-1]
    expected = [*(line.outcome or "" for line in lines[:-1]), LAW + law.name]
    why = f"{breach.reason} ({law.name}{blame})"
    symptom = symptom_of(last.call.op, expected[-1], last.outcome or "", why)
    rule = f"{law.name}: {law.statement.replace(';', ', and')}"
    return Failure(list(calls), list(lines), expected, symptom, rule, due=breach.due)
