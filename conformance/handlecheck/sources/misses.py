"""Finds the argument that a number in the target came from, and makes it the number wanted."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from math import prod
from typing import Any, NamedTuple

from handlecheck.sources.rarity import Way
from handlecheck.sources.substitution import TINY, is_sound, related_to, values_of, with_number
from handlespec.core.calls import Call
from handlespec.core.palette import LARGEST_TENSOR, USUAL_AXES
from handlespec.core.values import ELEMENT_BYTES, tensor_bytes

#: Code counts in words, lines and pages too.
_UNITS = (1, 2, 4, 8, 16, 32, 64, 4096)
_LAST_CALLS, _FURTHEST_GUESS = 4, 1 << 16
#: What a correction costs beyond its way.
_CHECKS = 100


class Miss(NamedTuple):
    """The last call of a way compared `had` where `wanted` would have led somewhere new."""

    way: Way
    wanted: int
    had: int
    #: The comparison has met other numbers too, so it may well depend on an argument.
    varies: bool

    @property
    def cost(self) -> float:
        """Chance would soon try a small number."""
        return (self.way.cost + _CHECKS) / (1 if self.wanted <= TINY else 2)


class _Measure(NamedTuple):
    """A number in a call's arguments."""

    value: int
    #: The arguments with another number there.
    changed: Callable[[int], dict[str, Any]]
    #: Its units, if code often takes its remainder or its distance from another.
    units: Sequence[int] = ()


def corrections(miss: Miss, dtypes: Sequence[str]) -> list[tuple[int, Call]]:
    """Calls to put in place of others, each with its index."""
    calls = miss.way.calls
    related = related_to(calls[-1], calls) if calls[-1].mentions else range(len(calls))
    latest = {calls[at].op: at for at in sorted(related) if values_of(calls[at])}
    matches, guesses = [], []
    for at in sorted(latest.values())[-_LAST_CALLS:]:
        for measure in _measures(calls[at], dtypes):
            units = _UNITS if miss.had > TINY else _UNITS[:1]
            if miss.had and (found := [n for n in units if measure.value // n == miss.had]):
                matches += [(at, args) for args in _moved(measure, miss, found[0])]
            elif miss.varies and abs(_distance(miss.wanted, miss.had)) < _FURTHEST_GUESS:
                guesses += [(at, a) for unit in measure.units for a in _moved(measure, miss, unit)]
                if measure.units and miss.wanted < miss.had < measure.value:
                    # The same remainder in a larger number, since a smaller may take another way.
                    whole = measure.value - miss.had
                    guesses.append((at, measure.changed(2 * whole + miss.wanted)))
            elif miss.varies and measure.units and -LARGEST_TENSOR < _distance(miss.had, 0) < 0:
                # A compiler checks a range with one comparison, after taking its start away.
                guesses += [(at, args) for args in _moved(measure, miss, 1)]
        matches += [(at, args) for args in _patched(calls[at], miss)]
    changes = matches if matches and miss.had > TINY else matches + guesses
    changed = dict.fromkeys((at, calls[at].with_args(**args)) for at, args in changes if args)
    return [(at, call) for at, call in changed if call != calls[at] and is_sound(call)]


def _moved(measure: _Measure, miss: Miss, unit: int) -> Iterator[dict[str, Any]]:
    """A limit's neighbours matter too, and a compiler writes `n / 8 <= 10` as `n <= 87`."""
    aims = [miss.wanted]
    if miss.wanted > TINY and unit == 1:
        rounded = (miss.wanted + 1 - n for n in (4, 8) if miss.wanted % n == n - 1)
        aims += [miss.wanted + 1, miss.wanted - 1, *rounded]
    for aim in aims:
        if (value := measure.value + unit * _distance(aim, miss.had)) >= 0:
            yield measure.changed(value)


def _distance(wanted: int, had: int) -> int:
    """Either may be a negative number, in 32 or 64 bits."""
    return (wanted - had + (1 << 31)) % (1 << 32) - (1 << 31)


def _measures(call: Call, dtypes: Sequence[str]) -> Iterator[_Measure]:
    for param in values_of(call):
        value = call.args[param.name]
        if value is None or value == param.default:
            continue
        if param.type.kind == "shape" and value:
            yield from _measures_of_tensor(call.args.get("dtype"), value, dtypes)
        elif param.type.kind == "address":
            yield _Measure(value.offset, partial(with_number, call, param), (1, 4, 8))
        elif param.type.kind in ("number", "integer", "size") and not call.op.access:
            yield _Measure(value, partial(with_number, call, param), (1,))


def _measures_of_tensor(
    dtype: str | None, shape: tuple[int, ...], dtypes: Sequence[str]
) -> Iterator[_Measure]:
    def with_extent(axis: int, extent: int) -> dict[str, Any]:
        return {"shape": (*shape[:axis], extent, *shape[axis + 1 :])} if extent else {}

    def with_rank(rank: int) -> dict[str, Any]:
        return {"shape": ((2,) * rank + shape)[-rank:]} if 0 < rank <= USUAL_AXES else {}

    def with_count(count: int) -> dict[str, Any]:
        """On the longest axis, and with as many of the others as divide it."""
        longest, others = shape.index(max(shape)), []
        for extent in shape[:longest] + shape[longest + 1 :]:
            others.append(1 if not extent or count % extent else extent)
            count //= others[-1]
        return {"shape": (*others[:longest], count, *others[longest:])} if count else {}

    def with_element(size: int) -> dict[str, Any]:
        return next(({"dtype": each} for each in dtypes if ELEMENT_BYTES[each] == size), {})

    def with_bytes(size: int) -> dict[str, Any]:
        if not size % element:
            return with_count(size // element)
        return with_element(1) and with_element(1) | with_count(size)

    yield from (_Measure(n, partial(with_extent, axis)) for axis, n in enumerate(shape))
    yield _Measure(len(shape), with_rank)
    # A vector's length is compared as the distance between its ends.
    yield _Measure(4 * len(shape), lambda size: with_rank(-(-size // 4)))
    yield _Measure(prod(shape), with_count)
    if dtype:
        element = ELEMENT_BYTES[dtype]
        yield _Measure(element, lambda size: with_element(1 << (size - 1).bit_length()))
        yield _Measure(tensor_bytes(dtype, shape), with_bytes, (1,))


def _patched(call: Call, miss: Miss) -> Iterator[dict[str, Any]]:
    """Contents with the one number in place of the other."""
    width = ((miss.had | miss.wanted).bit_length() + 7) // 8
    had, wanted = (number.to_bytes(width, "little") for number in (miss.had, miss.wanted))
    for key, data in call.args.items():
        if type(data) is bytes and had in data and (width > 1 or miss.varies):
            yield {key: data.replace(had, wanted, 1)}
