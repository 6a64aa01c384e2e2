"""A recorded trace against a specification."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from handlecheck.model.failure import Failure, symptom_of
from handlecheck.model.matcher import Matcher
from handlecheck.model.places import Namer, read_place
from handlecheck.model.prediction import predicted
from handlespec import Address, InputError, Spec
from handlespec.core.caller import CALLER, COMMON_OPS, END, FAILING
from handlespec.core.calls import Call
from handlespec.core.outcomes import CLEAN, LEAK, OUT_OF_MEMORY, Pointer
from handlespec.core.step import Step
from handlespec.core.table import ABSENT, DEFINED, MISUSE, UNDEFINED
from handlespec.core.traces import Line
from handlespec.core.values import Space
from handlespec.core.world import World

_FAIL_ROW = "caller.fail"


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
    #: The own memory that each object showed last, which is what `h0+4` refers to.
    shown: dict[str, Address] = {}
    for at, (call, seen, number) in enumerate(lines):
        if seen == OUT_OF_MEMORY and _may_run_out(world, call):
            yield Step(call, seen, DEFINED, (_FAIL_ROW,)), True
            yield from (_end_after_running_out(spec, world, end) for end in lines[at + 1 :])
            return
        if call.shown_block:
            call = _in_spec_naming(call, call.shown_block, shown, judge, number)
        step = spec.step(world, call)
        if seen is not None and seen == step.literal:
            yield step, True
        elif step.status == UNDEFINED:
            yield step, False
            return
        else:
            due = step.outcome
            if type(due) is Pointer and call.names and due.address.space is Space.BLOCK:
                shown[call.names[0]] = due.address
            yield step, judge.agrees(step, seen) and (seen is not None or step.status != ABSENT)


def validate(spec: Spec, lines: Sequence[Line], observes_heap: bool = True) -> Disagreement | None:
    """An address among the outcomes may be as a driver replied it."""
    judge, steps = Matcher(observes_heap), []
    for step, agrees in steps_of(spec, lines, judge):
        steps.append(step)
        if not agrees:
            failure = failure_of(spec, steps, _named(lines[: len(steps)]), judge.why)
            return Disagreement(failure, step.status in (MISUSE, UNDEFINED))
    return None


def _named(lines: Sequence[Line]) -> list[Line]:
    namer = Namer()
    return [
        Line(call, namer.outcome(call, seen) if seen and seen[0] == "@" else seen, number)
        for call, seen, number in lines
    ]


def _may_run_out(world: World, call: Call) -> bool:
    """After `fail`, which call meets the refusal is up to the implementation."""
    caller = world.get(CALLER.prefix)
    return caller is not None and caller.state == FAILING and call.op not in COMMON_OPS


def _end_after_running_out(spec: Spec, world: World, end: Line) -> tuple[Step, bool]:
    """Nothing may be left, but for what the specification had leaked before."""
    leaked = end.outcome == LEAK and spec.step(world, END).outcome == LEAK
    due = LEAK if leaked else CLEAN
    return Step(END, due, DEFINED, (_FAIL_ROW,)), end.outcome in (due, None)


def _in_spec_naming(
    call: Call, written: Address, shown: dict[str, Address], judge: Matcher, number: int
) -> Call:
    if written.space is Space.REFERENCE:
        # If nothing was shown, the specification finds the call undefined.
        key, offset = shown.get(written.base) or (written.base, 0)
        return call.with_address(Address(key, offset + written.offset))
    place = read_place(str(written))
    if not (address := place and judge.abstract(place.position, place.block)):
        raise InputError(f"{number}: no earlier outcome shows the block of {written}")
    return call.with_address(address)
