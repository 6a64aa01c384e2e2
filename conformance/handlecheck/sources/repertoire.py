"""What a random trace can do with one specification and one target, worked out once."""

from functools import cache, cached_property, lru_cache
from typing import Any, NamedTuple

from handlecheck.engine.oracle import Oracle
from handlespec import Address
from handlespec.core import limits
from handlespec.core.calls import CHANGE, QUERY, READ, REQUIRED, WRITE, Call, Effect, Op
from handlespec.core.generators import CallGenerator, ops_of
from handlespec.core.values import DTYPE, Type

#: One step of a random trace: a call of an operation, or the calls of a family's generator.
Move = Op | CallGenerator

_CALLS_KEPT = 1 << 13


class Ways(NamedTuple):
    """The operations on one kind of object that move its bytes, or only ask about it."""

    reads: list[Op]
    writes: list[Op]
    queries: list[Op]


class Repertoire:
    def __init__(self, oracle: Oracle) -> None:
        spec, offers = oracle.guides[0], [target.offer for target in oracle.targets]
        self.family = spec.family
        #: The additions to the protocol that every target takes, and the largest tensor.
        self.accepts = frozenset.intersection(*(offer.accepts for offer in offers))
        self.largest = min(offer.largest or limits.TENSOR_BYTES for offer in offers)
        dtypes = set(spec.dtypes).intersection(*(offer.dtypes for offer in offers))
        self.dtypes = [dtype for dtype in DTYPE.choices if dtype in dtypes] or [*spec.dtypes]
        offered = {op for op in spec.ops if any(op in offer.ops for offer in offers)}
        self._ops = [op for op in self.family.own_ops if op.name in offered]
        made = (param for op in self._ops for param in op.params if param.makes)
        #: Those of the objects that the target makes, and of the ones that show an address.
        self.letters = "".join(dict.fromkeys(c for param in made for c in param.type.letters))
        self.probes_of = spec.probes_of
        self.queries_of = lru_cache(_CALLS_KEPT)(self._queries_of)
        self.of_letter = cache(self._of_letter)
        self.tensor_letters = "".join(c for c in self.letters if self.map_of(f"{c}0"))
        self._call = lru_cache(_CALLS_KEPT)(_call)

        generators = {generator.__name__: generator for generator in self.family.generators}
        replaced = {op for generator in generators.values() for op in ops_of(generator)}
        of_caller = [self.family.ops[name] for name in ("poke", "peek", "drop")]
        ops = [op for op in (*self._ops, *of_caller) if op.name not in replaced]
        usable = (g for n, g in generators.items() if n in offered or n not in self.family.ops)
        self.moves: list[Move] = [*usable, *ops]
        #: Those that take an object further in its life.
        self.changes = [move for move in self.moves if _goes_on(move)] or [*self.moves]
        # A generator of its own is several calls, and a call of the caller's changes no object.
        self.changes += [move for move in self.changes if _name_of(move) in offered] * 2
        #: Those that neither make nor end an object.
        self.lasting = {m for m in self.moves if _name_of(m) not in ("destroy", "drop")} - {
            *self.family.generators[:1]
        }
        #: Those that make an object and do nothing more.
        self.makers = [
            m for m in self.moves if _makes_from_nothing(self.family.ops.get(_name_of(m)))
        ]
        #: Those that give a trace something to work on.
        self.openings: list[Move] = [*self.family.generators[:1]] or self.makers or self.moves

    @cached_property
    def repeatable(self) -> list[Move]:
        """The moves that can go on and on with the same objects."""
        moving = [op for op in self._ops if op.effect in (READ, WRITE) and op in self.moves]
        return [move for move in self.changes if move in self.lasting] + moving * 3 or self.moves

    @cached_property
    def sweeping(self) -> list[Move]:
        """The moves that change one object. Those that end it are there twice."""
        names = {op.name for op in self._ops if op.effect is CHANGE and not (op.on or _makes(op))}
        moves = [move for move in self.moves if _name_of(move) in names] or self.changes
        return moves + [move for move in moves if move not in self.lasting]

    @cached_property
    def single(self) -> list[Move]:
        """The operations that change, write or read, and make nothing. With values, twice."""
        names = {op.name for op in self._ops if op.effect is not QUERY and not _makes(op)}
        return [move for move in self.moves if _name_of(move) in names] + self.valued or self.moves

    @cached_property
    def valued(self) -> list[Move]:
        """The operations that give an object a value, of which there are many."""
        return [op for op in self.moves if isinstance(op, Op) and _has_values(op)]

    @cached_property
    def on_trial(self) -> list[Move]:
        """The moves to try with many values. A generator has its own, and an opening the most."""
        moves = self.valued * 4 + [m for m in dict.fromkeys(self.changes) if not isinstance(m, Op)]
        return moves + self.openings * (1 + len(moves) // 2)

    @cached_property
    def general(self) -> list[Call]:
        """The calls that change something and need no argument."""
        plain = (op for op in self._ops if all(p.default is not REQUIRED for p in op.params))
        return [op.read([]) for op in plain if op.effect is CHANGE and not op.optional]

    def call(self, op: Op, args: dict[str, Any]) -> Call:
        """Mostly the same object for the same call, which is quicker to make and to look up."""
        if len(args.get("data", "")) > 256:
            return Call(op, args)
        return self._call(op, *[args[param.name] for param in op.params])

    def poke(self, address: Address, data: bytes) -> Call:
        return self.call(self.family.ops["poke"], {"address": address, "data": data})

    def peek(self, address: Address, size: int) -> Call:
        return self._call(self.family.ops["peek"], address, size)

    def map_of(self, name: str) -> Call | None:
        """The probe that shows where an object's bytes are."""
        for probe in self.probes_of(name):
            if probe.op.access:
                return probe
        return None

    def takes(self, type: Type, value: Any) -> bool:
        word = type.needs(value)
        return word is None or word in self.accepts

    def _of_letter(self, letter: str) -> Ways:
        def with_effect(effect: Effect) -> list[Op]:
            on_objects = (op for op in self._ops if op.params and op.effect is effect)
            return [op for op in on_objects if letter in op.params[0].type.letters]

        return Ways(with_effect(READ), with_effect(WRITE), with_effect(QUERY))

    def _queries_of(self, name: str) -> list[Call]:
        """Those that need no other argument, and are not probes."""
        ops = self.of_letter(name[0]).queries
        plain = (op for op in ops if all(p.default is not REQUIRED for p in op.params[1:]))
        calls = (self.family.call(f"{op.name} {name}") for op in plain)
        return [call for call in calls if call not in self.probes_of(name)]


def _call(op: Op, *values: Any) -> Call:
    return Call(op, {param.name: value for param, value in zip(op.params, values, strict=True)})


def _has_values(op: Op) -> bool:
    kinds = {param.type.kind for param in op.params} - {"name", "choice", "flag"}
    return bool(kinds) and op.on != "caller" and not _makes(op)


def _makes(op: Op) -> bool:
    return any(param.makes for param in op.params)


def _goes_on(move: Move) -> bool:
    if not isinstance(move, Op):
        return move.__name__ not in ("destroy", "new")
    asks_little = move.effect is QUERY and len(move.params) < 2
    moves_bytes = move.effect in (READ, WRITE)
    ends = move.name in ("destroy", "drop")
    return not (asks_little or moves_bytes or ends or _makes_from_nothing(move))


def _makes_from_nothing(op: Op | None) -> bool:
    names = [
        p for p in (op.params if op else ()) if p.type.kind == "name" and p.default is REQUIRED
    ]
    return len(names) == 1 and names[0].makes


def _name_of(move: Move) -> str:
    return move.name if isinstance(move, Op) else move.__name__
