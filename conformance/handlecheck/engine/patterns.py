"""Recognising a known finding inside a longer trace, without shrinking that."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field

from handlecheck.engine.finding import Finding, Signature, arguments_of
from handlecheck.engine.shrink import reproduce
from handlecheck.engine.simpler import renumbered
from handlecheck.model.failure import Failure, Reproducer
from handlespec.core.calls import Call
from handlespec.core.step import Step

#: A witness on tensors no larger than this is taken to hold at any size.
_SMALL = 8


@dataclass
class Pattern:
    finding: Finding
    witness: Failure
    signature: Signature
    _replayed: dict[Hashable, bool] = field(default_factory=dict)

    def found_in(self, steps: Sequence[Step], last: int) -> list[Step] | None:
        """The steps that are the witness under other names, ending with step `last`."""
        names: dict[str, str] = {}
        found: list[Step] = []
        at = last
        for call in reversed(self.witness.calls):
            while at >= 0 and not (
                steps[at].call.op is call.op and self._fits(call, steps[at], names)
            ):
                at = at - 1 if found else -1
            if at < 0:
                return None
            found.append(steps[at])
            at -= 1
        return found[::-1]

    def is_enough(self, found: Sequence[Step], reproducer: Reproducer) -> bool:
        """Whether those steps fail by themselves, so that the rest of the trace is innocent."""
        rows = [step.rows[:1] for step in found]
        calls = [step.call for step in found]
        key: Hashable = tuple(rows)
        if any(call.described_bytes > _SMALL for call in self.witness.calls):
            key = key, tuple(renumbered(calls))
        if key not in self._replayed:
            again = reproduce(reproducer, calls, self.witness.symptom)
            alike = again and _is_among(rows, [step.rows[:1] for step in again.steps])
            self._replayed[key] = bool(alike)
        return self._replayed[key]

    def _fits(self, wanted: Call, step: Step, names: dict[str, str]) -> bool:
        mine, theirs = wanted.mentions, step.call.mentions
        if len(mine) != len(theirs):
            return False
        pairs = dict(zip(mine, theirs, strict=True))
        for name, other in pairs.items():
            if names.get(name, other) != other or (name not in names and other in names.values()):
                return False
        if not arguments_of(step.call) <= self.signature.arguments:
            return False
        names.update(pairs)
        return True


def _is_among(some: Sequence[object], all: Sequence[object]) -> bool:
    rest = iter(all)
    return not any(item not in rest for item in some)
