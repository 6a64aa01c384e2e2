"""A recorded trace against a specification."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from handlecheck.model.failure import Failure, symptom_of
from handlecheck.model.matcher import Matcher
from handlecheck.model.places import read_place
from handlecheck.model.prediction import predicted
from handlespec import InputError, Spec
from handlespec.core.caller import END
from handlespec.core.calls import Call
from handlespec.core.step import Step
from handlespec.core.table import ABSENT, MISUSE, UNDEFINED
from handlespec.core.traces import Line
from handlespec.core.world import World


class Disagreement(NamedTuple):
    failure: Failure
    #: The caller did something undefined, or met another outcome of misuse.
    callers_fault: bool


def rule_of(spec: Spec, step: Step) -> str:
    """The rows behind a step, in words."""
    if step.call is END:
        return "end: destroys what is still alive, after which no block may be held"
    if not step.rows:
        return f"{spec.name} has no such call"
    return "; ".join(f"{row.partition('.')[0]}.{spec.rows[row]}" if row in spec.rows else row
                     for row in step.rows)  # fmt: skip


def failure_of(spec: Spec, steps: Sequence[Step], lines: Sequence[Line], why: str) -> Failure:
    """The last of `steps` is the one that went wrong."""
    lines, last = list(lines[: len(steps)]), steps[-1]
    expected = predicted(steps, [line.outcome for line in lines[:-1]])
    symptom = symptom_of(last.call.op, expected[-1], lines[-1].outcome or "ok", why)
    return Failure([step.call for step in steps], lines, expected, symptom, rule_of(spec, last))


def steps_of(spec: Spec, lines: Sequence[Line], judge: Matcher) -> Iterator[tuple[Step, bool]]:
    """Each line's step and whether its outcome agrees, until a call is undefined."""
    world: World = {}
    for call, seen, number in lines:
        step = spec.step(world, _in_spec_naming(call, judge, number) if call.shown_block else call)
        if seen is not None and seen == step.literal:
            yield step, True
        elif step.status == UNDEFINED:
            yield step, False
            return
        else:
            yield step, judge.agrees(step, seen) and (seen is not None or step.status != ABSENT)


def validate(spec: Spec, lines: Sequence[Line]) -> Disagreement | None:
    judge, steps = Matcher(), []
    for step, agrees in steps_of(spec, lines, judge):
        steps.append(step)
        if not agrees:
            failure = failure_of(spec, steps, lines, judge.why)
            return Disagreement(failure, step.status in (MISUSE, UNDEFINED))
    return None


def _in_spec_naming(call: Call, judge: Matcher, number: int) -> Call:
    place = read_place(str(call.shown_block))
    if not (address := place and judge.abstract(place.position, place.block)):
        raise InputError(f"{number}: no earlier outcome shows the block of {call.shown_block}")
    return call.with_address(address)
