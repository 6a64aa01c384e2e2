"""The laws applied to one trace of calls and outcomes, live or recorded."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence

from handlecheck.model.contents import Contents, bytes_agree
from handlecheck.model.failure import Failure, symptom_of
from handlecheck.model.placements import Placements
from handlecheck.model.places import read_place
from handlecheck.model.tenancy import Tenancy
from handlespec import Address
from handlespec.core import outcomes
from handlespec.core.calls import Call
from handlespec.core.step import Wrote
from handlespec.core.traces import Line
from handlespec.core.values import read_address
from handlespec.core.world import World, commit
from handlespec.laws import terms
from handlespec.laws.contract import Contract
from handlespec.laws.monitor import BY_DEVICE, BY_MAPPING, Breach, Monitor, Spot, Topic, Transfer
from handlespec.laws.records import CURRENT, Lifetime
from handlespec.laws.terms import Duty

#: Before a law's name, where a trace has the outcome that was due.
LAW = "law "
OVERLAP = Breach(terms.DISJOINT, "that overlaps another live tensor", "memory of its own")

_OWN = "m"
_WRONG_BYTES = {
    terms.ROUND_TRIP: "the tensor does not hold the bytes last written to it",
    terms.DEVICE_AGREES: "host and device do not see the same bytes",
    terms.IMPORT_ALIASES: "the tensor and its imported buffer do not hold the same bytes",
    terms.OWNERSHIP: "the caller's buffer has changed, though the caller did not write to it",
}


def own_memory(position: int) -> Address:
    """All of it lies on one line, so blocks, arenas and untracked memory are judged alike."""
    return Address(_OWN, position)


def seen_as(call: Call, outcome: str) -> str | Spot:
    if call.op.returns is not outcomes.read_place:
        return outcome
    if place := read_place(outcome):
        flaws = place.freed, place.short, place.misaligned
        return Spot(own_memory(place.position), *flaws, place.block_size)
    where, *marks = outcome.split()
    if where[0] == "u" and where[1:2].isdigit() and (address := read_address(where)):
        return Spot(address, *(mark in marks for mark in outcomes.MARKS))
    return outcome


class Referee:
    """Holds what no single monitor can: the bytes, the addresses shown, and the profile."""

    def __init__(
        self,
        contract: Contract,
        profile: dict[Topic, str],
        learns: bool = False,
        applied: Counter[str] | None = None,
        ops: Collection[str] | None = None,
    ) -> None:
        """If it `learns`, the first choice in each matter is added to the `profile`."""
        self._contract, self._profile, self._learns = contract, profile, learns
        self.world: World = contract.start(ops or (), profile)
        self._contents = Contents()
        self._placements = Placements(self._is_current)
        self._tenancies: defaultdict[str, Tenancy] = defaultdict(Tenancy)
        #: Of each storage: whether the device wrote it last; whether a mapping of it was held
        #: when it should not have been; and whether a mapping has moved its bytes.
        self._on_device: set[str] = set()
        self._held_too_long: set[str] = set()
        self._through_mapping: set[str] = set()
        #: How often each law was put to the test.
        self.applied = Counter[str]() if applied is None else applied
        #: False once the caller has strayed, after which a choice says nothing.
        self.choices_count = terms.PROFILE in contract.laws
        #: The bytes that the last call was due to read, with `??` for each that is not known.
        self.known = ""
        #: The duty that explains why the last call read other bytes than had been written.
        self.misread: Duty | None = None

    def _is_current(self, name: str) -> bool:
        tensor = self.world.get(name)
        return bool(tensor and tensor.shown == CURRENT)

    def monitor(self, call: Call) -> Monitor:
        """Says which duty the call would break. Nothing changes yet."""
        return self._contract.monitor(self.world, self.resolved(call))

    def resolved(self, call: Call) -> Call:
        """The call, with a place in own memory named by the tensor that showed it."""
        address = call.shown_block
        if not (address and address.base == _OWN and call.op.name in ("poke", "peek")):
            return call
        start, size = address.offset, call.args.get("size") or len(call.args.get("data", b""))
        holders = (
            each
            for each in self._placements.covering(start, start + size)
            if self.world[each.name].covers(start - each.mapped.offset, size)
        )
        found = next(holders, None)
        if found and found.lifetime and any(other.owner != found.owner for other in holders):
            self._tenancies[found.lifetime.pool].knows_writers = False
        if not (found := found or self._placements.last_at(start)):
            return call
        return call.with_address(Address(found.name, start - found.mapped.offset))

    def judge(self, monitor: Monitor, outcome: str) -> Breach | None:
        monitor.observe(seen_as(monitor.call, outcome))
        commit(self.world, monitor.world.writes.items())
        breaches = self.conclude(monitor, outcome)
        monitor.breaches += breaches
        self.applied.update({law.name for law in monitor.applied})
        return next((breach for breach in monitor.breaches if not breach.law.hazard), None)

    def conclude(self, monitor: Monitor, outcome: str) -> list[Breach]:
        """The breaches that only the whole trace shows, once the monitor's writes are committed."""
        self.known, self.misread = "", None
        breaches: list[Breach] = []
        for (storage,) in monitor.forgotten:
            self._forget(storage)
        if monitor.still_mapped:
            self._held_too_long.add(monitor.still_mapped)
        if monitor.placement:
            self.applied[terms.DISJOINT.name] += 1
            if self._placements.add(monitor.placement):
                breaches.append(OVERLAP)
        if monitor.mapping:
            self._note_mapping(*monitor.mapping)
        if transfer := monitor.transfer:
            if transfer.way == BY_MAPPING:
                self._through_mapping.add(transfer.spans[0].address.base)
            if transfer.data is None:
                breaches += self._judge_read(transfer, outcome)
            else:
                self._write(transfer, monitor.writes)
        if monitor.choices and self.choices_count:
            sound = all(breach.law.hazard for breach in (*monitor.breaches, *breaches))
            breaches += self.judge_choices(monitor.choices, sound)
        return breaches

    def judge_choices(self, choices: Iterable[tuple[Topic, str]], sound: bool) -> Iterator[Breach]:
        """A choice is learnt only from a call that is otherwise `sound`."""
        for topic, choice in choices:
            if topic in self._profile:
                self.applied[terms.PROFILE.name] += 1
                if choice != self._profile[topic]:
                    reason = f"it chose otherwise in a like case ({topic[0]})"
                    yield Breach(terms.PROFILE, reason, self._profile[topic])
            elif self._learns and sound:
                self._profile[topic] = choice

    def _forget(self, storage: str) -> None:
        tenancy = self._tenancies.pop(storage, None)
        for name in tenancy.written if tenancy else (storage,):
            self._contents.forget(name)
            self._held_too_long.discard(name)
            self._through_mapping.discard(name)

    def _note_mapping(self, storage: str, lifetime: Lifetime | None, begins: bool) -> None:
        if not begins and storage in self._held_too_long:
            self._through_mapping.add(storage)
        if lifetime and begins:
            self._tenancies[lifetime.pool].map(storage)
        elif lifetime:
            self._tenancies[lifetime.pool].unmap(storage, lifetime)

    def _write(self, transfer: Transfer, writes: list[Wrote]) -> None:
        storage = transfer.spans[0].address.base
        if lifetime := transfer.lifetime:
            tenancy = self._tenancies[lifetime.pool]
            if tenancy.overwritten(storage, lifetime):
                self._contents.forget(storage)
            tenancy.write(storage, lifetime)
        if transfer.way == BY_DEVICE:
            self._on_device.add(storage)
        else:
            self._on_device.discard(storage)
        for address, data in writes:
            self._contents.write(address, data)

    def _judge_read(self, transfer: Transfer, outcome: str) -> list[Breach]:
        storage, lifetime = transfer.spans[0].address.base, transfer.lifetime
        due = "".join(map(self._contents.read, transfer.spans))
        self.known = "?" * len(due)
        if not due.strip("?"):
            return []
        agree = bytes_agree(due, outcome)
        if lifetime and (tenancy := self._tenancies[lifetime.pool]).overwritten(storage, lifetime):
            self.misread = terms.WITHIN_LIFETIME if tenancy.knows_writers and not agree else None
            return []
        if storage in self._held_too_long and storage in self._through_mapping:
            self.misread = None if agree else terms.MAP_IN_TURN
            return []
        crossed = (transfer.way == BY_DEVICE) != (storage in self._on_device)
        law = terms.DEVICE_AGREES if crossed else transfer.law
        self.known = due
        self.applied[law.name] += 1
        return [] if agree else [Breach(law, _WRONG_BYTES[law], due)]


def failure_of(
    calls: Sequence[Call], lines: Sequence[Line], breach: Breach, blame: str = ""
) -> Failure:
    """The last of `lines` is the breach."""
    law, last = breach.law, lines[-1]
    expected = [*(line.outcome or "" for line in lines[:-1]), LAW + law.name]
    why = f"{breach.reason} ({law.name}{blame})"
    symptom = symptom_of(last.call.op, expected[-1], last.outcome or "", why)
    rule = f"{law.name}: {law.statement.replace(';', ', and')}"
    return Failure(list(calls), list(lines), expected, symptom, rule)
