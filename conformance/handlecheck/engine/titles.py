"""A finding in one sentence: where it happens, what the call does, and what was due."""

import re
from typing import NamedTuple

from handlecheck.model.failure import MISUSE_MARK, Failure
from handlespec.core.calls import Call


class _Deed(NamedTuple):
    """What a call does, in both forms that a sentence needs."""

    does: str
    do: str


_DEEDS = {
    "ok": _Deed("succeeds", "succeed"),
    "": _Deed("succeeds", "succeed"),
    "error": _Deed("reports an error", "report an error"),
    "clean": _Deed("frees everything", "free everything"),
    "leak": _Deed("leaks memory", "leak memory"),
    "hang": _Deed("hangs", "hang"),
    "undefined": _Deed("is undefined", "be undefined"),
    "unsupported": _Deed("is not supported", "be unsupported"),
    "skipped": _Deed("cannot be made", "be impossible"),
    "out-of-memory": _Deed("runs out of memory", "run out of memory"),
    "wild": _Deed("returns a wild pointer", "return a wild pointer"),
    "crash abort": _Deed("aborts", "abort"),
    "crash segv": _Deed("segfaults", "segfault"),
    "crash exit": _Deed("exits the process", "exit the process"),
    "crash sanitizer": _Deed("trips a sanitizer", "trip a sanitizer"),
    "fault double-free": _Deed("frees a block twice", "free a block twice"),
    "fault foreign-free": _Deed("frees what is not its own", "free what is not its own"),
    "fault overrun": _Deed("writes out of bounds", "write out of bounds"),
    "fault use-after-free": _Deed("writes to freed memory", "write to freed memory"),
}
_MARKS = {"freed": "freed", "short": "too small", "misaligned": "misaligned"}
_MOST_STEPS = 5
_ADDRESS = re.compile(r"\w+[+-]\d+")


def _deed(kind: str) -> _Deed:
    """`kind` is as `kind_of` gives it, or a value."""
    if kind.endswith(MISUSE_MARK):
        return _Deed(*(form + MISUSE_MARK for form in _deed(kind.removesuffix(MISUSE_MARK))))
    if kind in _DEEDS:
        return _DEEDS[kind]
    word, _, rest = kind.partition(" ")
    if word == "throws":
        return _Deed(kind, f"throw {rest}")
    if word in ("crash", "fault"):
        return _Deed(f"crashes ({rest})", f"crash ({rest})")
    what, _, marks = kind.partition(", ")
    if marks:
        what += " that is " + _listed([_MARKS.get(mark, mark) for mark in marks.split()])
    return _Deed(f"returns {what}", f"return {what}")


def _listed(words: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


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


def _setting(failure: Failure, alternatives: list[list[Call]]) -> str:
    parts = []
    if conditions := _conditions(alternatives):
        parts.append(f"with {_listed(conditions)}")
    way = list(dict.fromkeys(call.op.name for call in failure.calls[:-1] if not call.made))
    if len(way) > _MOST_STEPS:
        parts.append(f"after {len(failure.calls) - 1:,} calls")
    elif way:
        parts.append(f"after {_listed(way)}")
    return ", ".join(parts)


def _first_other_byte(due: str, seen: str) -> tuple[int, str, str] | None:
    if re.fullmatch(r"[0-9a-f?]+", due + seen):
        for at in range(0, min(len(due), len(seen)), 2):
            one, other = due[at : at + 2], seen[at : at + 2]
            if one != other and "?" not in one + other:
                return at // 2, one, other
    return None


def _deeds(failure: Failure) -> tuple[_Deed, _Deed]:
    """What was due, and what happened. Two outcomes of one kind are told apart by their values."""
    _, expected, actual, _ = failure.symptom
    due, seen = failure.due or failure.expected[-1], failure.lines[-1].outcome or ""
    if actual == "bytes" and (other := _first_other_byte(due, seen)):
        return _deed(other[1]), _deed(f"{other[2]} in byte {other[0]}")
    if expected == actual == "bytes":
        return _deed("what was written"), _deed("other bytes")
    by_value = expected == actual or (failure.due and _ADDRESS.fullmatch(due))
    return (
        _deed(due if by_value or failure.due or expected == "a value" else expected),
        _deed(seen if by_value or actual == "a value" else actual),
    )


def title_of(failure: Failure, alternatives: list[list[Call]], other_side: str) -> str:
    """`other_side` is "before" in a diff, and otherwise "expected"."""
    op, expected, actual, why = failure.symptom
    if op == "end":
        op = "destroying everything"
    elif "null" in failure.calls[-1].text.split():
        op += " of null"
    due, seen = _deeds(failure)
    if " " in failure.due and not failure.due.startswith("throws "):
        title = f"{op} {seen.does} where {failure.due} is due: {why}"
    elif failure.due:
        title = f"{op} {seen.does}, but should {due.do}: {why}"
    elif why:
        title = f"{op} {_deed(actual).does if expected == actual else seen.does}, but {why}"
    elif other_side == "before":
        title = f"{op} now {seen.does}; it used to {due.do}"
    else:
        title = f"{op} {seen.does}, but should {due.do}"
    if setting := _setting(failure, alternatives):
        return f"{setting[0].upper()}{setting[1:]}, {title}"
    return title
