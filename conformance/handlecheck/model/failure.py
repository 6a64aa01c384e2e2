"""A disagreement, with the trace that led to it."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

from handlespec.core.calls import Call, Effect, Op
from handlespec.core.outcomes import (
    ERROR,
    FALSE,
    NULL,
    UNSUPPORTED,
    WORDS,
    ends_trace,
    is_failure,
    read_bytes,
    read_place,
)
from handlespec.core.step import Step
from handlespec.core.traces import Line

#: In a diff, follows an outcome that callers may not rely on.
MISUSE_MARK = " (misuse)"
#: Before a law's name, where a trace has the outcome that was due.
LAW = "law "


class Symptom(NamedTuple):
    """How a trace fails, apart from names, sizes and contents. Shrinking keeps it."""

    op: str
    expected: str
    actual: str
    why: str = ""

    @property
    def is_fatal(self) -> bool:
        """It may cost a process to see it again."""
        return ends_trace(self.actual) or ends_trace(self.expected)


@dataclass
class Failure:
    #: Up to the one that failed.
    calls: list[Call]
    #: The same calls as a trace writes them, with the implementation's outcomes.
    lines: list[Line]
    #: What was due on each line.
    expected: list[str]
    symptom: Symptom
    #: The row or law that says so.
    rule: str = ""
    #: The last that the implementation printed.
    output: str = ""
    #: Under the laws: what was due at the last call, in words or as a value.
    due: str = ""
    #: The calls as the oracle planned them.
    steps: list[Step] = field(default_factory=list)


class Reproducer(Protocol):
    """Runs calls and says where they fail. Calls that it does not allow are passed over."""

    def failures(self, calls: Sequence[Call]) -> Iterator[Failure]: ...

    def attempts(
        self, candidates: Iterable[list[Call]], symptom: Symptom | None = None
    ) -> Iterator[tuple[list[Call], Failure]]:
        """The failures of each candidate in turn, or those with a symptom. It may look ahead."""
        for calls in candidates:
            for failure in self.failures(calls):
                if symptom in (None, failure.symptom):
                    yield calls, failure


def kind_of(op: Op, outcome: str) -> str:
    """An outcome in words that do not depend on names, sizes or contents."""
    if outcome.endswith(MISUSE_MARK):
        return kind_of(op, outcome.removesuffix(MISUSE_MARK)) + MISUSE_MARK
    if outcome.startswith(LAW):
        return outcome
    if (
        outcome in (*WORDS, "wild", "undefined", "skipped", "")
        or is_failure(outcome)
        or not op.returns
    ):
        return outcome
    if op.returns is read_place:
        place, _, marks = outcome.partition(" ")
        owner = "the caller's buffer" if place[0] == "u" else "own memory"
        return f"{owner}, {marks}" if marks else owner
    if op.returns is read_bytes:
        return "bytes"
    # A small number is a code, such as flags. Any other may follow a size, which shrinking changes.
    return outcome if op.result.kind == "number" and len(outcome) == 1 else "a value"


def is_contained(op: Op, symptom: Symptom) -> bool:
    """Whether a caller has no reason to think that the two sides are now in different states."""
    due, seen = (kind.removesuffix(MISUSE_MARK) for kind in (symptom.expected, symptom.actual))
    if ends_trace(due) or ends_trace(seen):
        return False
    if all(is_failure(kind) or kind in (FALSE, NULL, ERROR, UNSUPPORTED) for kind in (due, seen)):
        return True
    if op.returns is read_place:
        owners = {kind.partition(",")[0] for kind in (due, seen)}
        return len(owners) == 1 and due != seen and not symptom.why
    return op.effect in (Effect.QUERY, Effect.READ) or op.name == "end"


def symptom_of(op: Op, expected: str, actual: str, why: str = "") -> Symptom:
    return Symptom(op.name, kind_of(op, expected), kind_of(op, actual), why)
