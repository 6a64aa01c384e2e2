"""A failure in its final form: shrunk, generalised, and plain enough to store as JSON."""

import re
import zlib
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field
from typing import Any, NamedTuple, Self

from handlecheck.engine.shrink import alike, with_call
from handlecheck.engine.titles import title_of
from handlecheck.model.failure import MISUSE_MARK, Failure, Oracle, Symptom, symptom_of
from handlespec.core.calls import Call
from handlespec.core.family import Family
from handlespec.core.values import NAME_PATTERN


class Signature(NamedTuple):
    """What tells one deviation from another, whichever way a search came upon it."""

    op: str
    expected: str
    actual: str
    ops: frozenset[str]
    #: The classes of argument (data types, kinds, sources, alignments) with which it happens.
    arguments: frozenset[tuple[str, str]]

    def covers(self, other: "Signature") -> bool:
        return self[:4] == other[:4] and other.arguments <= self.arguments


def signature_of(symptom: Symptom, alternatives: list[list[Call]]) -> Signature:
    calls = [call for line in alternatives for call in line]
    arguments = {
        (call.op.name, NAME_PATTERN.sub("", f"{name}={value}"))
        for call in calls
        for name, value in call.classed_args()
    }
    ops = frozenset(call.op.name for call in calls)
    expected, actual = (
        kind.removesuffix(MISUSE_MARK) for kind in (symptom.expected, symptom.actual)
    )
    return Signature(symptom.op, expected, actual, ops, frozenset(arguments))


def alternatives_of(oracle: Oracle, failure: Failure) -> list[list[Call]]:
    """For each call: itself, then those that differ in one class of argument and fail alike."""
    alternatives = [[line.call] for line in failure.lines]
    for at, call in enumerate(failure.calls):
        others = () if call.shown_block else call.variants(lambda p, value: p.type.classes(value))
        alternatives[at] += failing_alike(oracle, failure, at, others)
    return alternatives


def failing_alike(oracle: Oracle, failure: Failure, at: int, others: Iterable[Call]) -> list[Call]:
    """Those that can take the place of call number `at`."""
    found = alike(
        oracle, (with_call(failure.calls, at, other) for other in others), failure.symptom
    )
    return [*dict.fromkeys(new[at] for new, each in found if len(each.calls) == len(new))]


@dataclass
class Finding:
    name: str
    title: str
    calls: list[str]
    #: What the implementation gave for each call, and what was due. In a diff, NEW and OLD.
    actual: list[str]
    expected: list[str]
    rule: str = ""
    why: str = ""
    output: str = ""
    #: For each call, others that could take its place.
    alternatives: list[list[str]] = field(default_factory=list)
    unstable: bool = False
    accepted: bool = False
    #: The target that gave `actual`.
    found_on: str = ""
    saved_as: str = ""
    #: In a diff: breaks callers, now allowed, or changed; and the finding that this follows from.
    effect: str = ""
    cause: str = ""

    @classmethod
    def of(cls, failure: Failure, alternatives: list[list[Call]], **more: Any) -> Self:
        op, _, actual, why = failure.symptom
        ops = sorted({call.op.name for call in failure.calls} - {"buffer"})
        digest = zlib.crc32(repr((tuple(failure.symptom), ops)).encode()) & 0xFFFFFF
        slug = re.sub(r"[^a-z0-9]+", "-", f"{op} {actual}".lower().replace("'", ""))[:48]
        return cls(
            f"{slug.strip('-')}-{digest:06x}",
            title_of(failure, alternatives, "before" if more.get("effect") else "expected"),
            [line.call.text for line in failure.lines],
            [line.outcome or "" for line in failure.lines],
            failure.expected,
            failure.rule,
            why,
            failure.output,
            [[call.text for call in line[1:]] for line in alternatives],
            **more,
        )

    def every_call(self, family: Family) -> list[list[Call]]:
        """For each line: its call, then the alternatives."""
        lines = zip(self.calls, self.alternatives, strict=True)
        return [list(map(family.call, (call, *others))) for call, others in lines]

    def signature(self, family: Family) -> Signature:
        op = family.call(self.calls[-1]).op
        symptom = symptom_of(op, self.expected[-1], self.actual[-1])
        return signature_of(symptom, self.every_call(family))

    def as_json(self) -> dict[str, Any]:
        return asdict(self)
