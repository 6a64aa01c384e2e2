"""The Hypothesis machine, for what tables cannot hold: any shape, type, offset and content."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from random import Random
from tempfile import TemporaryDirectory

from hypothesis import HealthCheck, Phase, Verbosity, seed, settings, strategies
from hypothesis.configuration import set_hypothesis_home_dir, storage_directory
from hypothesis.stateful import RuleBasedStateMachine, rule, run_state_machine_as_test

from handlecheck.compare.dialogue import Dialogue
from handlecheck.compare.lockstep import UNTRACKED, Lockstep
from handlecheck.search.triage import Tally, Triage
from handlespec.core.caller import END
from handlespec.core.calls import Call
from handlespec.core.family import Family, Move, Scene
from handlespec.core.step import Step

_MOVES_IN_A_TRACE = 24
_MOST_DEATHS = 12


class Sequences:
    """What the machines of one search share."""

    def __init__(self, begin: Callable[[], Lockstep], triage: Triage, tally: Tally) -> None:
        self.begin, self.triage, self.tally = begin, triage, tally
        self.deaths = 0
        #: Failures less successes, by class of call. What mostly fails is left out.
        self.score: Counter[Hashable] = Counter()


class LockstepMachine(RuleBasedStateMachine):
    """Each rule is one of a family's moves, made on the specification and the implementation.

    A failure is handed to the triage and never raised, so that the search goes on past it.
    """

    def __init__(self, sequences: Sequences) -> None:
        super().__init__()
        self.sequences = sequences
        self._begin()

    def _begin(self) -> None:
        self.run = self.sequences.begin()
        self.scene = Scene(Random(0), self.run.world, self._shown)
        self._made_by: dict[str, Call] = {}
        #: For each call that was not a probe: its index among the steps, and its class.
        self._calls: list[tuple[int, Hashable]] = []
        self._last_was_made = False

    def play(self, move: Move, rng: Random) -> None:
        if self.sequences.deaths >= _MOST_DEATHS:
            return
        self.scene.rng = rng
        for text in move(self.scene):
            self._make(self.run.spec.family.call(text))
        if not self.run.settle() or self.run.over:
            self.teardown()
            self._begin()

    def _make(self, call: Call) -> None:
        self._last_was_made = bool(step := self.run.add(call, unless=self._mostly_fails))
        if step:
            self._made_by[call.made] = call
            self._calls.append((len(self.run.steps) - 1, self._class_of(step)))
            self.run.probe()

    def _class_of(self, step: Step) -> Hashable:
        made_by = self._made_by.get(step.call.subject, step.call)
        words = (
            v for v in (*made_by.args.values(), *step.call.args.values()) if isinstance(v, str)
        )
        return step.rows, *(word for word in words if word not in made_by.names + step.call.names)

    def _mostly_fails(self, step: Step) -> bool:
        return step.call is not END and self.sequences.score[self._class_of(step)] > 0

    def _shown(self) -> str | None:
        if not self._last_was_made or not self.run.settle() or self.run.over:
            return None
        outcome = self.run.dialogue.lines[self._calls[-1][0]].outcome or ""
        return outcome.split()[0] if outcome.startswith("m") else None

    def teardown(self) -> None:
        run, sequences, tally = self.run, self.sequences, self.sequences.tally
        if run.steps:
            self._make(END)
        failure = run.failure()
        judged = len(failure.calls) if failure else len(run.steps)
        classes = [kind for at, kind in self._calls if at < judged]
        tally.calls += judged
        tally.checked += len(classes)
        for step in set(run.steps[:judged]):
            tally.rows.update(step.rows)
        if run.judge.saw_untracked:
            tally.notes.add(UNTRACKED)
        sequences.deaths += run.dialogue.died
        if run.dialogue.lost:
            self._examine_death(run.dialogue)
            return
        sequences.score.subtract(classes)
        if failure or run.dialogue.died:
            sequences.score.update(classes[-1:] * 2)
        if failure:
            site = failure.symptom, run.steps[judged - 1].rows
            if not sequences.triage.is_familiar(tally, site, classes[-1]):
                sequences.triage.examine(tally, failure.calls, lambda: failure, site)

    def _examine_death(self, dialogue: Dialogue) -> None:
        sequences, calls = self.sequences, [step.call for step in self.run.steps]
        failure = sequences.triage.confirm(calls)
        if failure:
            culprit = [kind for at, kind in self._calls if at < len(failure.calls)][-1]
            sequences.score[culprit] = 1
        elif self.run.steps[-1].fatal:
            return
        if not (
            failure and sequences.triage.is_familiar(sequences.tally, failure.symptom, culprit)
        ):
            site = failure and failure.symptom
            sequences.triage.examine(sequences.tally, calls, self.run.unexplained_death, site)


def machine_for(family: Family) -> type[LockstepMachine]:
    def as_rule(move: Move) -> Callable[..., None]:
        def play(self: LockstepMachine, rng: Random) -> None:
            self.play(move, rng)

        play.__name__ = move.__name__
        return rule(rng=strategies.randoms(use_true_random=True))(play)

    rules = {f"move_{move.__name__}": as_rule(move) for move in family.moves}
    return type(f"{family.name.title()}Machine", (LockstepMachine,), rules)


def search(family: Family, sequences: Sequences, examples: int, random_seed: int) -> None:
    machine = machine_for(family)
    options = settings(
        settings.get_profile("default"),
        max_examples=examples,
        stateful_step_count=_MOVES_IN_A_TRACE,
        phases=[Phase.generate],
        database=None,
        deadline=None,
        derandomize=False,
        verbosity=Verbosity.quiet,
        suppress_health_check=list(HealthCheck),
    )
    with _no_files_left_behind():
        run_state_machine_as_test(seed(random_seed)(lambda: machine(sequences)), settings=options)  # type: ignore[no-untyped-call]


@contextmanager
def _no_files_left_behind() -> Iterator[None]:
    before = storage_directory(intent_to_write=False)
    with TemporaryDirectory() as folder:
        set_hypothesis_home_dir(folder)
        try:
            yield
        finally:
            set_hypothesis_home_dir(getattr(before, "path", before))
