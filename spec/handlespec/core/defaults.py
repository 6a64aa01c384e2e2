"""Scopes and boundary cases for operations that come with none, derived from their parameters."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from itertools import product
from typing import Any

from handlespec.core.calls import REQUIRED, Call, Effect, Op, Param
from handlespec.core.scope import Scope
from handlespec.core.values import DTYPE, NAME_PATTERN, Address, tensor_bytes

_BUFFER_BYTES = 32
_BUFFER = f"buffer u0 size={_BUFFER_BYTES}"
#: The types whose values in a scope are not their first boundary values. Those of bytes fill the
#: tensors that `dtype=float32` and these shapes describe.
_IN_SCOPE: Mapping[str, Sequence[Any]] = {
    "shape": ((1,), (4,)),
    "size": (4, 16),
    "bytes": (bytes(range(1, 5)), bytes(range(1, 17))),
    "address": (Address("u0"), Address("u0", 8), Address("u0", 1), None),
}
#: Of any other type. A longer list of choices is left to the boundary cases.
_MOST_VALUES = 4
#: A count in a record would make the states endless.
_DEPTH = 12
#: Past a counter of eight bits.
_REPEATS = 260


def default_scopes(ops: Sequence[Op], objects: int) -> list[Scope]:
    """One object of each type, which goes deep, and then `objects` of each."""
    return [_scope(ops, count) for count in sorted({1, objects})]


def _scope(ops: Sequence[Op], count: int) -> Scope:
    calls = [call.text for op in ops for call in _calls_in_scope(op, count)]
    takes_address = any(param.type.kind == "address" for op in ops for param in op.params)
    if takes_address:
        calls += [f"peek u0+0 size={_BUFFER_BYTES}", "drop u0"]
    return Scope(
        f"every-operation-{count}",
        f"{count} of each type of object, with a few values of each argument",
        calls,
        starts=[[_BUFFER] if takes_address else []],
        depth=_DEPTH,
    )


def _calls_in_scope(op: Op, count: int) -> Iterator[Call]:
    names = [param.name for param in op.params]
    for values in product(*(_values_in_scope(param, count) for param in op.params)):
        args = dict(zip(names, values, strict=True))
        if not op.objection(args):
            call = Call(op, args)
            if not call.needs and call.names.count(call.made) < 2:
                yield call


def _values_in_scope(param: Param, count: int) -> list[Any]:
    type = param.type
    if letters := (type.item or type).letters:
        names = [f"{letter}{number}" for letter in letters for number in range(count)]
        values: Sequence[Any] = [(name,) for name in names] if type.item else names
    elif type is DTYPE:
        values = ["float32"]
    else:
        values = _IN_SCOPE.get(type.kind) or type.boundaries[:_MOST_VALUES]
    return list(dict.fromkeys(values if param.default is REQUIRED else [param.default, *values]))


def default_boundaries(ops: Sequence[Op], new_ops: Sequence[Op]) -> Iterator[list[str]]:
    """Traces that try each of `new_ops` with each boundary value, and many times over.

    No table is at hand, so each trace follows the order in which `ops` are declared, and
    relies on a search to pass over the calls that are not allowed.
    """
    plain = _plain_calls(ops)
    making = [call for call in plain.values() if call.made]
    changing = [call for op, call in plain.items() if op.effect is Effect.CHANGE and not call.made]
    changing.sort(key=lambda call: call.op.name == "destroy")
    moving = [call for op, call in plain.items() if op.effect in (Effect.WRITE, Effect.READ)]
    queries = [call for op, call in plain.items() if op.effect is Effect.QUERY]

    def trace(*calls: Call) -> list[str]:
        texts = [_BUFFER]
        for call in _with_bytes_to_fit(calls):
            texts.append(call.text)
            if call.op.effect is Effect.CHANGE:
                texts += (_asked_of(call.subject, query).text for query in queries)
        return texts

    for call in (plain[op] for op in new_ops if op in plain):
        for variant in (call, *call.variants(lambda param, _: param.type.boundaries)):
            if call.made:
                made = [variant if other.made == call.made else other for other in making]
                yield trace(*made, *(each for change in changing for each in (*moving, change)))
            else:
                yield trace(*making, variant, *moving)
                for change in changing:
                    yield trace(*making, change, variant, *moving)
        if call.made:
            names = (f"{call.made[0]}{len(making) + n}" for n in range(_REPEATS))
            crowd = [call.renamed({call.made: name}) for name in names]
            destroyed = [each for each in changing if each.op.name == "destroy"]
            yield trace(*making, *crowd, *destroyed)
        elif call.op.effect is Effect.CHANGE and call.op.name != "destroy":
            yield trace(*making, *[call] * _REPEATS, *changing)


def _plain_calls(ops: Sequence[Op]) -> dict[Op, Call]:
    """A call of each operation on the first objects. Each that makes one has a name of its own."""
    calls, made = {}, Counter[str]()
    for op in ops:
        choices = _calls_in_scope(op, 2)
        if not (call := next((each for each in choices if _uses_first_objects(each)), None)):
            continue
        for param in op.params:
            if param.makes:
                letter = call.made[0]
                call = call.with_args(**{param.name: f"{letter}{made[letter]}"})
                made[letter] += 1
        calls[op] = call
    return calls


def _uses_first_objects(call: Call) -> bool:
    return all(name == call.made or name[1:] == "0" for name in call.names)


def _asked_of(name: str, query: Call) -> Call:
    """`query` about this object, if it takes such a one."""
    first = query.op.params[0] if query.op.params else None
    if first and NAME_PATTERN.fullmatch(name) and name[0] in first.type.letters:
        return query.with_args(**{first.name: name})
    return query


def _with_bytes_to_fit(calls: Sequence[Call]) -> Iterator[Call]:
    """Each write is of as many bytes as its object was last described to have."""
    dtypes: dict[str, str] = {}
    sizes: dict[str, int] = {}
    for call in calls:
        name, args = call.subject, call.args
        if call.op.effect is Effect.CHANGE:
            dtypes[name] = args.get("dtype") or dtypes.get(name, "uint8")
            if args.get("shape") is not None:
                sizes[name] = tensor_bytes(dtypes[name], args["shape"])
            elif args.get("size"):
                sizes[name] = args["size"]
        elif call.op.effect is Effect.WRITE and sizes.get(name):
            data = bytes(1 + at % 251 for at in range(sizes[name]))
            given = (param.name for param in call.op.params if param.type.kind == "bytes")
            call = call.with_args(**dict.fromkeys(given, data))
        yield call
