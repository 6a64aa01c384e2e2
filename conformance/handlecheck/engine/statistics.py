"""What a search really did, from which the verdict is drawn."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from typing import Any, Self

from handlecheck.model.places import written_outcome
from handlespec.core.calls import Call
from handlespec.core.outcomes import ERROR, NULL, OUT_OF_MEMORY, UNSUPPORTED, is_failure
from handlespec.core.step import Step

_UNTRACKED = "the size and liveness of memory that was not observed being taken"


@dataclass
class Statistics:
    #: Outcomes compared, and the calls among them that were not probes.
    calls: int = 0
    checked: int = 0
    rows: set[str] = field(default_factory=set)
    #: Rows that a tour could not get to, because deviations stood in the way.
    cut_off: set[str] = field(default_factory=set)
    #: Operations that were answered at all, and those that did their work.
    answered: set[str] = field(default_factory=set)
    worked: set[str] = field(default_factory=set)
    #: Those of which a specification expected more than a refusal.
    due_to_work: set[str] = field(default_factory=set)
    #: How often each law was put to the test.
    applied: Counter[str] = field(default_factory=Counter)
    coverage: list[str] = field(default_factory=list)
    notes: set[str] = field(default_factory=set)
    remarks: list[str] = field(default_factory=list)
    #: As in `Run`: what a pass says nothing about, and what rules a pass out.
    unchecked: set[str] = field(default_factory=set)
    gaps: set[str] = field(default_factory=set)

    def count(self, replies: Mapping[Step, str]) -> None:
        """A reply to each of the steps that were judged."""
        for step, reply in replies.items():
            self.rows.update(step.rows)
            if reply[:1] == "@" and "/" not in reply:
                self.unchecked.add(_UNTRACKED)
            call = step.call
            if call.op.name in self.worked or reply in ("skipped", UNSUPPORTED, OUT_OF_MEMORY):
                continue
            self.answered.add(call.op.name)
            if _did_work(call, str(step.outcome)):
                self.due_to_work.add(call.op.name)
            if _did_work(call, written_outcome(call, reply)):
                self.worked.add(call.op.name)

    def absorb(self, other: Statistics) -> None:
        for name, theirs in vars(other).items():
            mine = getattr(self, name)
            setattr(self, name, mine | theirs if isinstance(mine, set) else mine + theirs)

    def as_json(self) -> dict[str, Any]:
        plain = {name: sorted(v) if isinstance(v, set) else v for name, v in vars(self).items()}
        return {**plain, "applied": dict(self.applied)}

    @classmethod
    def from_json(cls, plain: Mapping[str, Any]) -> Self:
        blank = cls()
        return cls(*(type(getattr(blank, each.name))(plain[each.name]) for each in fields(cls)))


def _did_work(call: Call, outcome: str) -> bool:
    gives_something = call.made or call.op.result.kind == "address"
    is_empty = gives_something and outcome in (NULL, "wild")
    return not (is_empty or outcome == ERROR or is_failure(outcome))
