"""A failure in its final form: shrunk, generalised, and plain enough to store as JSON."""

import re
import zlib
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass, field
from functools import partial
from itertools import islice
from typing import Any, NamedTuple, Self

from handlecheck.engine.shrink import alike
from handlecheck.engine.simpler import with_call
from handlecheck.engine.titles import title_of
from handlecheck.model.failure import MISUSE_MARK, Failure, Reproducer, Symptom, symptom_of
from handlespec.core.calls import Call, Param
from handlespec.core.family import Family
from handlespec.core.values import BASIC_DTYPES, Address

Argument = tuple[str, str]
#: Of a longer witness only the last calls are varied, since each try replays it all.
_MOST_VARIED = 24


class Signature(NamedTuple):
    """What tells one deviation from another, whichever way a search came upon it."""

    op: str
    expected: str
    actual: str
    #: How often its witness makes each operation.
    ops: Counter[str]
    #: The classes of argument (data types, kinds, sources, alignments) with which it happens.
    arguments: frozenset[Argument]
    #: Those among them that an accepted entry must list. It need not know of later additions.
    essential: frozenset[Argument]

    def covers(self, other: Signature) -> bool:
        """Only a deviation that needs all of this one's calls, and no other operation."""
        return (
            self[:3] == other[:3]
            and self.ops.keys() == other.ops.keys()
            and self.ops <= other.ops
            and other.essential <= self.arguments
        )


def arguments_of(call: Call) -> set[Argument]:
    found = set()
    for name, value in call.classed_args():
        if type(value) is Address:
            value = f"+{value.offset & -value.offset & 0xF}"
        found.add((call.op.name, f"{name}={value}"))
    return found


def signature_of(symptom: Symptom, alternatives: list[list[Call]]) -> Signature:
    arguments: set[Argument] = set()
    essential: set[Argument] = set()
    for witness, *others in alternatives:
        essential |= arguments_of(witness)
        for call in others:
            is_basic = not call.needs and call.args.get("dtype") in (None, *BASIC_DTYPES)
            (essential if is_basic else arguments).update(arguments_of(call))
    # Whether two addresses lie in one buffer or in two is beside the point.
    ops = Counter(line[0].op.name for line in alternatives if line[0].op.name != "buffer")
    expected, actual = (
        kind.removesuffix(MISUSE_MARK) for kind in (symptom.expected, symptom.actual)
    )
    every = frozenset(arguments | essential)
    return Signature(symptom.op, expected, actual, ops, every, frozenset(essential))


def alternatives_of(reproducer: Reproducer, failure: Failure, every: bool) -> list[list[Call]]:
    """For each call: itself, then those that differ in one class of argument and fail alike.

    Unless `every` one is wanted, one for each argument is enough to show that it does not matter.
    """
    alternatives = [[line.call] for line in failure.lines]
    for at, call in list(enumerate(failure.calls))[-_MOST_VARIED:]:
        for param in () if call.shown_block else call.op.params:
            others = call.variants(partial(_classes_of, param))
            found = failing_alike(reproducer, failure, at, others)
            alternatives[at] += found if every else islice(found, 1)
    return alternatives


def _classes_of(varied: Param, param: Param, value: Any) -> Iterable[Any]:
    return param.type.classes(value) if param is varied else ()


def failing_alike(
    reproducer: Reproducer, failure: Failure, at: int, others: Iterable[Call]
) -> Iterator[Call]:
    """Those that can take the place of call number `at`."""
    candidates = (with_call(failure.calls, at, other) for other in others)
    for calls, found in alike(reproducer, candidates, failure.symptom):
        if len(found.calls) == len(calls):
            yield calls[at]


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
    #: In a diff: breaks callers, now allowed, or changed.
    effect: str = ""
    #: The finding that this is another form of, or a consequence of. See `causes.py` for the rest.
    cause: str = ""
    culprit: str = ""
    kind: str = ""
    follows: bool = False
    #: Under the laws: what was due at the last call.
    due: str = ""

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
            due=failure.due,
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
