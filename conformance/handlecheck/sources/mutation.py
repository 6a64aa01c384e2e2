"""Makes a kept trace again with a few changes, and mends the calls that those would spoil."""

from collections.abc import Callable, Sequence

from handlecheck.sources.substitution import values_of
from handlecheck.sources.swarm import Swarm
from handlespec.core.calls import CHANGE, Call, Param
from handlespec.core.values import DTYPE, ELEMENT_BYTES


class Mutant:
    def __init__(self, swarm: Swarm, parent: Sequence[Call], most_cost: float) -> None:
        self._swarm, self._writer, self._parent = swarm, swarm.writer, parent
        self._palette, self._most_cost = swarm.writer.palette, most_cost
        #: The parent's names for objects, and this trace's.
        self._names: dict[str, str] = {}
        #: The objects whose size is no longer what the parent's calls were made for.
        self._resized: set[str] = set()

    def write(self, substitution: tuple[int, Call] | None) -> None:
        """With that call in place of the one at that index, or else with random changes."""
        palette, parent = self._palette, self._parent
        edits: dict[int, Callable[[Call], None]]
        if substitution:
            edits = {substitution[0]: lambda _: self._put(substitution[1])}
        else:
            edits = self._edits()
        # What was new about the parent mostly concerns one object, and the others only cost time.
        changed = parent[next(iter(edits))]
        alone = changed.mentions and palette.chance(0.85 if substitution else 0.6)
        wanted = _slice(parent, changed) | edits.keys() if alone else range(len(parent))
        for at in sorted(wanted):
            if self._writer.over:
                return
            edits.get(at, self._keep)(parent[at])
        self._swarm.go_on(palette.one((0, 0, 0, 2) if substitution else (0, 0, 2, 5)))

    def _edits(self) -> dict[int, Callable[[Call], None]]:
        palette, parent = self._palette, self._parent
        edits: dict[int, Callable[[Call], None]] = {}
        # An object's description has the most values, and so the most turns.
        valued = [at for at, call in enumerate(parent) if values_of(call)]
        valued += [at for at in valued if parent[at].made] * 3
        for _ in range(palette.one((0, 1, 1, 1, 1, 2)) if valued else 0):
            edits[palette.one(valued)] = self._change_a_value
        if not edits or palette.chance(0.25):
            edits[palette.below(len(parent))] = self._reorder
        return edits

    def _put(self, call: Call) -> None:
        writer = self._writer
        if call.args.get("shape") is not None:
            self._resized.add(call.made or call.subject)
        elif call.address and _lends_a_buffer(call):
            subject = self._names.get(call.subject, call.subject)
            call = call.with_args(**{
                key: writer.lend(subject, value.offset)
                for key, value in call.args.items() if value is call.address
            })  # fmt: skip
            writer.make(call.renamed({call.subject: subject}))
            return
        writer.make(writer.redrawn(call, self._names))

    def _keep(self, call: Call) -> None:
        writer = self._writer
        if self._resized.isdisjoint(call.mentions):
            writer.make(writer.redrawn(call, self._names))
        elif call.address and _lends_a_buffer(call):
            self._put(call)
        elif call.op.effect is CHANGE or call.op.on != "caller":
            writer.make(writer.redrawn(call, self._names, _depends_on_size))
        else:
            writer.check(self._names.get(call.mentions[0]), writing=True)

    def _reorder(self, call: Call) -> None:
        """Leaves the call out, or follows it with other moves, or with the last few again."""
        way = self._palette.below(5)
        if way or call.made:
            self._keep(call)
        if way in (1, 2):
            self._swarm.go_on(self._palette.one((1, 1, 2, 4)))
        elif way > 2:
            body = self._writer.calls[-self._palette.one((1, 1, 2, 2, 3, 4, 6)) :]
            count = self._palette.number(self._palette.one((4, 20, 70)), 1100) + 1
            self._swarm.repeat(body, count, None, self._most_cost)

    def _change_a_value(self, call: Call) -> None:
        writer, changed = self._writer, self._palette.one(values_of(call))
        if changed.type is DTYPE or changed.type.kind == "shape":
            self._put(self._described_otherwise(call) or call)
        elif changed.type.kind == "bytes" and self._palette.chance(0.7):
            altered = self._palette.altered(call.args[changed.name])
            self._keep(call.with_args(**{changed.name: altered}))
        else:
            writer.make(writer.redrawn(call, self._names, lambda param: param is changed))

    def _described_otherwise(self, call: Call) -> Call | None:
        """With another extent, rank or data type and the rest as it was, or another tensor."""
        palette, dtype, shape = self._palette, call.args.get("dtype"), call.args.get("shape")
        if not dtype or not shape:
            return None
        other, way, axis = palette.tensor(), palette.below(9), palette.below(len(shape))
        extents = list(shape)
        if way < 4:
            extents[axis] = palette.number(palette.one((8, 70, 1100)), 1 << 20)
        elif way < 6:
            # The same shape, or the same bytes if the new type divides them.
            if way == 5:
                extents[axis] = max(
                    shape[axis] * ELEMENT_BYTES[dtype] // ELEMENT_BYTES[other.dtype], 1
                )
            dtype = other.dtype
        elif way == 6:
            extents = list(palette.reshaped(shape))
        else:
            other = palette.of_bytes(palette.number(5000, 1 << 22), dtype) if way == 7 else other
            dtype, extents = other.dtype, list(other.shape)
        changed = call.with_args(dtype=dtype, shape=tuple(extents))
        return changed if changed.described_bytes <= max(call.described_bytes, 1 << 22) else None


def _slice(calls: Sequence[Call], chosen: Call) -> set[int]:
    """The indices of the calls on no other object than the chosen one's, and buffers."""
    names = set(chosen.mentions)
    for call in reversed(calls):
        if names.intersection(call.mentions[:1]):
            names.update(call.mentions)
    return {at for at, call in enumerate(calls) if names.issuperset(call.mentions)}


def _lends_a_buffer(call: Call) -> bool:
    return not call.shown_block and call.op.on != "caller"


def _depends_on_size(param: Param) -> bool:
    return param.type.kind == "bytes" or param.name in ("size", "at")
