"""The Hypothesis machine, for what tables cannot hold: any shape, type, offset and content."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterable
from itertools import count
from random import Random
from typing import Any

from hypothesis import HealthCheck, Phase, Verbosity, seed, settings, strategies
from hypothesis.configuration import set_hypothesis_home_dir, storage_directory
from hypothesis.stateful import RuleBasedStateMachine, rule, run_state_machine_as_test

from handlecheck.compare.lockstep import Lockstep
from handlecheck.search.triage import Tally, Triage
from handlecheck.storage import cache_dir
from handlespec.core.caller import END
from handlespec.core.calls import Call
from handlespec.core.family import Move, Scene
from handlespec.core.step import Step

_RULES_IN_A_TRACE = 14
_MOVES_IN_A_RULE = 3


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

    def play(self, first: Move, rng: Random) -> None:
        """Hypothesis takes longer to draw a rule than a move takes, so a few more follow it."""
        family = self.run.spec.family
        for move in (first, *rng.choices(family.moves, k=_MOVES_IN_A_RULE - 1)):
            if self.sequences.deaths >= self.sequences.triage.deaths_to_bear():
                return
            self.scene.rng = rng
            for text in move(self.scene):
                self._make(family.call(text))
                if self.run.over:
                    break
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
        made_freely = step.call is END or step.call.op.name == "buffer"
        return not made_freely and self.sequences.score[self._class_of(step)] > 0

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


def play_moves(
    base: type[Any], shared: object, moves: Iterable[Move], examples: int, random_seed: int
) -> None:
    """Runs `base(shared)` as a machine with a rule for each move, which goes to its `play`."""
    # Most of Hypothesis's examples are earlier ones with a draw or two changed. Those would be
    # spent on the same calls again, if the draws alone decided the arguments.
    serial = count()
    # So no example repeats, and Hypothesis would take any error that it saw for a flaky one.
    errors: list[BaseException] = []

    def unless_stopped(action: Callable[..., None], *arguments: object) -> None:
        try:
            if not errors:
                action(*arguments)
        except BaseException as error:
            errors.append(error)

    def as_rule(move: Move) -> Callable[..., None]:
        def play(self: LockstepMachine, drawn: int) -> None:
            unless_stopped(self.play, move, Random(drawn << 32 | next(serial)))

        play.__name__ = move.__name__
        return rule(drawn=strategies.integers(0, (1 << 32) - 1))(play)

    members = {f"move_{move.__name__}": as_rule(move) for move in moves}
    members["teardown"] = lambda self: unless_stopped(base.teardown, self)
    machine = type(base.__name__, (base,), members)
    run_machine(lambda: machine(shared), examples, random_seed)
    if errors:
        raise errors[0]


def run_machine(
    make: Callable[[], RuleBasedStateMachine], examples: int, random_seed: int, raises: bool = False
) -> None:
    """A machine that `raises` its failures has them shrunk and printed by Hypothesis."""
    options = settings(
        settings.get_profile("default"),
        max_examples=examples,
        stateful_step_count=_RULES_IN_A_TRACE,
        phases=[Phase.generate, *[Phase.shrink] * raises],
        database=None,
        deadline=None,
        derandomize=False,
        verbosity=Verbosity.normal if raises else Verbosity.quiet,
        report_multiple_bugs=False,
        suppress_health_check=list(HealthCheck),
    )
    before = storage_directory(intent_to_write=False)
    set_hypothesis_home_dir(cache_dir() / "hypothesis")  # And not the user's folder.
    try:
        factory: Any = seed(random_seed)(lambda: make())
        run_state_machine_as_test(factory, settings=options)
    finally:
        set_hypothesis_home_dir(str(getattr(before, "path", before)))
