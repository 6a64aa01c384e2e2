"""The witness that an ordinary caller would write, where the shortest one breaks a duty."""

from collections.abc import Iterator, Sequence

from handlecheck.engine.shrink import alike
from handlecheck.model.failure import MISUSE_MARK, Failure, Reproducer
from handlecheck.model.lawful import Referee
from handlespec.catalog import package_of
from handlespec.core.calls import REQUIRED, Call, Effect
from handlespec.core.family import Family
from handlespec.core.outcomes import OK
from handlespec.laws import laws_of

_LONGEST = 20

_Line = tuple[Call, str]


def made_dutiful(reproducer: Reproducer, failure: Failure, family: Family) -> Failure:
    """With one more call, if that keeps every duty and fails alike. Otherwise as it is."""
    lines = [
        (call, (outcome or OK).removesuffix(MISUSE_MARK)) for call, outcome, _ in failure.lines
    ]
    if len(lines) > _LONGEST or not package_of(family) or _is_dutiful(lines, family):
        return failure
    longer = (each for each in _with_one_more(lines, family) if _is_dutiful(each, family))
    candidates = ([call for call, _ in each] for each in longer)
    for calls, found in alike(reproducer, candidates, failure.symptom):
        if found.calls == calls:
            return found
    return failure


def _is_dutiful(lines: Sequence[_Line], family: Family) -> bool:
    contract = laws_of(family)
    referee = Referee(contract, {})
    for call, outcome in lines:
        if call.op.name in contract.ignored or call.op.name not in contract.guide.family.ops:
            return True
        duty = referee.judge(call, outcome).duty
        if duty and not duty.forgiven:
            return False
    return True


def _with_one_more(lines: list[_Line], family: Family) -> Iterator[list[_Line]]:
    """Of the calls that change something and take nothing but an object, such as `allocate`."""
    calls = []
    for op in family.own_ops:
        params = [param for param in op.params if param.default is REQUIRED]
        if op.effect is not Effect.CHANGE or len(params) > 1 or any(p.makes for p in params):
            continue
        if not params:
            calls.append(op.read([]))
        elif params[0].type.kind == "name":
            names = (call.made for call, _ in lines if call.made)
            calls += (op.read([name]) for name in names if name[0] in params[0].type.letters)
    for at in range(1, len(lines)):
        for call in calls:
            yield [*lines[:at], (call, OK), *lines[at:]]
