"""The Hypothesis machine, for what tables cannot hold: any shape, type, offset and content."""

from collections.abc import Callable, Iterable
from itertools import count
from random import Random
from typing import Any

from hypothesis import HealthCheck, Phase, Verbosity, seed, settings, strategies
from hypothesis.configuration import set_hypothesis_home_dir, storage_directory
from hypothesis.stateful import RuleBasedStateMachine, rule, run_state_machine_as_test

from handlecheck.search.steered import Sequences, SteeredTrace
from handlecheck.storage import cache_dir
from handlespec.core.family import CallGenerator, Progress

_RULES_IN_A_TRACE = 14
_MOVES_IN_A_RULE = 3


class LockstepMachine(RuleBasedStateMachine):
    """Each rule is one of a family's moves, made on the specification and the implementation."""

    def __init__(self, sequences: Sequences) -> None:
        super().__init__()
        self._sequences = sequences
        self._begin()

    def _begin(self) -> None:
        self._trace = SteeredTrace(self._sequences)
        self._progress = Progress(Random(0), self._trace.run.world, self._trace.shown)

    def play(self, first: CallGenerator, rng: Random) -> None:
        """Hypothesis takes longer to draw a rule than a move takes, so a few more follow it."""
        family = self._trace.run.spec.family
        for move in (first, *rng.choices(family.generators, k=_MOVES_IN_A_RULE - 1)):
            if self._sequences.stuck:
                return
            self._progress.rng, run = rng, self._trace.run
            for text in move(self._progress):
                self._trace.make(family.call(text))
                if run.over:
                    break
            if not run.settle() or run.over:
                self.teardown()
                self._begin()

    def teardown(self) -> None:
        self._trace.finish()


def play_moves(
    base: type[Any], shared: object, moves: Iterable[CallGenerator], examples: int, random_seed: int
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

    def as_rule(move: CallGenerator) -> Callable[..., None]:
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
