"""Two sides that take the same calls, and where their outcomes part."""

import re
from abc import abstractmethod
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import NamedTuple

from handlecheck.engine.oracle import Oracle
from handlecheck.engine.plan import Deviation, Judgement, Plan, Replies
from handlecheck.model.contents import bytes_agree
from handlecheck.model.failure import MISUSE_MARK, Failure, is_contained, symptom_of
from handlecheck.model.places import Place, read_place
from handlespec.core.outcomes import CLEAN, LEAK, OUT_OF_MEMORY
from handlespec.core.traces import Line

MOVED, SHARED = "it is now somewhere else", "it is now an address shown earlier"


class Played(NamedTuple):
    """One side's part in a trace."""

    #: As a trace writes them, with `??` for bytes that nobody may rely on.
    outcomes: list[str]
    #: The steps that its own specification, or the laws, object to, each with the reason.
    wrong: Mapping[int, str]


class Compared(NamedTuple):
    old: Played
    new: Played
    #: The steps at which the outcomes differ in something that a caller can rely on.
    differing: Mapping[int, str]


class Difference(Oracle):
    """It goes on past a difference for as long as both sides may be called."""

    is_diff = True

    def judge(self, plan: Plan, replies: Replies, whole: bool = False) -> Judgement:
        if self._surely_agree(plan, replies, whole):
            return Judgement(min([len(plan.steps), *map(len, replies)]))
        old, new, differing = compared = self._compare(plan, replies, whole)
        count = min(len(old.outcomes), len(new.outcomes))
        pairs = list(zip(old.outcomes, new.outcomes, strict=False))
        scarce = next((at for at, pair in enumerate(pairs) if OUT_OF_MEMORY in pair), count)
        found = {at: why for at, why in differing.items() if at < scarce}
        # Two sides may rightly run out of memory at different calls, so from there on it counts
        # only that one of them goes wrong.
        late = [{at: why for at, why in side.wrong.items() if at >= scarce} for side in (old, new)]
        if bool(late[0]) != bool(late[1]):
            found.update([min((late[0] or late[1]).items())])
        deviations: list[Deviation] = []
        for at, why in sorted(found.items()):
            if at >= count or ("skipped" in pairs[at] and at < scarce and deviations):
                break
            op = plan.steps[at].call.op
            if set(pairs[at]) == {LEAK, CLEAN} and not self._sees_all:
                continue
            symptom = symptom_of(op, *pairs[at], why)
            deviations.append(Deviation(at, symptom, is_contained(op, symptom), compared))
        return Judgement(count, deviations)

    def failure(self, plan: Plan, replies: Replies, deviation: Deviation) -> Failure:
        assert isinstance(deviation.detail, Compared)
        old, new, _ = deviation.detail
        calls = [step.call for step in plan.steps[: deviation.at + 1]]
        lines = [Line(*line) for line in zip(calls, new.outcomes, strict=False)]
        rule = self._rule(plan, deviation.at)
        return Failure(calls, lines, old.outcomes[: len(calls)], deviation.symptom, rule)

    def outcomes(self, plan: Plan, replies: Replies) -> list[list[str]]:
        old, new, _ = self._compare(plan, replies, True)
        return [old.outcomes, new.outcomes]

    @property
    def _sees_all(self) -> bool:
        return all(target.offer.observes_heap for target in self.targets)

    def _rule(self, plan: Plan, at: int) -> str:
        return ""

    @abstractmethod
    def _surely_agree(self, plan: Plan, replies: Replies, whole: bool) -> bool:
        """The fast path, which settles nearly every trace."""

    @abstractmethod
    def _compare(self, plan: Plan, replies: Replies, whole: bool) -> Compared: ...


def are_alike(old: list[str], new: list[str]) -> bool:
    """Whether two drivers gave the same replies, apart from where their blocks lie."""
    forward: dict[str, str] = {}
    backward: dict[str, str] = {}
    for one, other in zip(old, new, strict=False):
        if one[:1] == "@" == other[:1]:
            if forward.get(one) == other:
                continue
            same_block = forward.setdefault(one, other) == other
            if not same_block or backward.setdefault(other, one) != one:
                return False
            if one.partition("+")[2] != other.partition("+")[2] or " " in one + other:
                return False
        elif one != other:
            return False
    return len(old) == len(new)


def differences(
    old: Sequence[str], new: Sequence[str], exact: bool, fresh_at: Collection[int] = ()
) -> Iterator[tuple[int, str]]:
    """Addresses in the sides' own memory are alike if they coincide with the same earlier ones.

    Those shown before any of the steps `fresh_at` are forgotten there. If the outcomes are not
    `exact`, `??` matches any byte, and the layout within a block plays no part.
    """
    aliases = _Aliases(exact)
    for at, (one, other) in enumerate(zip(old, new, strict=False)):
        if at in fresh_at:
            aliases = _Aliases(exact)
        a, b = (read_place(each.removesuffix(MISUSE_MARK)) for each in (one, other))
        if a and b and a.marks == b.marks and one.count("(") == other.count("("):
            if why := aliases.conflict(a, b):
                yield at, why
        elif one != other and (exact or "?" not in one + other or not bytes_agree(one, other)):
            yield at, ""


def masked(outcome: str, promised: str) -> str:
    """`outcome` with `??` for each byte that is not promised."""
    if "?" not in promised or not bytes_agree("?" * len(promised), outcome):
        return outcome
    return re.sub(r"[^?]+", lambda run: outcome[run.start() : run.end()], promised)


class _Aliases:
    """Which address of the old side is which of the new."""

    def __init__(self, exact: bool) -> None:
        self._exact = exact
        self._forward: dict[int, int] = {}
        self._backward: dict[int, int] = {}
        self._shifts: dict[tuple[int | None, int | None], int] = {}

    def conflict(self, old: Place, new: Place) -> str:
        if self._backward.get(new.position, old.position) != old.position:
            return SHARED
        shift = new.position - old.position
        if self._forward.get(old.position, new.position) != new.position or (
            self._exact and self._shifts.setdefault((old.block, new.block), shift) != shift
        ):
            return MOVED
        self._forward[old.position], self._backward[new.position] = new.position, old.position
        return ""
