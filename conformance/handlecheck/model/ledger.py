"""The bytes that each tensor and buffer of a trace should hold, under the laws."""

from collections import defaultdict
from typing import NamedTuple

from handlecheck.model.contents import Contents, bytes_agree
from handlecheck.model.tenancy import Tenancy
from handlespec.laws import terms
from handlespec.laws.monitor import BY_DEVICE, BY_MAPPING, Breach, Mapping, Transfer
from handlespec.laws.terms import Duty, Law

_WRONG_BYTES = {
    terms.ROUND_TRIP: "the tensor does not hold the bytes last written to it",
    terms.DEVICE_AGREES: "host and device do not see the same bytes",
    terms.IMPORT_ALIASES: "the tensor and its imported buffer do not hold the same bytes",
    terms.VIEW_ALIASES: "the view does not show the bytes last written to its part of the parent",
    terms.OWNERSHIP: "the caller's buffer has changed, though the caller did not write to it",
}


class Reading(NamedTuple):
    #: The bytes that the laws promise, with `??` for each that they do not.
    promised: str
    #: The law that the read put to the test, and how it failed.
    law: Law | None = None
    breach: Breach | None = None
    #: The duty that explains why it gave other bytes than had been written.
    misread: Duty | None = None


class Ledger:
    """Storage goes by the name of its tensor or buffer."""

    def __init__(self) -> None:
        self._contents = Contents()
        self._tenancies: defaultdict[str, Tenancy] = defaultdict(Tenancy)
        self._written_by_device: set[str] = set()
        # A mapping that is held too long spoils the bytes only if it also carries some.
        self._held_too_long: set[str] = set()
        self._carried_by_mapping: set[str] = set()

    def forget(self, storage: str) -> None:
        """Of a pool, what all its tensors hold."""
        tenancy = self._tenancies.pop(storage, None)
        for name in tenancy.written if tenancy else (storage,):
            self._contents.forget(name)
            self._held_too_long.discard(name)
            self._carried_by_mapping.discard(name)

    def note_held_too_long(self, storage: str) -> None:
        self._held_too_long.add(storage)

    def note_unknown_writer(self, pool: str) -> None:
        self._tenancies[pool].knows_writers = False

    def note_mapping(self, mapping: Mapping) -> None:
        storage, lifetime, begins = mapping
        if not begins and storage in self._held_too_long:
            self._carried_by_mapping.add(storage)
        if lifetime and begins:
            self._tenancies[lifetime.pool].map(storage)
        elif lifetime:
            self._tenancies[lifetime.pool].unmap(storage, lifetime)

    def write(self, transfer: Transfer, data: bytes) -> None:
        storage = self._storage(transfer)
        if lifetime := transfer.lifetime:
            tenancy = self._tenancies[lifetime.pool]
            if tenancy.overwritten(storage, lifetime):
                self._contents.forget(storage)
            tenancy.write(storage, lifetime)
        if transfer.way == BY_DEVICE:
            self._written_by_device.add(storage)
        else:
            self._written_by_device.discard(storage)
        done = 0
        for address, size, _ in transfer.spans:
            self._contents.write(address, data[done : done + size])
            done += size

    def read(self, transfer: Transfer, outcome: str) -> Reading:
        storage, lifetime = self._storage(transfer), transfer.lifetime
        due = "".join(map(self._contents.read, transfer.spans))
        if not due.strip("?"):
            return Reading(due)
        agree, unknown = bytes_agree(due, outcome), "?" * len(due)
        if lifetime and (tenancy := self._tenancies[lifetime.pool]).overwritten(storage, lifetime):
            blamed = tenancy.knows_writers and not agree
            return Reading(unknown, misread=terms.WITHIN_LIFETIME if blamed else None)
        if storage in self._held_too_long and storage in self._carried_by_mapping:
            return Reading(unknown, misread=None if agree else terms.MAP_IN_TURN)
        crossed = (transfer.way == BY_DEVICE) != (storage in self._written_by_device)
        law = terms.DEVICE_AGREES if crossed else transfer.law
        return Reading(due, law, None if agree else Breach(law, _WRONG_BYTES[law], due))

    def _storage(self, transfer: Transfer) -> str:
        storage = transfer.spans[0].address.base
        if transfer.way == BY_MAPPING:
            self._carried_by_mapping.add(storage)
        return storage
