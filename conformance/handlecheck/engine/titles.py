"""A finding in one sentence."""

from handlecheck.model.failure import Failure
from handlespec.core.calls import Call
from handlespec.core.outcomes import HANG, UNSUPPORTED, is_failure


def _conditions(alternatives: list[list[Call]]) -> list[str]:
    """Such as `kind=managed`, where that is the only kind with which it happens."""
    conditions = []
    for call, *others in alternatives:
        for param in call.op.params:
            value = call.args[param.name]
            is_choice = param.keyed and value != param.default and param.type.classes(value)
            if is_choice and all(other.args[param.name] == value for other in others):
                conditions.append(f"{param.name}={param.type.write(value)}")
    return list(dict.fromkeys(conditions))


def title_of(failure: Failure, alternatives: list[list[Call]], other_side: str) -> str:
    op, expected, actual, why = failure.symptom
    op += " of null" * ("null" in failure.calls[-1].text.split())
    if expected == actual == "a value":
        expected, actual = failure.expected[-1], failure.lines[-1].outcome or ""
    verb = "" if is_failure(actual) else "is " if actual in ("undefined", UNSUPPORTED) else "gives "
    if actual.startswith(("crash", "fault", HANG)):
        verb = "ends in "
    if why:
        title = f"{op} {verb}{actual}, but {why}"
    elif expected == actual:
        title = f"{op} gives other bytes" if actual == "bytes" else f"{op} gives another address"
    else:
        title = f"{op} {verb}{actual} ({other_side}: {expected})"
    way = dict.fromkeys(call.op.name for call in failure.calls[:-1] if not call.made)
    setting = [*_conditions(alternatives), *[f"after {', '.join(way)}"] * bool(way)]
    return f"{', '.join(setting)}: {title}" if setting else title
