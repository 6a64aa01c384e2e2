"""The search of one implementation for breaches of the laws."""

from collections import Counter
from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import cycle, islice

from handlecheck.compare.dialogue import Dialogue
from handlecheck.engine.finding import Signature
from handlecheck.engine.triage import Tally, Triage
from handlecheck.laws.live import Lawfulness, Trial
from handlecheck.model.cache import graphs_of, scopes_of
from handlecheck.model.failure import Failure
from handlecheck.model.lawful import failure_of
from handlecheck.options import DEPTHS, Options
from handlecheck.sources.walks import Walker
from handlecheck.targets.target import Target
from handlespec.core.caller import END
from handlespec.core.calls import Call
from handlespec.core.traces import read_traces
from handlespec.laws import laws_of, terms
from handlespec.laws.monitor import Breach

#: Each death costs a new process.
_MOST_DEATHS = 30
#: A call here costs a round trip, so walks get this share of what they get against a table.
_WALK_SHARE = 0.025


class Hunt:
    """Traces one after another, steered round the situations that mostly fail."""

    def __init__(self, oracle: Lawfulness, triage: Triage | None) -> None:
        """With no `triage`, it only finds the profile."""
        self.oracle, self._triage = oracle, triage
        self.tally = Tally()
        #: How often each law was put to the test.
        self.applied: Counter[str] = Counter()
        self._score: Counter[Hashable] = Counter()
        self._deaths = 0

    @property
    def stuck(self) -> bool:
        return self._deaths >= _MOST_DEATHS

    def begin(self, one_by_one: bool = False) -> Trial:
        dialogue = Dialogue(self.oracle.target, one_by_one)
        trial = self.oracle.begin(dialogue, learns=self._triage is None)
        if not one_by_one:
            trial.shunned = lambda case: self._score[case] > 0 or self._score[case[:-1]] > 0
        return trial

    def play(self, calls: Iterable[Call], probing: bool = True) -> None:
        if self.stuck:
            return
        trial = self.begin()
        for call in calls:
            if probing:
                trial.add_and_probe(call)
            elif trial.add(call) and call.made:
                trial.introduce(call)
        self.finish(trial)

    def finish(self, trial: Trial) -> None:
        trial.add(END)
        failure = trial.failure()
        if trial.dialogue.lost:
            died, trial = trial, self.begin(one_by_one=True)
            for call in died.calls:
                trial.add(call)
            failure = trial.failure() or _unexplained_death(died)
        tally, cases = self.tally, trial.situations
        tally.calls += len(cases)
        tally.checked += max(0, len(cases) - trial.probes_made)
        self.applied += trial.referee.applied
        self._score.subtract(part for case in cases for part in (case, case[:-1]))
        if failure:
            self._deaths += trial.dialogue.died
            self._score.update([cases[-1], cases[-1][:-1]] * 2 if cases else ())
            site, detail = failure.symptom, tuple(cases[-1:])
            if not self._triage:
                self.oracle.suspects.append(failure.calls)
            elif not self._triage.is_familiar(tally, site, detail):
                self._triage.examine(tally, failure.calls, lambda: failure, site)


def _unexplained_death(trial: Trial) -> Failure:
    lines = trial.dialogue.lines_if_lost
    return failure_of(trial.calls, lines, Breach(terms.CALLS_SUCCEED, "no duty forbids the call"))


def lawfulness(target: Target) -> Lawfulness:
    """The oracle, once it has found the profile that the target is then held to."""
    family = target.offer.family
    hunt = Hunt(Lawfulness(laws_of(family), target), None)
    for texts in hunt.oracle.book.survey():
        hunt.play(map(family.call, texts), probing=False)
    return hunt.oracle


@dataclass
class LawCheck:
    oracle: Lawfulness
    options: Options
    accepted: Sequence[Signature] | None = None

    def __post_init__(self) -> None:
        self.triage = Triage(self.oracle, self.oracle.target, self.accepted)

    def story(self, calls: Sequence[Call], probing: bool = True) -> Tally:
        """Those of these calls that keep the duties, then the end of the trace."""
        hunt = Hunt(self.oracle, self.triage)
        hunt.play(calls, probing)
        return hunt.tally

    @cached_property
    def hunt(self) -> Hunt:
        """The whole search. It is made once, as any call may put any law to the test."""
        from handlecheck.laws.stateful import generate

        hunt, family = Hunt(self.oracle, self.triage), self.oracle.target.offer.family
        effort, tally = self.options.effort, hunt.tally
        for calls in self.oracle.suspects:
            hunt.play(calls, probing=False)
        for texts in self.oracle.book.scenarios():
            hunt.play(map(family.call, texts))
        for scenario in read_traces(family.scenarios, family):
            hunt.play(scenario.calls)
        for boundary in islice(family.boundaries(), 0, None, effort.sweep_stride):
            hunt.play(map(family.call, boundary), probing=False)
        ends = [tally.checked]
        budget = tally.checked + _WALK_SHARE * effort.walk_calls * effort.walk_shards
        for number, walk in enumerate(self._walks()):
            if tally.checked >= budget or number >= budget or hunt.stuck:
                break
            # A probe may itself mend or disturb hidden state, so some walks go without.
            hunt.play(walk, probing=number % 8 > 0)
        ends.append(tally.checked)
        generate(hunt, effort.examples * effort.example_shards, self.options.seed)
        tally.coverage.append(
            f"calls that keep the duties: {ends[0]:,} in stories and at boundaries, "
            f"{ends[1] - ends[0]:,} in walks, {tally.checked - ends[1]:,} from Hypothesis"
        )
        if hunt.stuck:
            tally.notes.add(f"the search stopped early, after {_MOST_DEATHS} crashes or hangs")
        return hunt

    def _walks(self) -> Iterator[list[Call]]:
        guide, offer = self.oracle.book.guide, self.oracle.target.offer
        # Walks are few and long, so a small graph serves as well as a large one.
        scopes = scopes_of(guide.family, self.options.objects, DEPTHS["quick"].reach)
        walkers = [Walker(graph, [offer], False) for graph in graphs_of([guide], scopes, False)]
        for number, walker in enumerate(walkers):
            walker.seed(self.options.seed, number)
        return map(next, cycle([walker.walks() for walker in walkers]))
