"""Makes a kept trace again with a few changes, and mends the calls that those would spoil."""

from collections.abc import Callable, Sequence

from handlecheck.sources.sketch import cost_of
from handlecheck.sources.substitution import is_sound, related_to, values_of
from handlecheck.sources.swarm import Swarm
from handlespec.core.calls import CHANGE, WRITE, Call, Param
from handlespec.core.values import DTYPE, ELEMENT_BYTES, Address

#: With other values, a parent's calls may cost far more than they did.
_MOST_WORK = 30_000
#: In calls: the ends of a trace, and one that is too long to be made whole for each value.
_ENDS, _LONG = 8, 100
#: So many rounds of a climb may each have new values.
_FEW_ROUNDS = 300


class Mutant:
    def __init__(self, swarm: Swarm, parent: Sequence[Call], most_cost: float) -> None:
        self._swarm, self._writer, self._parent = swarm, swarm.writer, parent
        self._palette, self._most_cost = swarm.writer.palette, most_cost
        #: The parent's names for objects, and this trace's.
        self._names: dict[str, str] = {}
        #: The objects whose size is no longer what the parent's calls were made for.
        self._resized: set[str] = set()

    def substitute(self, at: int, call: Call) -> None:
        """With this call in place of the one at that index."""
        old, alone = self._parent[at], self._palette.chance(len(self._parent) / 24 - 0.3)
        # An id stands for the same thing in other calls, which are on other objects too.
        for param in call.op.params:
            key = param.name
            if param.type.kind == "integer" and call.args[key] != old.args[key]:
                self._parent, alone = _with_value(self._parent, key, old, call), False
        put = self._put
        if call.address and call.address != old.address and _lends_a_buffer(call):
            # It stays in the same buffer, since its distance from another address may matter.
            put, self._parent = self._keep, _with_room(self._parent, call.address)
            if self._palette.chance(0.7) and "uint8" in self._writer.repertoire.dtypes:
                self._parent = [_suiting(each, call) for each in self._parent]
        self._write({at: lambda _: put(call)}, alone or len(self._parent) > _LONG)
        if call.op.effect is WRITE and call.mentions:
            self._writer.check(self._names.get(call.mentions[0]), writing=False)
        self._go_further(self._palette.one((0, 0, 0, 2)))

    def vary(self) -> None:
        """With random changes, or with other calls after it."""
        palette = self._palette
        edits = self._edits() if palette.chance(0.7) else {}
        self._write(edits, alone=palette.chance(0.3))
        self._go_further(palette.one((0, 0, 1, 2, 4) if edits else (1, 2, 3, 5)))

    def resize(self) -> None:
        """With other shapes for all its tensors. Those that were alike stay so."""
        shapes: dict[tuple[int, ...], tuple[int, ...]] = {}
        for call in self._parent:
            if not (call.made and call.described_bytes):
                self._keep(call)
                continue
            shape = shapes.setdefault(call.args["shape"], self._palette.tensor().shape)
            resized = call.with_args(shape=shape)
            self._put(resized if is_sound(resized) else call)

    def climb(self, body: Sequence[Call], rounds: int) -> None:
        """Followed by more rounds of its last calls, which are `body`."""
        self._write({}, alone=False)
        body = [call.renamed(self._names) for call in body]
        more = rounds + 2 + self._palette.below(3)
        redraws = self._swarm.redraws() if more < _FEW_ROUNDS else None
        self._swarm.repeat(body, more, redraws, more * cost_of(body))
        self._go_further(self._palette.one((0, 1, 3)))

    def _write(self, edits: dict[int, Callable[[Call], None]], alone: bool) -> None:
        """What was new about the parent mostly concerns one object, which may go `alone`."""
        parent, writer = self._parent, self._writer
        changed = parent[next(iter(edits), -1)]
        is_alone = alone and changed.mentions
        wanted = related_to(changed, parent) | edits.keys() if is_alone else range(len(parent))
        for at in sorted(wanted):
            if writer.over or writer.work > _MOST_WORK:
                return
            edits.get(at, self._keep)(parent[at])

    def _go_further(self, moves: int) -> None:
        """Mostly with the object of the last call."""
        writer = self._writer
        writer.progress.focus, writer.probing = 0.8, 1
        writer.recall()
        if writer.calls and writer.calls[-1].mentions:
            writer.progress.dwell_on(writer.calls[-1].mentions[0])
        self._swarm.go_on(moves)

    def _edits(self) -> dict[int, Callable[[Call], None]]:
        palette, parent = self._palette, self._parent
        edits: dict[int, Callable[[Call], None]] = {}
        # An object's description has the most values, and so the most turns.
        valued = [at for at, call in enumerate(parent) if values_of(call)]
        valued += [at for at in valued if parent[at].made] * 3
        for _ in range(palette.one((0, 0, 1, 1, 1, 2)) if valued else 0):
            edits[self._one_of(valued)] = self._change_a_value
        if not edits or palette.chance(0.25):
            edits[self._one_of(range(len(parent)))] = self._reorder
        return edits

    def _one_of(self, places: Sequence[int]) -> int:
        """The middle of a long trace is mostly a loop, in which one round is like the next."""
        if len(places) > 3 * _ENDS and self._palette.chance(0.8):
            return places[self._palette.below(2 * _ENDS) - _ENDS]
        return self._palette.one(places)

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
        is_cheap = changed.described_bytes <= max(call.described_bytes, 1 << 22)
        return changed if is_cheap and is_sound(changed) else None


def _with_value(calls: Sequence[Call], key: str, old: Call, new: Call) -> list[Call]:
    """Each call that has `old`'s argument of that name gets `new`'s."""
    changed = {key: new.args[key]}
    return [c.with_args(**changed) if c.args.get(key) == old.args[key] else c for c in calls]


def _with_room(calls: Sequence[Call], address: Address) -> list[Call]:
    return [
        call.with_args(size=call.args["size"] + address.offset)
        if call.made == address.base
        else call
        for call in calls
    ]


def _suiting(maker: Call, loan: Call) -> Call:
    """As bytes, if it makes the tensor that would refuse the loan's address as misaligned."""
    dtype, shape = maker.args.get("dtype"), maker.args.get("shape")
    if maker.made != loan.subject or not (dtype and shape and loan.address):
        return maker
    if not loan.address.offset % (element := ELEMENT_BYTES[dtype]):
        return maker
    return maker.with_args(dtype="uint8", shape=(*shape[:-1], shape[-1] * element))


def _lends_a_buffer(call: Call) -> bool:
    return not call.shown_block and call.op.on != "caller"


def _depends_on_size(param: Param) -> bool:
    return param.type.kind == "bytes" or param.name in ("size", "at")
