"""What an exported test asserts, whatever its language."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

from handlecheck.export.addresses import OwnMemory, Storage
from handlecheck.export.source import Source
from handlecheck.model.matcher import Matcher
from handlecheck.model.prediction import predicted
from handlecheck.model.recording import steps_of, validate
from handlecheck.report.unguided import pointer_in, tensor_sizes
from handlespec import Address, InputError, Spec
from handlespec.catalog import specs_of
from handlespec.core.caller import END
from handlespec.core.calls import Call
from handlespec.core.outcomes import LEAK, MARKS, OK, Pointer
from handlespec.core.step import Freed, Step
from handlespec.core.table import MISUSE, UNDEFINED
from handlespec.core.traces import Line, Trace
from handlespec.core.world import World

#: The caller does these alone, so their outcomes say nothing about an implementation.
_CALLERS_OWN = ("buffer", "poke", "drop")
_ASK_A_SPEC = "give --against SPEC to assert a specification's outcome"


class Check(NamedTuple):
    call: Call
    number: int
    #: None if the trace leaves it open.
    due: str | None
    #: What the trace recorded, if that was wrong.
    wrong: str
    misuse: bool
    own_memory: OwnMemory | None
    #: The call's `shown_block`, as a distance from one of the test's variables.
    argument: Address | None

    @property
    def note(self) -> str:
        """For a comment. It holds nothing that could end one."""
        notes = [f"the trace recorded: {self.wrong[:60]}"] * bool(self.wrong)
        notes += ["misuse: a build without assertions may differ"] * self.misuse
        return re.sub(r"[^\w +,:;?-]", "_", "; ".join(notes), flags=re.ASCII)

    @property
    def shows_only_on_the_heap(self) -> bool:
        """The recorded fault is one that no value returned to a caller gives away."""
        if not self.wrong or self.due is None:
            return False
        if self.wrong in (LEAK, "wild") or self.wrong.startswith("fault ") or self.due == LEAK:
            return True
        differences = set(self.wrong.split()) ^ set(self.due.split())
        return self.own_memory is not None and differences <= set(MARKS) - {"misaligned"}


class Case(NamedTuple):
    name: str
    checks: list[Check]
    #: Whether what is alive after the last call may be destroyed.
    safe_to_end: bool


def plan(source: Source, against: Spec | None) -> list[Case]:
    """Raises an error that begins with a line number for a trace that would make a poor test."""
    return [_case(source, *pair, against) for pair in source.traces]


def _case(source: Source, written: Trace, corrected: Trace, against: Spec | None) -> Case:
    lines = corrected.lines
    spec = against or _spec_that_agrees(source, lines)
    judged = list(steps_of(spec, lines, Matcher())) if spec else []
    steps = [step for step, _ in judged]
    if against:
        lines = _as_specified(against, judged, lines, source)
    for _, due, number in lines:
        if due is None and number in source.expected:
            cause = f"'{source.expected[number]}' is not one outcome that a test could assert"
            mend = "write '-> outcome  # expected: right outcome'"
            raise InputError(f"{number}: {cause}; {mend}, or {_ASK_A_SPEC}")
    if not any(
        due and due.strip("?") and call.op.name not in _CALLERS_OWN for call, due, _ in lines
    ):
        cause = f"trace {written.name} has no outcome that could fail"
        raise InputError(f"{lines[0].number}: {cause}; write 'call -> outcome', or {_ASK_A_SPEC}")
    if against:
        wrong = [not agrees for _, agrees in judged]
    else:
        wrong = [was.outcome != due.outcome for was, due in zip(written.lines, lines, strict=True)]
    recorded = [(line.outcome or "") * bad for line, bad in zip(written.lines, wrong, strict=False)]
    checks = list(_checks(lines, steps, recorded))
    faulty = [check for check in checks if check.wrong]
    if faulty and not any(_would_catch(check, written.lines) for check in faulty):
        cause = f"nothing that a caller can assert tells {faulty[0].wrong} from {faulty[0].due}"
        raise InputError(f"{faulty[0].number}: {cause}; {_ASK_A_SPEC}")
    return Case(written.name, checks, spec is None or _can_end(spec, steps))


def _spec_that_agrees(source: Source, lines: Sequence[Line]) -> Spec | None:
    """It tells which addresses are one storage, and which only happen to be neighbours."""
    for spec in specs_of(source.family.name):
        with suppress(InputError):
            if validate(spec, lines) is None:
                return spec
    return None


def _as_specified(
    spec: Spec, judged: list[tuple[Step, bool]], written: Sequence[Line], source: Source
) -> list[Line]:
    lines = []
    outcomes = predicted([step for step, _ in judged])
    for (step, _), due, (call, _, number) in zip(judged, outcomes, written, strict=False):
        if step.status >= UNDEFINED:
            status = "undefined" if step.status == UNDEFINED else "not offered"
            raise InputError(f"{number}: '{call}' is {status} in {spec.name}: no outcome is due")
        law = source.expected.get(number, "")
        if law.startswith("law ") and all(agrees for _, agrees in judged):
            raise InputError(f"{number}: {spec.name} breaks {law} too, so the test could not fail")
        lines.append(Line(call, due, number))
        if step.fatal:
            break
    return lines


def _checks(lines: Sequence[Line], steps: Sequence[Step], recorded: list[str]) -> Iterator[Check]:
    storage, sizes = Storage(), tensor_sizes([line.call for line in lines])
    for at, (call, due, number) in enumerate(lines):
        step = steps[at] if steps else None
        argument = None
        if shown := call.shown_block:
            first = Address(str(Address(shown.base)), shown.offset)
            argument = storage.variable_for((step and step.call.shown_block) or first)
            if argument is None:
                raise InputError(f"{number}: no earlier outcome shows {call.shown_block}")
        for event in step.events if step else ():
            if isinstance(event, Freed):
                storage.retire(event.block)
        if not step and not call.op.returns:
            storage.retire()  # With no specification, any such call may free anything.
        own_memory = None
        if due and (pointer := pointer_in(call, due, sizes[at])) and due[0] == "m":
            if step and isinstance(step.outcome, Pointer):
                pointer = step.outcome
            else:
                # How far apart two tensors lie in one block is the allocator's business.
                pointer = pointer._replace(address=Address(str(pointer.address)))
            own_memory = storage.show(_variable(at), pointer)
        misuse = step is not None and step.status == MISUSE
        due = due or (OK if call.made else None)
        yield Check(call, number, due, recorded[at], misuse, own_memory, argument)


def _would_catch(check: Check, written: Sequence[Line]) -> bool:
    """Of two addresses in own memory, only the relation to earlier ones can be asserted."""
    own, (place, *marks) = check.own_memory, check.wrong.split(" ")
    if not own or own.same_as or not place.startswith("m") or marks != own.pointer.marks.split():
        return True
    block = re.split("[+-]", place)[0]
    inside = (at for at, line in enumerate(written) if re.match(f"{block}[+-]", line.outcome or ""))
    return not {span.variable for span in own.clear_of}.isdisjoint(map(_variable, inside))


def _variable(at: int) -> str:
    """For the address that a step gives."""
    return f"p{at + 1}"


def _can_end(spec: Spec, steps: Sequence[Step]) -> bool:
    world: World = {}
    for step in steps:
        spec.step(world, step.call)
    return spec.step(world, END).status < UNDEFINED
