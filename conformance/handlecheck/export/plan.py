"""From the traces of a file to test cases: which outcomes are due, and whether one could fail."""

from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

from handlecheck.export.checks import Check as Check
from handlecheck.export.checks import checks_of
from handlecheck.export.source import Source
from handlecheck.model.failure import LAW
from handlecheck.model.matcher import Matcher
from handlecheck.model.prediction import predicted
from handlecheck.model.recording import steps_of
from handlespec import InputError, Spec
from handlespec.catalog import specs_for
from handlespec.core.caller import END
from handlespec.core.outcomes import CLEAN, LEAK
from handlespec.core.step import Step
from handlespec.core.table import UNDEFINED
from handlespec.core.traces import Line, Trace
from handlespec.laws.terms import PROFILE

#: The caller does these alone, so their outcomes say nothing about an implementation.
_CALLERS_OWN = ("buffer", "poke", "drop", "fail")
_ASK_A_SPEC = "give --against SPEC to assert a specification's outcome"


class Case(NamedTuple):
    name: str
    checks: list[Check]
    #: Whether what is alive after the last call may be destroyed.
    safe_to_end: bool


class _Due(NamedTuple):
    lines: list[Line]
    #: Whether the trace recorded something else on each of them.
    wrong: list[bool]
    #: Those of a specification that agrees with `lines`, if there is one.
    steps: list[Step]
    safe_to_end: bool = True


def plan(source: Source, against: Spec | None) -> list[Case]:
    """Raises an error that begins with a line number for a trace that would make a poor test."""
    cases = []
    for written, corrected in source.traces:
        if against:
            due = _as_specified(against, written, source)
        else:
            due = _as_written(written, corrected, source)
        cases.append(_case(written, due))
    return cases


def _case(written: Trace, due: _Due) -> Case:
    pairs = zip(written.lines, due.wrong, strict=False)
    recorded = [line.outcome if line.outcome and wrong else "" for line, wrong in pairs]
    if not any(recorded) and not any(map(_could_fail, due.lines)):
        cause = f"trace {written.name} has no outcome that could fail"
        mend = f"write 'call -> outcome', or {_ASK_A_SPEC}"
        raise InputError(f"{due.lines[0].number}: {cause}; {mend}")
    checks = list(checks_of(due.lines, due.steps, recorded))
    faulty = [check for check in checks if check.wrong]
    if faulty and not any(check.catches for check in faulty):
        cause = f"nothing that a caller can assert tells {faulty[0].wrong} from {faulty[0].due}"
        raise InputError(f"{faulty[0].number}: {cause}; {_ASK_A_SPEC}")
    return Case(written.name, checks, due.safe_to_end)


def _could_fail(line: Line) -> bool:
    return bool(line.outcome and line.outcome.strip("?")) and line.call.op.name not in _CALLERS_OWN


def _as_written(written: Trace, corrected: Trace, source: Source) -> _Due:
    lines = []
    for was, line in zip(written.lines, corrected.lines, strict=True):
        comment = source.expected.get(line.number, "")
        if comment and line.outcome is None:
            # A law says that an outcome is wrong, and seldom which is right. An outcome that is
            # wrong only beside those of other traces may be right by itself.
            if not (was.outcome and comment.startswith(LAW)) or PROFILE.name in comment:
                cause = f"'{comment}' is not one outcome that a test could assert"
                mend = "write '-> outcome  # expected: right outcome'"
                raise InputError(f"{line.number}: {cause}; {mend}, or {_ASK_A_SPEC}")
            if was.outcome == LEAK:
                line = line._replace(outcome=CLEAN)
        lines.append(line)
    wrong = [was.outcome != due.outcome for was, due in zip(written.lines, lines, strict=True)]
    # A specification tells which addresses are one storage, and which are only neighbours.
    for spec in specs_for(source.family):
        with suppress(InputError):
            judged, safe_to_end = _judged(spec, lines, stop_early=True)
            if all(agrees for _, agrees in judged):
                return _Due(lines, wrong, [step for step, _ in judged], safe_to_end)
    return _Due(lines, wrong, [])


def _as_specified(spec: Spec, written: Trace, source: Source) -> _Due:
    judged, safe_to_end = _judged(spec, written.lines, stop_early=False)
    steps, wrong = [step for step, _ in judged], [not agrees for _, agrees in judged]
    lines = []
    for step, due, (call, _, number) in zip(steps, predicted(steps), written.lines, strict=False):
        if step.status >= UNDEFINED:
            status = "undefined" if step.status == UNDEFINED else "not offered"
            raise InputError(f"{number}: '{call}' is {status} in {spec.name}: no outcome is due")
        law = source.expected.get(number, "")
        if law.startswith(LAW) and not any(wrong):
            raise InputError(f"{number}: {spec.name} breaks {law} too, so the test could not fail")
        lines.append(Line(call, due, number))
    return _Due(lines, wrong, steps, safe_to_end)


def _judged(
    spec: Spec, lines: Sequence[Line], stop_early: bool
) -> tuple[list[tuple[Step, bool]], bool]:
    """Each line's step and whether it agrees, and whether `end` could follow."""
    judged: list[tuple[Step, bool]] = []
    ended = lines if lines[-1].call is END else [*lines, Line(END)]
    for step, agrees in steps_of(spec, ended, Matcher()):
        if len(judged) == len(lines):
            return judged, step.status < UNDEFINED
        judged.append((step, agrees))
        if (stop_early and not agrees) or (step.fatal and not stop_early):
            break
    return judged, True
