"""Writes one random trace: draws calls by the types of their parameters, and looks at each."""

from collections.abc import Callable, Iterable, Mapping
from functools import lru_cache
from typing import Any

from handlecheck.engine.planner import Planner
from handlecheck.sources.repertoire import Move, Repertoire
from handlecheck.sources.sketch import LAZY_BLOCK, Sketch
from handlespec import Address, InputError
from handlespec.core.calls import CHANGE, QUERY, READ, REQUIRED, WRITE, Call, Op, Param
from handlespec.core.generators import Progress
from handlespec.core.outcomes import Pointer
from handlespec.core.palette import LARGEST_TENSOR, Palette
from handlespec.core.step import Step
from handlespec.core.values import DTYPE, ELEMENT_BYTES, Space, Type, renamed

#: A larger tensor is moved whole only now and then, and one over the second size never.
_CHEAP_COPY, _LARGEST_COPY = 1 << 13, 9 << 18
#: The bytes of a new buffer beyond its tensor's. None is a round size with room for others.
_SPARE = (0, 0, 0, 5, 64, -1, None, None, None, None, None, None)
_TRIES, _CALLS_RECALLED = 4, 12


class Writer(Sketch):
    def __init__(
        self, trace: Planner, repertoire: Repertoire, palette: Palette, crowd: int
    ) -> None:
        super().__init__(trace)
        self.repertoire, self.palette = repertoire, palette
        self.progress = Progress(trace.world, palette, crowd)
        #: The steps so far, without the probes.
        self.steps: list[Step] = []
        #: The offsets at which the tensor that was last lent an address starts and ends.
        self._lent = 0, 0
        # Looking can mend what is wrong, as a `map` that refreshes a cache does. So some traces
        # look seldom.
        self.probing = palette.one((1, 1, 1, 0.3, 0.05))
        #: Large tensors are moved whole too.
        self.thorough = False
        self._asked: set[str] = set()
        self.checking = palette.one((0.03, 0.15, 0.5))

    def make(self, call: Call | None) -> Step | None:
        """Adds a call, if it is allowed, and probes."""
        self.work += 1
        if not (call and (step := self.add(call))):
            return None
        self.steps.append(step)
        if call.op.effect is CHANGE:
            self.progress.note(call)
            if self.palette.chance(self.probing):
                self._probe_round(call.made or call.subject)
        elif call.op.effect is WRITE and call.op.on != "caller":
            self.progress.notes[call.subject] = "written"
        return step

    def play(self, move: Move) -> None:
        """Makes an operation's call, or a generator's calls, and then may check an object."""
        before = len(self.calls)
        if isinstance(move, Op):
            self.make(self.draw(move, {}))
        else:
            for text in move(self.progress):
                self.make(self._completed(text))
                if self.over:
                    return
        if len(self.calls) > before and self.palette.chance(self.checking):
            self.check(self.progress.pick(self.repertoire.tensor_letters), writing=True)

    def check(self, name: str | None, writing: bool) -> None:
        """Reads an object's bytes in each way. May write new ones in one way, and read those."""
        if not name or not (place := self._place(name)):
            return
        ways, palette = self.repertoire.of_letter(name[0]), self.palette
        whole = self._span(self.progress.tensor(name).size)
        if name in self.progress.notes or not writing:
            self._read(name, place, whole)
        if writing:
            self.progress.notes[name] = "written"
            op = palette.one((*ways.writes * 6, None))
            if op and whole == self.progress.tensor(name).size:
                self.make(self.draw(op, {op.params[0].name: name}, whole))
            else:
                address, size = self._window(*place)
                self.make(self.repertoire.poke(address, palette.content(size)))
            if not self.checking or palette.chance(0.85):
                self._read(name, place, whole)

    def glance(self) -> None:
        """The fewest calls that show what the last one did to its object."""
        if not (name := self.progress.pick(self.repertoire.tensor_letters)) or self.over:
            return
        last, ways = self.calls[-1].op, self.repertoire.of_letter(name[0])
        if name not in self._asked:
            self._asked.add(name)
            self.ask(name)
        if last.effect is WRITE and ways.reads and self.palette.chance(0.9):
            op = self.palette.one(ways.reads)
            self.make(self.draw(op, {op.params[0].name: name}))
        elif last.effect is not QUERY:
            self.progress.notes.pop(name, None)
            self.check(name, writing=True)

    def ask(self, name: str) -> None:
        """Makes the queries that need nothing but the object."""
        self.look(self.repertoire.queries_of(name))

    def survey(self, most: int = 12) -> None:
        """Probes every object. Asks `most` of them all that can be asked, and reads their bytes."""
        progress, repertoire = self.progress, self.repertoire
        names = [name for letter in repertoire.letters for name in progress.alive(letter)]
        for name in ("", *names):
            self._probe(name)
        for name in self.palette.rng.sample(names, min(most, len(names))):
            self.ask(name)
            if name in progress.notes:
                self.check(name, writing=False)
        for buffer in progress.alive("u")[-2:] if most or self.palette.chance(0.3) else ():
            size = self.trace.world[buffer].size
            self.make(repertoire.peek(*self._window(Address(buffer), size)))

    def draw(self, op: Op, given: Mapping[str, Any], span: int = 0) -> Call | None:
        """A call with the `given` arguments, and the others drawn. It moves `span` bytes."""
        if op.on == "caller" and "address" not in given:
            return self._touch(op)
        for _ in range(_TRIES):
            self.work += 2
            args = dict(given)
            for param in op.params:
                if param.name not in args:
                    args[param.name] = value = self._argument(op, param, args, span)
                    if value is REQUIRED:
                        return None
            if op.effect is READ and not span and op.on != "caller" and self._is_dear(args):
                return None
            if not (op.objects_to and op.objects_to(args)):
                return self.repertoire.call(op, args)
        return None

    def redrawn(
        self, call: Call, names: dict[str, str], redraws: Callable[[Param], bool] | None = None
    ) -> Call | None:
        """`call` on the objects that `names` gives, and with some arguments drawn afresh.

        What it makes gets a new name, which is added to `names`.
        """
        if call.shown_block and call.op.on != "caller":
            return None  # Only a generator knows which of an object's memory may be lent.
        if call.made:
            names[call.made] = self.progress.fresh(call.made[0])
        if not redraws:
            return call.renamed(names)
        kept = {}
        for param in call.op.params:
            value = call.args[param.name]
            if redraws(param):
                continue
            if param.type.holds_names:
                value = names.get(value, value) if type(value) is str else renamed(value, names)
            kept[param.name] = value
        return self.draw(call.op, kept)

    def _completed(self, text: str) -> Call | None:
        family = self.repertoire.family
        if not text.endswith("..."):
            return family.call(text)
        name, *words = text.lower().split()[:-1]
        return self.draw(family.ops[name], _given(family.ops[name], *words))

    def _probe(self, name: str) -> None:
        self.look(self.repertoire.probes_of(name))

    def _probe_round(self, subject: str) -> None:
        """The call's object and another, so that the cost does not grow with their number."""
        if subject in self.trace.world:
            self._probe(subject)
        self._probe("")
        others = self.progress.alive(self.palette.one(self.repertoire.letters or "u"))
        if others and (other := self.palette.one(others)) != subject:
            self._probe(other)

    def _place(self, name: str) -> tuple[Address, int] | None:
        """Has an object show where its bytes are. Gives that address and how many they are."""
        step = self.make(self.repertoire.map_of(name))
        if not step or type(shown := step.outcome) is not Pointer:
            return None
        if shown.freed or not shown.extent:
            return None
        return shown.address if shown.address.space is Space.BUFFER else Address(name), shown.extent

    def _read(self, name: str, place: tuple[Address, int], span: int) -> None:
        reads = self.repertoire.of_letter(name[0]).reads
        if reads and span == self.progress.tensor(name).size:
            op = self.palette.one(reads)
            self.make(self.draw(op, {op.params[0].name: name}, span))
            if self.palette.chance(0.85):
                return
        self.make(self.repertoire.peek(*self._window(*place)))

    def _touch(self, op: Op) -> Call | None:
        """A `poke` or `peek` of a tensor or a buffer."""
        if not (name := self.progress.pick(self.repertoire.tensor_letters * 2 + "u")):
            return None
        whole = (Address(name), self.trace.world[name].size) if name[0] == "u" else None
        if not (place := whole or self._place(name)):
            return None
        self.progress.notes[name] = "written"
        return self.draw(op, {"address": (window := self._window(*place))[0]}, window[1])

    def _span(self, size: int) -> int:
        """All of so many bytes, or a few if that would cost too much."""
        lucky = self.thorough or self.palette.below(size) < _CHEAP_COPY
        return size if lucky and size <= _LARGEST_COPY else 64

    def _is_dear(self, args: Mapping[str, Any]) -> bool:
        size: int = self._tensor(args).size
        return self._span(size) != size

    def _window(self, start: Address, size: int) -> tuple[Address, int]:
        if size <= 2048 and self.palette.chance(0.8):
            return start, size
        length = min(size, self.palette.one((1, 8, 256)))
        offset = self.palette.one((0, size - length, self.palette.below(size - length)))
        return Address(start.base, start.offset + offset), length

    def _argument(self, op: Op, param: Param, args: dict[str, Any], span: int) -> Any:
        """`REQUIRED` if there is none to be had."""
        palette, kind = self.palette, param.type.kind
        if param.makes:
            return self.progress.fresh(palette.one(param.type.letters))
        if param.type is DTYPE or kind == "shape":
            return self._description(op, param, args)
        if param.default is not REQUIRED and (span or not palette.strays(param.name)):
            return param.default
        if kind == "bytes" or (kind == "size" and op.access):
            size = span or self._span(self._tensor(args).size) or 1
            if len(op.params) > 2 and not span and palette.chance(0.5):  # It may take a part.
                size = min(size, ELEMENT_BYTES[self._tensor(args).dtype])
            return palette.content(size) if kind == "bytes" else size
        value = self._value(param.name, param.type, args)
        if value is REQUIRED or not self.repertoire.takes(param.type, value):
            return param.default
        return value

    def _description(self, op: Op, param: Param, args: dict[str, Any]) -> Any:
        """A data type and a shape are drawn together, and left out together."""
        dtype, shape = self.palette.tensor()
        if param.default is None and self.palette.chance(0.2) and param.type is DTYPE:
            dtype = shape = None  # type: ignore[assignment]
        if param.type is not DTYPE:
            return shape
        if any(other.name == "shape" for other in op.params):
            args.setdefault("shape", shape)
        return dtype

    def _value(self, key: str, type: Type, args: Mapping[str, Any]) -> Any:
        palette = self.palette
        match type.kind:
            case "name":
                return self.progress.pick(type.letters) or REQUIRED
            case "choice":
                return palette.one(type.choices) if palette.strays(key) else type.choices[0]
            case "flag":
                return palette.chance(0.5)
            case "address":
                return self._address(args)
            case "number" | "integer":
                number = palette.integer(key)
                return _readable(type, number if type.kind == "integer" else abs(number))
            case "size":
                return _readable(
                    type, palette.again(("size", key), lambda: palette.number(1 << 12, 1 << 16))
                )
            case "list" if type.item:
                return self._list(key, type.item, args)
        return palette.one(type.boundaries)

    def _list(self, key: str, item: Type, args: Mapping[str, Any]) -> Any:
        """Numbers after an object are taken for the coordinates of one of its elements."""
        if item.kind in ("number", "integer") and (shape := self._tensor(args).shape):
            return tuple(
                self.palette.one((n - 1, self.palette.below(n))) if n else 0 for n in shape
            )
        items = tuple(self._value(key, item, args) for _ in range(self.palette.count(3)))
        return REQUIRED if any(each is REQUIRED for each in items) else items

    def _address(self, args: Mapping[str, Any]) -> Any:
        """In a buffer that has room for the call's tensor, but for a few."""
        palette, tensor = self.palette, self._tensor(args)
        if tensor.size > LARGEST_TENSOR or (palette.strays("null") and palette.chance(0.3)):
            return None
        offset = palette.offset(ELEMENT_BYTES[tensor.dtype])
        if palette.strays("adjacent") and palette.chance(0.4):
            start, end = self._lent
            offset = end if palette.chance(0.5) else start + palette.number(300, 1 << 16)
        return self._lend(tensor.size, offset)

    def recall(self) -> None:
        """Has the values of the calls so far come again, or ones like them."""
        for call in self.calls[-_CALLS_RECALLED:]:
            tensor = self.progress.tensor(call.subject)
            if tensor.size and call.op.effect is CHANGE:
                self.palette.recall_tensor(tensor)
            if call.address and call.op.on != "caller" and not call.shown_block:
                self.palette.recall_offset(start := call.address.offset)
                self._lent = start, min(start + tensor.size, LAZY_BLOCK)

    def lend(self, name: str, offset: int) -> Address:
        """An address at this offset, in a buffer that has room for the object."""
        return self._lend(min(self.progress.tensor(name).size, LARGEST_TENSOR), offset)

    def _lend(self, size: int, offset: int) -> Address:
        palette, needed = self.palette, offset + max(size, 1)
        self._lent = (offset, offset + size) if needed < LAZY_BLOCK else (0, 0)
        if not palette.strays("new buffer"):
            for name in filter(None, (self.progress.pick("u"), *self.progress.alive("u")[-1:])):
                buffer = self.trace.world[name]
                if buffer.size >= needed and buffer.space == "host":
                    return Address(name, offset)
        spare = palette.again("spare", lambda: palette.one(_SPARE))
        if spare is None:
            spare = (1 << (2 * needed + 512).bit_length()) - needed if needed < LAZY_BLOCK else 0
        size = max(needed + spare, offset + 1)
        name = self.progress.fresh("u")
        self.take(size)
        self.make(self.repertoire.family.call(f"buffer {name} size={size}"))
        return Address(name, offset)

    def _tensor(self, args: Mapping[str, Any]) -> Any:
        """That of the first object among `args`."""
        return self.progress.tensor(next((v for v in args.values() if type(v) is str), ""))


def _readable(type: Type, number: int) -> Any:
    """A type may have limits of its own."""
    try:
        return type.read(str(number))
    except InputError:
        return type.boundaries[0]


@lru_cache(maxsize=1 << 10)
def _given(op: Op, *words: str) -> dict[str, Any]:
    by_position: Iterable[Param] = (param for param in op.params if not param.keyed)
    given = {}
    for word in words:
        key, keyed, value = word.partition("=")
        param = next(p for p in op.params if p.name == key) if keyed else next(iter(by_position))
        given[param.name] = param.type.read(value if keyed else word)
    return given
