"""A shorter trace that dropping calls cannot reach, because slots count layers."""

from collections.abc import Iterator, Sequence
from typing import Any

from handlespec.core.calls import Call
from handlespec.families.workmem.wiring import Slot


def in_one_layer(calls: Sequence[Call]) -> Iterator[list[Call]]:
    layers = [call for call in calls if call.op.name == "layer"]
    if len(layers) < 2:
        return

    def moved(slot: Slot, side: str) -> Slot:
        earlier = sum(len(layer.args[side]) for layer in layers[: slot.layer])
        return Slot(0, earlier + slot.position)

    def rewritten(call: Call) -> Call:
        changes: dict[str, Any] = {}
        if call is layers[0]:
            changes = {s: sum((layer.args[s] for layer in layers), ()) for s in ("in", "out")}
        if "reads" in call.args:
            changes["reads"] = tuple(moved(slot, "in") for slot in call.args["reads"])
        if call.op.name == "output":
            changes["from"] = moved(call.args["from"], "out")
        if call.op.name == "slots":
            changes["layer"] = 0
        return call.with_args(**changes)

    yield [rewritten(call) for call in calls if call not in layers[1:]]
