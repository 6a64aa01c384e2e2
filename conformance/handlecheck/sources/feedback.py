"""What an instrumented target says of each trace, and the traces that are kept for it."""

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from random import Random

from handlecheck.engine.plan import Verdict
from handlecheck.model.anchors import anchored
from handlecheck.storage import write_atomically
from handlespec import InputError, Spec
from handlespec.core.calls import Call
from handlespec.core.errors import quoted
from handlespec.core.traces import read_traces

#: A longer trace takes more to mutate than it is worth.
_MOST_COST = 1500


@dataclass
class Kept:
    """A trace that reached new code."""

    calls: Sequence[Call]
    cost: float
    #: The constants that the target first compared with in this trace.
    hints: Sequence[int] = ()
    #: What its mutants have cost.
    spent: float = 0


class Corpus:
    def __init__(self) -> None:
        self.kept: list[Kept] = []
        #: The constants that the target compares with, and other operands of its comparisons.
        self.constants: list[int] = []
        self._operands: list[int] = []
        #: Edges, and classes of their counts.
        self.features = 0

    def hear(self, calls: Sequence[Call], cost: float, verdict: Verdict) -> None:
        """Takes the answer to `feedback` after a trace."""
        fields = dict(word.partition("=")[::2] for word in verdict.feedback.split())
        features = sum(_numbers(fields, "edges"))
        constants = _added(self.constants, _numbers(fields, "values"))
        _added(self._operands, _numbers(fields, "operands"))
        self.features += features
        if (features or constants) and verdict.passed:
            self.keep(calls, cost, constants)

    def keep(self, calls: Sequence[Call], cost: float, hints: Sequence[int] = ()) -> None:
        if calls and cost <= _MOST_COST:
            self.kept.append(Kept(calls, cost, hints))

    def some_hints(self, rng: Random) -> list[int]:
        """A few for one trace, so that they meet in it. Some traces get none."""
        if not self.constants or rng.random() < 0.3:
            return []
        hints = rng.choices(self.constants, k=rng.choice((1, 2, 4, 8)))
        if self._operands and rng.random() < 0.3:
            hints += rng.choices(self._operands, k=2)
        return hints

    def parent(self, rng: Random) -> Kept | None:
        """Of a few, the one that has had least: so new and short ones go first."""
        if not self.kept:
            return None
        chosen = min(rng.choices(self.kept, k=4), key=lambda kept: kept.spent + kept.cost)
        chosen.spent += chosen.cost / (3 if chosen.hints else 1)
        return chosen


def saved_traces(folder: Path, guide: Spec) -> Iterator[list[Call]]:
    """Those of this family."""
    if folder.exists() and not folder.is_dir():
        raise InputError(f"the corpus {folder} is not a folder")
    for path in sorted(folder.glob(f"{guide.family.name}-*.trace")):
        yield from (anchored(trace.lines, guide) for trace in read_traces(path, guide.family))


def save_trace(folder: Path, guide: Spec, calls: Sequence[Call]) -> None:
    """A file is named by its content, so runs can share a folder."""
    text = "".join(f"{call}\n" for call in calls)
    path = folder / f"{guide.family.name}-{hashlib.sha256(text.encode()).hexdigest()[:12]}.trace"
    if not path.exists():
        write_atomically(path, text)


def _added(known: list[int], numbers: list[int]) -> list[int]:
    """Each driver process reports a number once, and there may be several."""
    new = [number for number in numbers if number > 1 and number not in known]
    known += new
    return new


def _numbers(fields: dict[str, str], key: str) -> list[int]:
    try:
        return [abs(int(word)) for word in fields.get(key, "").split(",") if word]
    except ValueError:
        listed = quoted(f"{key}={fields[key]}")
        raise InputError(f"the driver answered 'feedback' with {listed}, not numbers") from None
