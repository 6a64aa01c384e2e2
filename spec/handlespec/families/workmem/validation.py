"""ValidateBindingIds, as a pure function."""

from collections.abc import Sequence
from typing import NamedTuple

from handlespec.families.workmem.wiring import INPUT, OUTPUT, Network, declared_ids

UNKNOWN, DUPLICATE = "unknown", "duplicate"


class Complaint(NamedTuple):
    fault: str
    side: str
    id: int

    def __str__(self) -> str:
        return f"{self.fault},{self.side},{self.id}"


def first_complaint(network: Network, vector: Sequence[int]) -> Complaint | None:
    """The vector has an entry for each input line, and the outputs have the rest."""
    inputs, outputs = declared_ids(network)
    parts = (INPUT, inputs, vector[: len(inputs)]), (OUTPUT, outputs, vector[len(inputs) :])
    for side, declared, entries in parts:
        unused = set(declared)
        for id in entries:
            if id not in unused:
                return Complaint(DUPLICATE if id in declared else UNKNOWN, side, id)
            unused.remove(id)
    return None
