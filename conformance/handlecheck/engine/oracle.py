"""What the engine asks of a specification, of the laws, or of another implementation."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from copy import copy
from typing import Self

from handlecheck.engine.plan import Deviation, Judgement, Plan, Replies
from handlecheck.engine.planner import PairPlanner, Planner
from handlecheck.engine.statistics import Statistics
from handlecheck.engine.steering import Steering
from handlecheck.model.failure import Failure
from handlecheck.model.places import written_lines
from handlecheck.targets.target import Target
from handlespec import Spec
from handlespec.core.calls import Call
from handlespec.laws.contract import Contract

#: Runs plans to their ends, planning again where need be, and gives each with its replies.
Run = Callable[[Sequence[Plan]], Iterable[tuple[Plan, Replies]]]


class Oracle(ABC):
    #: The laws, where they vouch for the calls in the guides' place.
    contract: Contract | None = None
    #: A deviation is a change between two sides, whose consequences are of interest too.
    is_diff = False
    #: The share of a search's usual calls that it can judge in the usual time.
    pace = 1.0

    def __init__(
        self, guides: Sequence[Spec], targets: Sequence[Target | None], misuse: bool
    ) -> None:
        #: In a diff, `targets` has an item for each side, and None for a specification.
        self.guides, self.sides, self.misuse = guides, targets, misuse
        self.targets = [target for target in targets if target]
        self.family = guides[0].family
        self.statistics = Statistics()
        self._asked: dict[str, bool] = {}

    @property
    def trusts_guides(self) -> bool:
        """The guides vouch for the calls that they allow. If not, they only suggest them."""
        return self.contract is None

    def with_misuse(self) -> Self:
        """For calls that a user has written down, where any misuse is meant."""
        lax = copy(self)
        lax.misuse = True
        return lax

    def survey(self, run: Run) -> Iterator[list[list[Call]]]:
        """Rounds of traces from which it learns what planning needs to know of the targets."""
        return iter(())

    def outcomes(self, plan: Plan, replies: Replies) -> list[list[str]]:
        """For each side that has any, as a trace writes them."""
        calls = plan.calls()
        return [[line.outcome or "" for line in written_lines(calls, side)] for side in replies]

    def asks(self, call: Call) -> bool:
        """Whether the guides may propose this call."""
        if (asked := self._asked.get(call.text)) is None:
            asked = self._is_asked(call)
            if len(self._asked) < 1 << 15 and len(call.text) < 200:
                self._asked[call.text] = asked
        return asked

    def planner(self, steering: Steering | None = None) -> Planner:
        if len(self.guides) > 1:
            return PairPlanner(self.guides, self.asks, self.misuse, steering)
        return Planner(self.guides[0], self.asks, self.misuse, steering)

    def plan(self, calls: Sequence[Call], probing: bool, steering: Steering | None = None) -> Plan:
        """Those of the calls that may be made. Only a search has `steering`."""
        planner = self.planner(steering)
        for call in calls:
            if planner.add(call) and probing:
                planner.probe()
        return planner.plan()

    @abstractmethod
    def judge(self, plan: Plan, replies: Replies, whole: bool = False) -> Judgement:
        """It may stop at the first consequence of a deviation, unless asked for the `whole`."""

    @abstractmethod
    def failure(self, plan: Plan, replies: Replies, deviation: Deviation) -> Failure:
        """The trace up to a deviation, with what was due."""

    def _is_asked(self, call: Call) -> bool:
        return True
