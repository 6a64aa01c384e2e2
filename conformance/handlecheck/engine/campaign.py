"""The loop itself: plans go out in batches, and their replies are judged as they come back."""

from collections import deque
from collections.abc import Callable, Hashable, Sequence
from concurrent.futures import wait
from functools import partial

from handlecheck.engine.executor import Executor, Observed, Pending
from handlecheck.engine.finding import Signature
from handlecheck.engine.oracle import Oracle
from handlecheck.engine.plan import Deviation, Judgement, Plan, Replies, Verdict
from handlecheck.engine.planner import Planner
from handlecheck.engine.replayer import Replayer, describe
from handlecheck.engine.simpler import LONG
from handlecheck.engine.statistics import Statistics
from handlecheck.engine.steering import Steering
from handlecheck.engine.triage import Triage
from handlecheck.options import Options
from handlecheck.progress import progress
from handlespec.core.caller import END
from handlespec.core.calls import Call
from handlespec.core.outcomes import HANG, OUT_OF_MEMORY
from handlespec.core.step import Step

#: Batches under way at once. Fixed, so that a seed gives the same run on any number of cores.
_WINDOW = 6
#: In lines. Small batches go first, so that a fault shows at once.
_FIRST_BATCH, _LARGEST_BATCH = 400, 20_000
#: Each death costs a process. So few are borne once a run has failed, but until then many in each
#: source, to get past accepted ones.
_DEATHS, _DEATHS_WHILE_PASSING = 6, 200
_MOST_ROUNDS, _MOST_STALLS = 40, 2

Then = Callable[[Verdict], object] | None


class Campaign:
    def __init__(
        self,
        oracle: Oracle,
        options: Options,
        accepted: Sequence[Signature] | None = None,
        listing: bool = False,
    ) -> None:
        self.oracle, self.options = oracle, options
        self._executor = Executor(oracle.sides, min(options.jobs, _WINDOW))
        self.replayer = Replayer(oracle, self._executor)
        self.triage = Triage(self.replayer, accepted, listing)
        self._steering = Steering()
        #: The calls that the present source has had planned, without their probes.
        self.spent = 0
        self._waiting: list[Plan] = []
        self._lines, self._batch_lines = 0, _FIRST_BATCH
        self._under_way: deque[tuple[list[Plan], Pending]] = deque()
        self._deaths = self._stalls = 0
        self._name = "survey"
        for traces in oracle.survey(self.replayer.run):
            for calls in traces:
                if not self.stopped:
                    self.run(calls, probing=False)
            self.settle()

    @property
    def statistics(self) -> Statistics:
        return self.oracle.statistics

    @property
    def stopped(self) -> bool:
        """The present source should give up."""
        if not (self._deaths or self.triage.findings):
            return False
        if not (failed := self.triage.failed):
            return self._deaths >= _DEATHS_WHILE_PASSING
        hangs = any(finding.actual[-1] == HANG for finding in failed)
        many = self._deaths >= (_DEATHS_WHILE_PASSING if self.oracle.is_diff else _DEATHS)
        return hangs or many or self.options.stop_at_first

    def budget(self, calls: int) -> int:
        """So many calls against a specification, or as many as take as long under this oracle."""
        return max(1, int(calls * self.oracle.pace))

    def search(self, name: str, source: Callable[[Campaign], str | None]) -> None:
        """Runs one source, which returns what it covered."""
        self.spent = 0
        if self.oracle.is_diff or not self.triage.failed:
            self._deaths = 0
        self._name = name
        if self.stopped:
            self.statistics.unchecked.add(
                "whatever lies beyond the findings, since the search stopped"
            )
            return
        covered = source(self)
        self.settle()
        if covered:
            self.statistics.coverage.append(covered)
        if self._deaths >= _DEATHS_WHILE_PASSING:
            self.statistics.gaps.add(f"{name} was cut off after {self._deaths} crashes or hangs")

    def begin(self) -> Planner:
        """A trace to be built call by call, and then submitted."""
        return self.oracle.planner(self._steering if self.oracle.trusts_guides else None)

    def submit(self, trace: Planner, then: Then = None, feedback: bool = False) -> None:
        if self.oracle.trusts_guides:
            trace.add(END)
            self._queue(trace.plan(), then, feedback)
        else:
            self.run(trace.proposed, trace.probed, then, feedback)

    def run(
        self, calls: Sequence[Call], probing: bool = True, then: Then = None, feedback: bool = False
    ) -> None:
        """Those of these calls that may be made, then the end of the trace."""
        self._queue(self.oracle.plan([*calls, END], probing, self._steering), then, feedback)

    def send(self, plans: list[Plan]) -> None:
        """Walks through the guides' explored states, as one batch."""
        if not self.oracle.trusts_guides:
            for plan in plans:
                self.run(plan.proposed(), not all(plan.is_call))
            return
        self.spent += sum([plan.is_call.count(True) for plan in plans])
        self._waiting += plans
        self._flush()

    def keep_up(self) -> None:
        """Sends what was proposed, and judges all that came before, so that no driver idles."""
        if not self.oracle.trusts_guides:  # Plans come back for more rounds, and would pile up.
            self.settle()
        self._flush()
        while len(self._under_way) > 1:
            self._finish_oldest()

    def settle(self) -> None:
        """Waits until all that was proposed has been judged."""
        while self._waiting or self._under_way:
            self._flush()
            while self._under_way:
                self._finish_oldest()

    def _queue(self, plan: Plan, then: Then, feedback: bool) -> None:
        plan.then, plan.wants_feedback = then, feedback
        self.spent += plan.is_call.count(True)
        self._waiting.append(plan)
        self._lines += len(plan.steps)
        if self._lines >= self._batch_lines:
            self._flush()

    def _flush(self) -> None:
        plans, self._waiting, self._lines = self._waiting, [], 0
        if plans and not self.stopped:
            self._batch_lines = min(2 * self._batch_lines, self.budget(_LARGEST_BATCH))
            self._under_way.append((plans, self._executor.start(plans)))
        if len(self._under_way) >= _WINDOW:
            self._finish_oldest()

    def _finish_oldest(self) -> None:
        plans, pending = self._under_way.popleft()
        if self.stopped:
            wait([future for future in pending if not future.cancel()])
            return
        replies: dict[Step, str] = {}
        for plan, observed in zip(plans, self._executor.finish(plans, pending), strict=True):
            if self.stopped:
                break
            if observed:
                self._judge(plan, observed, replies)
            elif plan.explored:  # The walks know better than to come this way again.
                _tell(plan, Verdict(0, passed=False))
            else:
                probing = not all(plan.is_call)
                self._again(plan, self.oracle.plan(plan.proposed(), probing, self._steering))
        self.statistics.count(replies)
        progress(f"{self._name}: {self.statistics.checked:,} calls checked")

    def _again(self, plan: Plan, again: Plan) -> None:
        again.then, again.wants_feedback = plan.then, plan.wants_feedback
        again.rounds = plan.rounds + 1
        self._waiting.append(again)

    def _judge(self, plan: Plan, observed: Observed, seen: dict[Step, str]) -> None:
        replies = observed.replies
        self._deaths += observed.died
        if review := plan.review and plan.review(replies):
            self.triage.tainted |= review.misled and not observed.died
            replies = [side[: review.valid] for side in replies]
            if plan.rounds < _MOST_ROUNDS:
                self._again(plan, review.plan_again())
                if not review.misled:
                    return
                plan.then = None
        judgement = self.oracle.judge(plan, replies)
        judged, blocked_at = judgement.judged, None
        if judgement.deviations:
            judged, blocked_at = self._triage(plan, replies, judgement)
        if observed.died and blocked_at is None and judged:
            blocked_at = judged - 1
        if observed.passing_death and not review:
            self._died_once(plan, replies, observed.passing_death)
        self.triage.tainted |= judgement.unsafe
        statistics = self.statistics
        statistics.calls += judged
        statistics.checked += plan.is_call[:judged].count(True)
        for side in replies[-1:]:
            seen.update(zip(plan.sides[-1][:judged], side, strict=False))
        if plan.then or not plan.explored:
            scarce = not plan.explored and any(OUT_OF_MEMORY in side for side in replies)
            passed = not judgement.deviations
            verdict = Verdict(
                judged, blocked_at, observed.died, passed, scarce, observed.feedback, plan
            )
            if not plan.explored:
                self._steering.learn(plan, verdict)
            _tell(plan, verdict)

    def _triage(self, plan: Plan, replies: Replies, judgement: Judgement) -> tuple[int, int | None]:
        """How many steps count as judged, and the one that blocked the trace, if any did."""
        parted: Deviation | None = None
        met: set[Hashable] = set()
        for deviation in judgement.deviations:
            step, seen = plan.steps[deviation.at], partial(describe, self.oracle, plan, replies)
            if met and self.options.stop_at_first and self.triage.failed:
                break
            if parted and not self.oracle.is_diff:
                self.triage.tainted = True
                return parted.at + 1, parted.at
            # A crowd's fault shows on each of its objects, and each look would be a long shrink.
            is_settled = deviation.at > LONG and self.triage.failed and not self.oracle.is_diff
            key = step.call, step.rows, deviation.symptom
            if (deviation.symptom if is_settled else key) in met:
                continue
            met.update((key, deviation.symptom))
            if parted:
                if self.triage.is_news(parted.symptom, deviation.symptom, deviation.at + 1):
                    self.triage.add(seen(deviation))
            else:
                self.triage.consider(plan, deviation, partial(seen, deviation))
                parted = None if deviation.contained else deviation
        if parted and (
            judgement.judged < len(plan.steps) or parted is not judgement.deviations[-1]
        ):
            return judgement.judged, parted.at
        return judgement.judged, None

    def _died_once(self, plan: Plan, replies: Replies, death: str) -> None:
        """It is not known at which call, so the death is put on the last."""
        self._stalls += death == HANG
        if death == HANG and self._stalls <= _MOST_STALLS:
            self.statistics.notes.add("a driver or its link stalled, and not when tried again")
            return
        dying = [*replies[:-1], [*replies[-1][:-1], death]]
        for deviation in self.oracle.judge(plan, dying, whole=True).deviations[-1:]:
            self.triage.unrepeatable(describe(self.oracle, plan, dying, deviation))


def _tell(plan: Plan, verdict: Verdict) -> None:
    if plan.then:
        plan.then(verdict)
