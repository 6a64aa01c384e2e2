"""Shorter ways to a fault than shrinking finds, which has to keep the symptom just as it is."""

from collections.abc import Iterator
from functools import cache

from handlecheck.compare.failure import Failure, Oracle
from handlecheck.search.shrink import Calls, drop_one, shrink
from handlespec.core.calls import Call
from handlespec.core.family import Family

_LONGEST = 14


def shorten(oracle: Oracle, failure: Failure, family: Family) -> Failure:
    """`failure` is shrunk already."""
    for calls in _candidates(failure.calls, family) if len(failure.calls) <= _LONGEST else ():
        found = next(oracle.failures(calls), None)
        if found and len(found.calls) < len(failure.calls) and _is_akin(found, failure):
            return shorten(oracle, shrink(oracle, found), family)
    return failure


def _is_akin(found: Failure, failure: Failure) -> bool:
    """Near enough to be the same fault: one of the two outcomes is of the same kind."""
    if found.symptom.op != failure.symptom.op and not found.calls[-1].op.access:
        return False
    sides = zip(found.symptom[1:3], failure.symptom[1:3], strict=True)
    return any(one.partition(",")[0] == other.partition(",")[0] for one, other in sides)


def _candidates(calls: Calls, family: Family) -> Iterator[Calls]:
    yield from drop_one(calls)
    made = [call.made for call in calls if call.made]
    # An object that is barely used goes, and some one call does what it was there for.
    for spare in made:
        uses = [at for at, call in enumerate(calls) if spare in call.names]
        if len(uses) > 3:
            continue
        before = [call for call in calls[: uses[-1]] if spare not in call.names]
        involved = [name for name in calls[uses[-1]].names if name != spare] or made
        for other in _calls_on([name for name in involved if name != spare], spare, family):
            yield [*before, other, *calls[uses[-1] + 1 :]]


def _calls_on(names: list[str], unused: str, family: Family) -> Iterator[Call]:
    for call in _alphabet(family):
        if call.made:
            yield call.renamed({call.made: f"{call.made[0]}{900 + int(unused[1:])}"})
        for name in names if call.names and not call.made else ():
            if name[0] == call.names[0][0]:
                yield call.renamed({call.names[0]: name})


@cache
def _alphabet(family: Family) -> list[Call]:
    """A few calls of each operation, on one object at most."""
    by_op: dict[str, dict[Call, None]] = {}
    for call in (family.call(text) for slice in family.slices(1) for text in slice.calls):
        if len(call.names) == 1 and call.names[0].endswith("0"):
            by_op.setdefault(call.op.name, {})[call] = None
    return [call for calls in by_op.values() for call in list(calls)[:: 1 + len(calls) // 8]]
