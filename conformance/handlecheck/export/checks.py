"""What an exported test asserts of each call, whatever its language."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from handlecheck.export.addresses import OwnMemory, Storage
from handlecheck.report.unguided import pointer_in, tensor_sizes
from handlespec import Address, InputError
from handlespec.core.calls import Call
from handlespec.core.outcomes import LEAK, MARKS, OK, Pointer, ends_trace
from handlespec.core.step import Freed, Step
from handlespec.core.table import MISUSE
from handlespec.core.traces import Line
from handlespec.core.values import Space


class Check(NamedTuple):
    call: Call
    number: int
    #: None if the trace leaves it open, and the call has only to survive.
    due: str | None
    #: What the trace recorded, if that was wrong.
    wrong: str
    misuse: bool
    own_memory: OwnMemory | None
    #: The call's `shown_block`, as a distance from one of the test's variables.
    argument: Address | None
    #: False if the wrong outcome would meet all that is asserted here.
    catches: bool

    @property
    def note(self) -> str:
        """For a comment. It holds nothing that could end one."""
        notes = []
        if self.wrong:
            notes.append(f"the trace recorded: {self.wrong[:60]}")
        if self.misuse:
            notes.append("misuse: a build without assertions may differ")
        return re.sub(r"[^\w +,:;?-]", "_", "; ".join(notes), flags=re.ASCII)

    @property
    def forbidden(self) -> str:
        """Where a law leaves several outcomes open: the one that broke it, if the call returned."""
        return self.wrong if self.due is None and not ends_trace(self.wrong) else ""

    @property
    def shows_only_on_the_heap(self) -> bool:
        """The recorded fault is one that no value returned to a caller gives away."""
        if self.wrong in (LEAK, "wild") or self.wrong.startswith("fault "):
            return True
        if not self.wrong or self.due == LEAK:
            return bool(self.wrong)
        unseen = set(MARKS) - {"misaligned"}
        if self.due is None:
            return not unseen.isdisjoint(self.wrong.split())
        differences = set(self.wrong.split()) ^ set(self.due.split())
        return self.own_memory is not None and differences <= unseen


def checks_of(
    lines: Sequence[Line], steps: Sequence[Step], recorded: Sequence[str]
) -> Iterator[Check]:
    """`steps` may be empty. `recorded` has each wrong outcome, and "" for the others."""
    storage, sizes = Storage(), _least_sizes([line.call for line in lines])
    sources = _sources_of_references(lines, steps)
    referred_to = set(sources.values())
    #: The storage that each of the trace's blocks has shown.
    in_block: dict[str, set[int]] = defaultdict(set)
    for at, (call, due, number) in enumerate(lines):
        step = steps[at] if steps else None
        argument = None
        if shown := call.shown_block:
            if at in sources:
                argument = Address(_variable(sources[at]), shown.offset)
            elif shown.space is Space.SHOWN:
                first = Address(str(Address(shown.base)), shown.offset)
                argument = storage.variable_for((step and step.call.shown_block) or first)
            if argument is None:
                raise InputError(f"{number}: no earlier outcome shows {shown}")
        for event in step.events if step else ():
            if isinstance(event, Freed):
                storage.retire(event.block)
        if not step and not call.op.returns:
            storage.retire_all()  # With no specification, any such call may free anything.

        own, pointer = None, pointer_in(call, due or "", sizes[at])
        if pointer and pointer.address.space is Space.SHOWN:
            block = pointer.address.base
            if step and isinstance(step.outcome, Pointer):
                pointer = step.outcome
            else:
                # How far apart two tensors lie in one block is the allocator's business.
                pointer = pointer._replace(address=Address(str(pointer.address)))
            own = storage.show(_variable(at), pointer)
            in_block[block].add(own.storage)
        elif at in referred_to:
            due = "own memory"
            own = storage.show(
                _variable(at), Pointer(Address(f"line {at}"), 0, 0, False, False, False)
            )

        catches = not own or _tells_apart(own, recorded[at], storage, in_block)
        misuse = step is not None and step.status == MISUSE
        if due is None and call.made and not recorded[at]:
            due = OK
        yield Check(call, number, due, recorded[at], misuse, own, argument, catches)


def _least_sizes(calls: Sequence[Call]) -> list[int]:
    """For each call, bytes that its object surely has. A user's operation may have reshaped it."""
    reshaped, sizes = set(), []
    for call, size in zip(calls, tensor_sizes(calls), strict=True):
        if call.args.get("shape") is not None and not call.args.get("dtype"):
            reshaped.add(call.subject)
        sizes.append(min(size, 1) if call.subject in reshaped else size)
    return sizes


def _sources_of_references(lines: Sequence[Line], steps: Sequence[Step]) -> dict[int, int]:
    """For each line with an address such as `h0+4`, the line on which `h0` last showed its own."""
    last: dict[str, int] = {}
    sources = {}
    for at, (call, due, _) in enumerate(lines):
        if call.shown_block and call.shown_block.base in last:
            sources[at] = last[call.shown_block.base]
        if not call.names or call.op.result.kind != "address":
            continue
        if steps and due is None:
            predicted = steps[at].outcome
            own = isinstance(predicted, Pointer) and predicted.address.space is Space.BLOCK
        else:
            own = due is None or due.startswith("m")
        if own:
            last[call.names[0]] = at
    return sources


def _tells_apart(
    own: OwnMemory, wrong: str, storage: Storage, in_block: dict[str, set[int]]
) -> bool:
    """Of two addresses in own memory, only the relation to earlier ones can be asserted."""
    place, *marks = wrong.split(" ")
    if own.same_as or not place.startswith("m") or marks != own.pointer.marks.split():
        return True
    sharers = in_block[re.split("[+-]", place)[0]] - {own.storage}
    return own.claims and not sharers.isdisjoint(storage.live)


def _variable(at: int) -> str:
    """For the address that a step gives."""
    return f"p{at + 1}"
