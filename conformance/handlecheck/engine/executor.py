"""Running plans on the drivers: in batches, side by side, and through their deaths."""

from collections.abc import Sequence
from concurrent.futures import Future
from functools import partial
from typing import NamedTuple

from handlecheck.engine.plan import Plan
from handlecheck.engine.session import converse, is_self_contained
from handlecheck.targets.target import Connection, Target
from handlespec.core.caller import END
from handlespec.core.outcomes import HANG

#: Of the call timeout: how long to wait for a second hang, and once hanging is certain.
_SECOND_LOOK, _KNOWN_HANG = 0.2, 0.03
#: Traces without `end` leave their objects behind, and a driver can keep only so many.
_MOST_ABANDONED = 4000


class Observed(NamedTuple):
    """The answers of one target or more to one trace."""

    replies: list[list[str]]
    died: bool = False
    #: How it died in a batch, if it then did not when the trace ran alone.
    passing_death: str = ""
    feedback: str = ""


Pending = list[Future[list[Observed | None]]]


class Executor:
    def __init__(self, sides: Sequence[Target | None], jobs: int = 1) -> None:
        self._sides = [(side, target) for side, target in enumerate(sides) if target]
        self._jobs, self._turn = jobs, 0
        self.deaths = 0
        #: The share of the call timeout that counts as a hang.
        self.patience = 1.0
        offers = [target.offer for _, target in self._sides]
        #: One side of a diff offers something that the other must not be sent.
        self._uneven = len({(offer.ops, offer.dtypes) for offer in offers}) > 1

    def start(self, plans: Sequence[Plan], spread: bool = True, carefully: bool = False) -> Pending:
        """On the next driver in turn, or on the first. `carefully` is call by call."""
        self._turn += spread
        pending = []
        for side, target in self._sides:
            links = target.connections(self._jobs if spread else 1)
            link = links[self._turn % len(links)]
            pending.append(link.submit(partial(self._run, link, target, side, plans, carefully)))
        return pending

    def finish(self, plans: Sequence[Plan], pending: Pending) -> list[Observed | None]:
        """None for a trace that was not reached, since a driver died before it."""
        if not pending:
            return [Observed([])] * len(plans)
        if len(pending) == 1:
            return pending[0].result()
        answers = zip(*(future.result() for future in pending), strict=True)
        return [None if None in each else _joined(each) for each in answers]

    def run(self, plans: Sequence[Plan], carefully: bool = False) -> list[Observed | None]:
        return self.finish(plans, self.start(plans, False, carefully))

    def output(self) -> str:
        """What the last target printed during the last `run`."""
        return self._sides[-1][1].connection.output if self._sides else ""

    def renew(self, every: bool = False) -> None:
        """The next `run` gets new processes, or `every` batch does."""
        for _, target in self._sides:
            for link in target.connections(self._jobs if every else 1):
                link.submit(link.retire)

    def expect(self, outcome: str) -> None:
        """Says that the implementation is known to give `outcome`, and will be made to again."""
        for _, target in self._sides:
            if target.is_python and not target.in_process:
                target.connection.submit(target.connection.prepare)
        if outcome == HANG:
            self.patience = _KNOWN_HANG

    def _run(
        self, link: Connection, target: Target, side: int, plans: Sequence[Plan], carefully: bool
    ) -> list[Observed | None]:
        if link.abandoned > _MOST_ABANDONED:
            link.retire()
        link.abandoned += sum(not plan.steps or plan.steps[-1].call is not END for plan in plans)
        answers: list[Observed | None] = [None] * len(plans)
        alone = {at for at, plan in enumerate(plans) if carefully or self._waits(plan, target)}
        together = [at for at in range(len(plans)) if at not in alone]
        batch = self._together(link, target, side, [plans[at] for at in together])
        for at, answer in zip(together, batch, strict=False):
            answers[at] = answer
        for at in sorted(alone) if len(batch) == len(together) else ():
            answers[at] = answer = self._alone(link, target, plans[at], side, carefully)
            if answer.died:
                break
        return answers

    def _waits(self, plan: Plan, target: Target) -> bool:
        offer = target.offer
        if self._uneven and not all(offer.takes(step.call) for step in plan.steps):
            return True
        if "references" in offer.accepts:
            return False
        return not all(is_self_contained(step.call, offer) for step in plan.steps)

    def _together(
        self, link: Connection, target: Target, side: int, plans: Sequence[Plan]
    ) -> list[Observed]:
        """Up to and including the trace in which the driver died."""
        requests: list[str] = []
        spans = []
        feedback = "feedback" in target.offer.accepts
        for plan in plans:
            requests.append("trace")
            start = len(requests)
            requests += [call.text for call in plan.calls(side)]
            spans.append((start, len(requests), feedback and plan.wants_feedback))
            if spans[-1][2]:
                requests.append("feedback")
        if not requests:
            return []
        share, text = self.patience, "\n".join(requests) + "\n"
        replies, death = link.ask(text, len(requests), target.timeout * share)
        answers: list[Observed] = []
        for plan, (start, stop, asked) in zip(plans, spans, strict=True):
            if stop + asked > len(replies):
                return [*answers, self._pinned(link, target, plan, side, death or "", share)]
            said = replies[stop] if asked else ""
            answers.append(Observed([replies[start:stop]], False, "", said))
        return answers

    def _pinned(
        self, link: Connection, target: Target, plan: Plan, side: int, death: str, share: float
    ) -> Observed:
        """The driver died somewhere in this trace."""
        self.deaths += 1
        if death == HANG:
            self.patience = min(self.patience, _SECOND_LOOK)
        answer = self._alone(link, target, plan, side, True)
        if answer.died or (death == HANG and share < 1):
            return answer
        if death == HANG:
            self.patience = share
        return answer._replace(passing_death=death)

    def _alone(
        self, link: Connection, target: Target, plan: Plan, side: int, one_by_one: bool
    ) -> Observed:
        patience = target.timeout * self.patience
        calls = plan.calls(side)
        session = converse(link, target.offer, calls, patience, one_by_one, not self._uneven)
        self.deaths += session.died
        return Observed([session.replies], session.died)


def _joined(answers: Sequence[Observed]) -> Observed:
    return Observed(
        [side for answer in answers for side in answer.replies],
        any(answer.died for answer in answers),
        max(answer.passing_death for answer in answers),
        answers[-1].feedback,
    )
