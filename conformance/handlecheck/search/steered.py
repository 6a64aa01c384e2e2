"""Traces on the live specification, steered round the calls that mostly fail."""

from collections import Counter
from collections.abc import Callable, Hashable

from handlecheck.compare.lockstep import Lockstep
from handlecheck.engine.triage import Tally, Triage
from handlespec.core.caller import END
from handlespec.core.calls import Call
from handlespec.core.step import Step


class Sequences:
    """What the traces of one search share."""

    def __init__(self, begin: Callable[[], Lockstep], triage: Triage, tally: Tally) -> None:
        self.begin, self.triage, self.tally = begin, triage, tally
        self.deaths = 0
        #: Failures less successes, by class of call. What mostly fails is left out.
        self.score: Counter[Hashable] = Counter()

    @property
    def stuck(self) -> bool:
        return self.deaths >= self.triage.deaths_to_bear()


class SteeredTrace:
    def __init__(self, sequences: Sequences) -> None:
        self._sequences, self.run = sequences, sequences.begin()
        self._made_by: dict[str, Call] = {}
        #: For each call that was not a probe: its index among the steps, and its class.
        self._calls: list[tuple[int, Hashable]] = []
        self._last_was_made = False
        self._class: Hashable = None

    def make(self, call: Call) -> None:
        self._last_was_made = bool(self.run.add(call, unless=self._mostly_fails))
        if self._last_was_made:
            self._made_by[call.made] = call
            self._calls.append((len(self.run.steps) - 1, self._class))
            self.run.probe()

    def shown(self) -> str | None:
        """As `Progress.shown`."""
        if not self._last_was_made or not self.run.settle() or self.run.over:
            return None
        outcome = self.run.dialogue.lines[self._calls[-1][0]].outcome or ""
        return outcome.split()[0] if outcome.startswith("m") else None

    def finish(self) -> None:
        """Ends the trace. A failure goes to the triage, so that the search can go on past it."""
        run, sequences, tally = self.run, self._sequences, self._sequences.tally
        if run.steps:
            self.make(END)
        failure = run.failure()
        if run.dialogue.lost:
            failure = sequences.triage.examine_death(tally, run.steps, run.unexplained_death)
        judged = len(failure.calls) if failure else len(run.steps)
        classes = [kind for at, kind in self._calls if at < judged]
        tally.count(run.steps[:judged], len(classes), run.judge)
        sequences.score.subtract(classes)
        if failure or run.dialogue.died:
            sequences.score.update(classes[-1:] * 2)
            sequences.deaths += bool(failure) and run.dialogue.died
        if failure and not run.dialogue.lost:
            site = failure.symptom, run.steps[judged - 1].rows
            if not sequences.triage.is_familiar(tally, site, classes[-1]):
                sequences.triage.examine(tally, failure.calls, lambda: failure, site)

    def _mostly_fails(self, step: Step) -> bool:
        call = step.call
        self._class = step.rows, _words(self._made_by.get(call.subject, call)), _words(call)
        made_freely = call is END or call.op.name == "buffer"
        return not made_freely and self._sequences.score[self._class] > 0


def _words(call: Call) -> tuple[str, ...]:
    """Its data type, kind, source and the like."""
    return tuple([v for v in call.args.values() if type(v) is str and v not in call.names])
