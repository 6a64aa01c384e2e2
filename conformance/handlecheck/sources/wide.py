"""Random traces with any shape, type, address and content, hundreds of objects and long histories.

Each kind of trace in `kinds.py` and `guided.py` has its share of the budget. A `Writer` draws its
calls from the `Repertoire`, with values from a `Palette`, in the order that a `Swarm` chooses. With
feedback from the target, the `Corpus` gathers its constants and the ways to its rare places.

The budget is counted in calls and not in time, so that a seed gives the same run anywhere.
"""

import time
from collections.abc import Callable, Sequence
from functools import partial
from itertools import chain, islice
from random import Random

from handlecheck.engine.campaign import Campaign
from handlecheck.engine.oracle import Oracle
from handlecheck.engine.plan import Plan, Verdict
from handlecheck.options import Options
from handlecheck.sources.corpus import Corpus, save_trace, saved_traces
from handlecheck.sources.guided import GuidedKinds
from handlecheck.sources.repertoire import Repertoire
from handlecheck.sources.sketch import cost_of
from handlecheck.sources.writer import Writer
from handlespec.core import limits
from handlespec.core.caller import END
from handlespec.core.calls import Call
from handlespec.core.outcomes import OK

Kind = Callable[[GuidedKinds], Writer | None]

#: What one has nothing to spend on goes to the others.
_SHARES: dict[Kind, float] = {
    GuidedKinds.trials: 0.7,
    GuidedKinds.lives: 0.1,
    GuidedKinds.resized_walk: 0.2,
    GuidedKinds.loops: 0.2,
    GuidedKinds.crowds: 0.15,
    GuidedKinds.medley: 0.8,
    GuidedKinds.service: 1.2,
    GuidedKinds.varied_service: 3,
    GuidedKinds.history: 0.15,
    GuidedKinds.huge: 0.007,
    GuidedKinds.mutant: 1.1,
    GuidedKinds.climb: 0.4,
    GuidedKinds.correction: 1,
    GuidedKinds.constant: 0.5,
    GuidedKinds.substitution: 0.1,
}
_SHARES_WITHOUT_FEEDBACK = _SHARES | {GuidedKinds.mutant: 0.05}
#: A family's service lives do much of the work of these, and more cheaply.
_OVERLAPPING = {
    GuidedKinds.trials,
    GuidedKinds.loops,
    GuidedKinds.crowds,
    GuidedKinds.medley,
    GuidedKinds.history,
}
#: What it costs a kind to have nothing to try, so that it is soon asked again.
_PASSING = 150
#: The most calls of a boundary case that runs early.
_QUICK_CASE = 500
#: The search hears feedback each time that it has spent this much.
_FEEDBACK_EVERY = 8000
#: Python answers slowly, above all while its lines are counted.
_PACE_OF_PYTHON = 0.45


class WideSearch:
    """What it learns of the target carries over from one of its turns in a run to the next."""

    def __init__(self, oracle: Oracle, options: Options, walks: Sequence[Plan] = ()) -> None:
        """`walks` through the scopes may be added to as the run goes on."""
        self._oracle, self._options = oracle, options
        self._rng, self._corpus = Random(), Corpus(walks)
        self.instrumented = any("feedback" in each.offer.accepts for each in oracle.targets)
        shares = _SHARES if self.instrumented else _SHARES_WITHOUT_FEEDBACK
        lesser = _OVERLAPPING if oracle.family.service else ()
        self._shares = {kind: n / 2 if kind in lesser else n for kind, n in shares.items()}
        self._spent = dict.fromkeys(self._shares, 0.0)
        self._kinds: GuidedKinds | None = None
        self._rows: set[tuple[str, ...]] = set()
        self._resumed, self._saved = False, 0

    def search(self, turn: int, calls: int, deadline: float | None, campaign: Campaign) -> str:
        """Until it has spent as much as so many calls cost, or else until the deadline."""
        self._rng.seed(f"{self._options.seed} {turn}")
        self._resume(campaign)
        # Costs go by what the memo knows, which must not depend on what was explored before.
        self._oracle.guides[0].predict.clear()
        kinds = self._kinds = self._kinds or self._kinds_for(campaign)
        until, heard = kinds.spent + self._budget(calls, campaign), kinds.spent
        while not campaign.stopped:
            if time.monotonic() > deadline if deadline else kinds.spent >= until:
                break
            self._write_one(kinds, campaign)
            # Feedback, and a fault, should be heard of soon. But each batch has its cost.
            patience = min(300 + heard / 3, _FEEDBACK_EVERY)
            if kinds.spent > heard + patience:
                heard = kinds.spent
                campaign.keep_up()
                self._save()
        campaign.settle()
        self._save()
        covered = f"random traces of any shape, content and length: {campaign.spent:,} calls"
        if not self.instrumented:
            return covered
        corpus = self._corpus
        return f"{covered}; {len(corpus.kept):,} kept, {len(corpus.constants):,} constants seen"

    def boundaries(self, long: bool, campaign: Campaign) -> str | None:
        """The family's boundary cases: the quick ones, or the `long`. They are the first kept."""
        self._resume(campaign)
        family, effort = self._oracle.family, self._options.effort
        longest = max(campaign.budget(effort.wide_calls // 3), _QUICK_CASE)
        cases = (case for case in family.boundaries() if long == (len(case) > _QUICK_CASE))
        stride = 1 if long else effort.stride
        if not self._oracle.targets:  # Tables hide no size classes, so a sample shows what differs.
            stride *= 11
        for number, texts in enumerate(islice(cases, 0, None, stride)):
            if campaign.stopped:
                break
            self._run(campaign, list(map(family.call, texts[:longest])))
            if long or number.bit_count() == 1:  # So that a fault shows at once.
                campaign.keep_up()
        what = "long runs and crowds" if long else "boundaries of size, shape, alignment and number"
        return f"{what}: {campaign.spent:,} calls" if campaign.spent else None

    def hear_walk(self, verdict: Verdict) -> None:
        if verdict.plan:
            self._corpus.hear(2 * len(verdict.plan.steps), (), False, verdict)

    def _kinds_for(self, campaign: Campaign) -> GuidedKinds:
        repertoire = Repertoire(self._oracle)
        kinds = GuidedKinds(campaign.begin, repertoire, self._corpus, self._rng)
        # A target may refuse more axes than Arm NN has. One that takes them is held to them.
        if repertoire.dtypes and (calls := kinds.of_highest_rank()):
            ((plan, replies),) = campaign.replayer.run([self._oracle.plan([*calls, END], False)])
            answers = (zip(plan.calls(), side, strict=False) for side in replies)
            if (calls[-1], OK) in chain(*answers):
                kinds.most_axes = limits.RANK
        return kinds

    def _budget(self, calls: int, campaign: Campaign) -> float:
        # A slow oracle adds less to these calls, which are dear already, than to those of a walk.
        budget = min(calls, 4 * campaign.budget(calls))
        is_python = any(target.is_python for target in self._oracle.targets)
        return budget * _PACE_OF_PYTHON if is_python else budget

    def _run(self, campaign: Campaign, calls: list[Call], keep: bool = False) -> None:
        hear = partial(self._corpus.hear, cost_of(calls), (), keep)
        campaign.run(calls, False, hear, feedback=True)

    def _resume(self, campaign: Campaign) -> None:
        """Runs the saved corpus, from which the target's edges and constants are learnt again."""
        if self._options.corpus and not self._resumed:
            for calls in saved_traces(self._options.corpus, self._oracle.guides[0]):
                self._run(campaign, calls, keep=not self.instrumented)
            campaign.settle()
            self._saved = len(self._corpus.kept)
        self._resumed = True

    def _save(self) -> None:
        if self._options.corpus:
            for kept in self._corpus.kept[self._saved :]:
                save_trace(self._options.corpus, self._oracle.guides[0], kept.calls)
            self._saved = len(self._corpus.kept)

    def _write_one(self, kinds: GuidedKinds, campaign: Campaign) -> None:
        """A trace of the kind that is furthest behind its share."""
        kind = min(self._shares, key=lambda kind: self._spent[kind] / self._shares[kind])
        if not (writer := kind(kinds)):
            self._spent[kind] += _PASSING
            return
        writer.survey(0)
        cost = writer.cost
        self._spent[kind] += cost
        kinds.spent += cost
        # With no word from the target, what is new is judged by the specification's rows.
        rows = set() if self.instrumented else {s.rows[:2] for s in set(writer.trace.steps)}
        hear = partial(self._corpus.hear, cost, writer.palette.hints, not rows <= self._rows)
        self._rows |= rows
        campaign.submit(writer.trace, hear, feedback=True)
