"""A specification's steps, written out as a trace would show them."""

from collections.abc import Sequence

from handlecheck.model.contents import Contents
from handlecheck.model.places import Namer
from handlespec import Address
from handlespec.core.outcomes import OK, Pointer, Read
from handlespec.core.step import Step, Took, Wrote
from handlespec.core.values import Space, read_address


def predicted(steps: Sequence[Step], agreed: Sequence[str | None] = ()) -> list[str]:
    """The outcome of each step. Blocks keep the names that they have in the `agreed` outcomes."""
    contents, namer = Contents(), Namer()
    incarnation: dict[str, int] = {}
    names: dict[tuple[str, int], Address] = {}
    outcomes = []
    for at, step in enumerate(steps):
        for event in step.events:
            if isinstance(event, Wrote):
                contents.write(event.address, event.data)
            elif isinstance(event, Took):
                contents.forget(event.block)
                incarnation[event.block] = at
        due = step.outcome
        if isinstance(due, Pointer) and due.address.space is Space.BLOCK:
            key, offset = due.address
            block = key, incarnation.get(key, 0)
            if block not in names:
                written = agreed[at] if at < len(agreed) else None
                shown = read_address(written.split()[0]) if written else None
                fresh = namer.name(shown.base if shown else block, 0)
                names[block] = Address((shown or fresh).base, (shown or fresh).offset - offset)
            name, start = names[block]
            outcomes.append(f"{Address(name, start + offset)}{due.marks}")
        else:
            outcomes.append((contents.read(due) or OK) if isinstance(due, Read) else str(due))
    return outcomes
