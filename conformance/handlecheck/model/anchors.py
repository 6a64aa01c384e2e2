"""From `m0+4` to `h0+4`, which stays true when other calls are dropped and needs no reply."""

from collections import defaultdict
from collections.abc import Sequence

from handlecheck.model.places import Place, read_place
from handlecheck.model.prediction import predicted
from handlespec import Address, Spec
from handlespec.core.calls import Call
from handlespec.core.traces import Line
from handlespec.core.values import Space
from handlespec.core.world import World


def anchored(lines: Sequence[Line], guide: Spec) -> list[Call]:
    """Blocks go by the written outcomes, or else by the guide's. A stale one is left alone."""
    calls = [line.call for line in lines]
    if not any(call.shown_block and call.shown_block.space is Space.SHOWN for call in calls):
        return calls
    outcomes = [line.outcome or "" for line in lines]
    if not any(map(read_place, outcomes)):
        world: World = {}
        outcomes = predicted([guide.step(world, call) for call in calls])
    shown: dict[str, Place] = {}
    #: The same places by their block, so that an address is compared with few of them.
    in_block: dict[int | None, dict[str, Place]] = defaultdict(dict)
    for at, (call, outcome) in enumerate(zip(calls, outcomes, strict=True)):
        if call.shown_block and (wanted := read_place(str(call.shown_block))):
            offsets = [
                (wanted.position - place.position, name)
                for name, place in reversed(in_block[wanted.block].items())
            ]
            if offsets:
                offset, name = min(offsets, key=lambda each: (each[0] < 0, abs(each[0])))
                calls[at] = call.with_address(Address(name, offset))
        if call.names and (place := read_place(outcome)):
            if earlier := shown.get(call.names[0]):
                del in_block[earlier.block][call.names[0]]
            shown[call.names[0]] = in_block[place.block][call.names[0]] = place
    return calls
