"""Shorter ways to a fault than shrinking finds, which has to keep the symptom just as it is."""

from collections.abc import Iterable, Iterator
from functools import cache
from itertools import combinations
from typing import Any

from handlecheck.engine.shrink import shrink
from handlecheck.engine.simpler import Calls, drop_one, with_call
from handlecheck.model.failure import Failure, Reproducer, Symptom
from handlespec import Address, InputError
from handlespec.core.caller import END
from handlespec.core.calls import Call, Param
from handlespec.core.family import Family
from handlespec.core.outcomes import ends_trace

_LONGEST = 14
#: Each costs a process.
_MOST_DEATHS = 4


def shorten(reproducer: Reproducer, failure: Failure, family: Family) -> list[Failure]:
    """`failure`, which is shrunk already, made shorter still.

    A shorter trace with another symptom may be the same fault or another one. So as to hide
    neither, it is then given as well, and first.
    """
    other: Failure | None = None
    deaths = 0
    candidates = _candidates(failure.calls, family) if len(failure.calls) <= _LONGEST else ()
    distinct = {tuple([call.text for call in calls]): calls for calls in candidates}
    for _, found in reproducer.attempts(distinct.values()):
        is_same = _gist(found.symptom) == _gist(failure.symptom)
        if len(found.calls) < len(failure.calls) and (is_same or not other):
            shrunk = shrink(reproducer, found)
            # Shrinking may add a call, where it gives a caller's buffer for null.
            is_shorter = len(shrunk.calls) < len(failure.calls)
            if is_shorter and is_same:
                return shorten(reproducer, shrunk, family)
            other = shrunk if is_shorter else other
        if (deaths := deaths + ends_trace(found.symptom.actual)) > _MOST_DEATHS:
            break
    return [*shorten(reproducer, other, family)[:1], failure] if other else [failure]


def _gist(symptom: Symptom) -> list[str]:
    """What a fatal call was to give, or that a buffer was dropped or small, is beside the point."""
    if ends_trace(symptom.actual):
        return [symptom.op, symptom.actual]
    sides = [side.partition(",")[0] if "buffer" in side else side for side in symptom]
    return sides if sides[1] != sides[2] else list(symptom)


def _candidates(calls: Calls, family: Family) -> Iterator[Calls]:
    yield from family.rewrites(calls)
    for fewer in drop_one(calls):
        yield fewer
        yield [*fewer[:-1], END]
    for first, second in combinations(range(len(calls)), 2):
        if made := calls[first].made:
            uses = [at for at, call in enumerate(calls) if made in call.names]
            close = uses[1:2] == [second]
        else:
            close = second == first + 1 < len(calls) - 1
        for fused in _fused(calls, first, second, family) if close else ():
            yield from _with_a_last_look(fused, made, family)
    variants = {call: list(call.variants(_other_values)) for call in calls if not call.made}
    for fewer in drop_one(calls):
        for at, call in enumerate(fewer):
            for simpler in variants.get(call, ()):
                yield with_call(fewer, at, simpler)


def _other_values(param: Param, value: Any) -> Iterable[Any]:
    if isinstance(value, Address):
        return param.type.classes(value)
    return () if isinstance(value, bytes) else param.type.simpler(value)


def _with_a_last_look(calls: Calls, gone: str, family: Family) -> Iterator[Calls]:
    """If the last call was a look at an object that has gone, a look at another takes its place."""
    if not (gone in calls[-1].names and calls[-1].op.access):
        yield calls
        return
    for name in dict.fromkeys(call.made for call in calls if call.made):
        for look in _alphabet(family):
            if look.op.reads and look.names[0][0] == name[0]:
                yield [*calls[:-1], look.renamed({look.names[0]: name})]


def _fused(calls: Calls, first: int, second: int, family: Family) -> Iterator[Calls]:
    """Two calls replaced by one, such as `manage` and `acquire` by `allocate`."""
    one, other = calls[first], calls[second]
    before, after = calls[:first] + calls[first + 1 : second], calls[second + 1 :]
    involved = [name for name in one.names + other.names if name != one.made]
    for template in _alphabet(family):
        name = template.names[0]
        if template.made and one.made:
            new = f"{name[0]}{900 + len(calls)}"
            kept = {p.name: c.args[p.name] for c in (one, other) for p in c.op.params if p.keyed}
            args = {key: value for key, value in kept.items() if key in template.args and value}
            calls_made = [template.renamed({name: new}).with_args(**args)]
            rest = [call.renamed({one.made: new}) for call in after]
            if all(_is_well_formed(call, family) for call in calls_made + rest):
                yield before + calls_made + rest
        elif not (template.made or template.op.returns):
            objects = involved or [call.made for call in before if call.made]
            for subject in dict.fromkeys(each for each in objects if each[0] == name[0]):
                yield [*before, template.renamed({name: subject}), *after]


def _is_well_formed(call: Call, family: Family) -> bool:
    try:
        return family.call(call.text) == call
    except InputError:
        return False


@cache
def _alphabet(family: Family) -> list[Call]:
    """A few calls of each operation that name one object."""
    by_op: dict[str, dict[Call, None]] = {}
    for call in (family.call(text) for scope in family.scopes(1) for text in scope.calls):
        if len(call.names) == 1 and call.names[0].endswith("0") and "null" not in call.text:
            by_op.setdefault(call.op.name, {})[call] = None
    # Only of a call that makes an object are the flags worth trying in turn.
    chosen = (list(calls)[:: 1 + len(calls) // 9] for calls in by_op.values())
    return [call for calls in chosen for call in (calls if calls[0].made else calls[:1])]
