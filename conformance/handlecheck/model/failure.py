"""A disagreement, with the trace that led to it."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

from handlespec.core.calls import Call, Op
from handlespec.core.outcomes import WORDS, is_failure, read_bytes, read_place
from handlespec.core.traces import Line

#: In a diff, follows an outcome that callers may not rely on.
MISUSE_MARK = " (misuse)"


class Symptom(NamedTuple):
    """How a trace fails, apart from names, sizes and contents. Shrinking keeps it."""

    op: str
    expected: str
    actual: str
    why: str = ""


@dataclass
class Failure:
    #: Up to the one that failed. A block in an argument may go by the specification's key.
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


class Oracle(Protocol):
    """Runs calls and says where they fail. Calls that it does not allow are passed over."""

    def failures(self, calls: Sequence[Call]) -> Iterator[Failure]: ...

    def attempts(self, candidates: Iterable[list[Call]]) -> Iterator[tuple[list[Call], Failure]]:
        """The failures of each candidate in turn. It may look a few candidates ahead."""
        return ((calls, failure) for calls in candidates for failure in self.failures(calls))


class AnyOf(Oracle):
    def __init__(self, *oracles: Oracle) -> None:
        self._oracles = oracles

    def failures(self, calls: Sequence[Call]) -> Iterator[Failure]:
        return (failure for oracle in self._oracles for failure in oracle.failures(calls))


def kind_of(op: Op, outcome: str) -> str:
    """An outcome in words that do not depend on names, sizes or contents."""
    if outcome.endswith(MISUSE_MARK):
        return kind_of(op, outcome.removesuffix(MISUSE_MARK)) + MISUSE_MARK
    if outcome.startswith("law "):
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
    return "bytes" if op.returns is read_bytes else "a value"


def symptom_of(op: Op, expected: str, actual: str, why: str = "") -> Symptom:
    return Symptom(op.name, kind_of(op, expected), kind_of(op, actual), why)
