"""Puts a constant that the target compared with in each place of a trace where it may belong."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import product
from typing import Any

from handlespec import InputError
from handlespec.core.calls import Call, Param
from handlespec.core.palette import LARGEST_TENSOR, Palette
from handlespec.core.values import NAME_PATTERN, tensor_bytes

#: Chance soon tries every number up to the first anywhere, and up to the second as a size.
TINY, COMMON = 16, 64
_MOST_HINTS, _MOST_SUBSTITUTIONS = 8, 64
_FURTHEST_OFFSET, _LARGEST_NUMBER = 1 << 21, 1 << 24
#: A small constant may be compared with what is left over from a line or a page.
_MODULI = (16, 64, 256, 4096)


def substitutions(
    calls: Sequence[Call], hints: Sequence[int], palette: Palette, at_last: bool = False
) -> list[tuple[int, Call]]:
    """Some calls to put in place of others, each with its index, in no order.

    `at_last` if it is the last call that met the hints.
    """
    rng = palette.rng
    small = [hint for hint in hints if hint <= TINY]
    hints = [*(hint for hint in hints if hint > TINY), *rng.sample(small, min(len(small), 2))]
    hints = hints[:_MOST_HINTS]
    # Of the calls that differ in nothing but the object, the last stands for all.
    is_focused = at_last and calls[-1].mentions
    related = sorted(related_to(calls[-1], calls)) if is_focused else range(len(calls))
    distinct = {NAME_PATTERN.sub("", calls[at].text[:100]): at for at in related}
    places = [(at, param) for at in distinct.values() for param in values_of(calls[at])]
    found = []
    for at, param in rng.sample(places, min(len(places), _MOST_SUBSTITUTIONS)):
        for hint in hints:
            for changed in _arguments(calls[at], param, hint, palette):
                call = calls[at].with_args(**changed)
                if is_sound(call) and call != calls[at]:
                    found.append((at, call))
    most = _MOST_SUBSTITUTIONS // (1 if max(hints, default=0) > TINY else 4)
    return rng.sample(found, min(len(found), most))


def is_sound(call: Call) -> bool:
    """Of a call with changed arguments. Even an empty tensor has strides, which must fit."""
    extents = [max(extent, 1) for extent in call.args.get("shape") or ()]
    size = tensor_bytes(call.args.get("dtype") or "uint8", tuple(extents))
    return size <= LARGEST_TENSOR and not call.op.objection(call.args)


def related_to(chosen: Call, calls: Sequence[Call]) -> set[int]:
    """The indices of the calls on no other object than the chosen one's, and buffers."""
    names = set(chosen.mentions)
    for call in reversed(calls):
        if names.intersection(call.mentions[:1]):
            names.update(call.mentions)
    return {at for at, call in enumerate(calls) if names.issuperset(call.mentions)}


def values_of(call: Call) -> list[Param]:
    """Those that may change. Buffers are made to fit, and shown memory is left alone."""
    if call.op.name in ("buffer", "peek", "fail"):
        return []
    fixed = ("name", "address") if call.shown_block or call.op.on == "caller" else ("name",)
    return [param for param in call.op.params if param.type.kind not in fixed]


def _arguments(call: Call, param: Param, hint: int, palette: Palette) -> Iterator[dict[str, Any]]:
    name, value = param.name, call.args[param.name]
    if value is None or (value == param.default and param.type.kind != "size"):
        return
    match param.type.kind:
        case "shape" if hint <= LARGEST_TENSOR:
            # With one more, the hint is the last coordinate.
            for axis, extent in product(range(len(value)), (hint, hint + 1)):
                yield {name: (*value[:axis], extent, *value[axis + 1 :])}
            for size in _near(call.described_bytes, hint) if "dtype" in call.args else ():
                yield palette.of_bytes(size, call.args["dtype"])._asdict()
        case "address":
            yield from (with_number(call, param, at) for at in _near(value.offset, hint))
        case "bytes" if len(value) <= 1 << 16:
            word = hint.to_bytes((hint.bit_length() + 7) // 8, "little")[: len(value)]
            yield from ({name: word + value[len(word) :]}, {name: value[: -len(word)] + word})
        case "number" | "integer" | "size" if not call.op.access:
            yield with_number(call, param, hint)


def with_number(call: Call, param: Param, number: int) -> dict[str, Any]:
    """The argument that is this number or has it as its offset, if there can be one."""
    if param.type.kind == "address":
        address = call.args[param.name]._replace(offset=number)
        return {param.name: address} if number < _FURTHEST_OFFSET else {}
    with suppress(InputError):
        return {param.name: param.type.read(str(number))} if number <= _LARGEST_NUMBER else {}
    return {}


def _near(old: int, hint: int) -> set[int]:
    """The hint itself, the number after it, and `old` with the hint as its remainder."""
    moduli = [modulus for modulus in _MODULI if hint < modulus <= old][:2]
    return {hint, hint + 1, *(old - old % modulus + hint for modulus in moduli)}
