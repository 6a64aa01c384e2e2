"""What an instrumented target says of each trace, and the traces that are kept for it."""

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from heapq import heappush, heapreplace
from pathlib import Path
from random import Random

from handlecheck.engine.plan import Verdict
from handlecheck.model.anchors import anchored
from handlecheck.storage import write_atomically
from handlespec import InputError, Spec
from handlespec.core.calls import Call
from handlespec.core.errors import quoted
from handlespec.core.palette import LARGEST_TENSOR
from handlespec.core.traces import read_traces

#: A longer trace takes more to mutate than it is worth.
_SHORT, _MOST_COST = 300, 4000
#: Chance soon tries every number up to this one.
_COMMON = 64
_KEYS = ("edges", "counts", "values", "operands")


@dataclass
class Kept:
    """A trace that reached new code."""

    calls: Sequence[Call]
    cost: float
    #: The constants of the comparisons that it was the first to reach.
    hints: Sequence[int]
    #: Its share of the mutants, and what they have cost so far.
    worth: float
    spent: float = 0


class Corpus:
    def __init__(self) -> None:
        self.kept: list[Kept] = []
        #: The constants that the target compares with, and those that have not had their turn.
        self.constants: list[int] = []
        self.untried: list[int] = []
        self._operands: list[int] = []
        #: Rare constants are there several times.
        self._hints: list[int] = []
        #: The kept traces whose hints have not yet been put in their place.
        self.unsubstituted: list[Kept] = []
        self._heard = 0
        #: The kept traces by what they have had for their worth, as a heap.
        self._turns: list[tuple[float, int]] = []

    def hear(
        self, calls: Sequence[Call], cost: float, hints: Sequence[int], verdict: Verdict
    ) -> None:
        """Takes the answer to `feedback` after a trace that was written with these `hints`."""
        self._heard += 1
        fields = dict(word.partition("=")[::2] for word in verdict.feedback.split())
        edges, counts, values, operands = (_numbers(fields, key) for key in _KEYS)
        values = [value for value in values if not _is_a_limit(value)]
        for constant in _added(self.constants, values):
            self._hints += [constant] * (1 if constant <= _COMMON else 4)
            if constant > _COMMON:
                self.untried.append(constant)
        _added(self._operands, operands)
        if verdict.passed and (any(edges) or values):
            # What took long to reach is not reached by chance again, so more rests on it.
            worth = min(1 + self._heard / 100, 10)
            kept = self.keep(calls, cost, values or hints, worth * (2 if values else 1))
            # One that a hint led to may need the same hint again, in another place.
            if kept and kept.hints and (values or cost < _SHORT):
                self.unsubstituted.append(kept)
        elif verdict.passed and any(counts):
            self.keep(calls, cost, worth=0.5)

    def keep(
        self, calls: Sequence[Call], cost: float, hints: Sequence[int] = (), worth: float = 1
    ) -> Kept | None:
        if not calls or cost > _MOST_COST or any(map(_is_delicate, calls)):
            return None
        # A change to a long trace is less likely to be the one that matters.
        worth /= 1 + cost / _SHORT
        heappush(self._turns, (cost / worth, len(self.kept)))
        self.kept.append(Kept(calls, cost, sorted({hint for hint in hints if hint > 1}), worth))
        return self.kept[-1]

    def some_hints(self, rng: Random) -> list[int]:
        """A few for one trace, so that they meet in it. Half of the traces get none."""
        if not self._hints or rng.random() < 0.5:
            return []
        hints = rng.choices(self._hints, k=rng.choice((1, 2, 4)))
        if self._operands and rng.random() < 0.3:
            hints.append(rng.choice(self._operands))
        return hints

    def parent(self) -> Kept | None:
        """The one that has had least for its worth. `charge` says what its mutant cost."""
        return self.kept[self._turns[0][1]] if self._turns else None

    def charge(self, cost: float) -> None:
        number = self._turns[0][1]
        kept = self.kept[number]
        kept.spent += cost
        heapreplace(self._turns, (kept.spent / kept.worth, number))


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


def _is_delicate(call: Call) -> bool:
    """It is safe, or its outcome certain, only in the very trace that was written for it."""
    return call.op.name in ("fail", "inspect") or call.described_bytes > LARGEST_TENSOR


def _is_a_limit(number: int) -> bool:
    """Such as the most items that a vector can hold. No search will get there."""
    return number > 1 << 40 and any(abs(number - (1 << 63) // size) < 16 for size in range(1, 129))


def _added(known: list[int], numbers: list[int]) -> list[int]:
    """Each driver process reports a number once, and there may be several."""
    new = [number for number in dict.fromkeys(numbers) if number > 1 and number not in known]
    known += new
    return new


def _numbers(fields: dict[str, str], key: str) -> list[int]:
    try:
        return [abs(int(word)) for word in fields.get(key, "").split(",") if word]
    except ValueError:
        listed = quoted(f"{key}={fields[key]}")
        raise InputError(f"the driver answered 'feedback' with {listed}, not numbers") from None
