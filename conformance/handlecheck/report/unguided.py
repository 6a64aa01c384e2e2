"""What a trace says about memory by itself, where no specification explains it."""

import re
from collections.abc import Sequence

from handlespec.core.calls import Call
from handlespec.core.outcomes import MARKS, Pointer, read_place
from handlespec.core.values import read_address, tensor_bytes


def tensor_sizes(calls: Sequence[Call]) -> list[int]:
    """For each call, the bytes of its object as last described; 1 where that is not known."""
    described: dict[str, int] = {}
    sizes = []
    for call in calls:
        if call.args.get("dtype"):
            described[call.subject] = tensor_bytes(call.args["dtype"], call.args["shape"])
        elif len(call.names) > 1 and call.args.get("from"):
            described[call.subject] = described.get(call.names[1], 1)
        sizes.append(described.get(call.subject, 1))
    return sizes


def pointer_in(call: Call, outcome: str, size: int) -> Pointer | None:
    """The address that a written outcome gives, if it gives one."""
    place, *marks = outcome.split() or [""]
    if call.op.returns is not read_place or not re.fullmatch(r"[um]\d{1,9}[+-]\d{1,10}", place):
        return None
    freed, short, misaligned = (mark in marks for mark in MARKS)
    address = read_address(place)
    return address and Pointer(
        address, min(size, 1) if short else size, 0, freed, short, misaligned
    )
