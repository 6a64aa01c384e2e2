"""The Hypothesis machine for the laws: any shape, type, offset and content."""

from random import Random

from hypothesis.stateful import RuleBasedStateMachine

from handlecheck.laws.search import Hunt
from handlecheck.search.stateful import play_moves
from handlespec.core.family import CallGenerator, Progress
from handlespec.core.outcomes import UNSUPPORTED

_OWN_SHARE = 0.25


class LawMachine(RuleBasedStateMachine):
    """Moves choose their arguments by the world of the guide, which follows the calls made."""

    def __init__(self, hunt: Hunt) -> None:
        super().__init__()
        self._hunt, self._guide = hunt, hunt.oracle.book.guide
        self._begin()

    def _begin(self) -> None:
        self._trial = self._hunt.begin()
        self._progress = Progress(Random(0), {}, self._trial.shown)

    def play(self, move: CallGenerator, rng: Random) -> None:
        """A family's moves often break a duty, so the laws' own are mixed in."""
        own = self._hunt.oracle.book.generators
        self._play(move, rng)
        if own and rng.random() < _OWN_SHARE:
            self._play(rng.choice(own), rng)

    def _play(self, move: CallGenerator, rng: Random) -> None:
        if self._hunt.stuck:
            return
        trial, self._progress.rng = self._trial, rng
        for call in map(self._guide.family.call, move(self._progress)):
            at = len(trial.calls)
            made = trial.add_and_probe(call) and trial.dialogue.replies[at : at + 1] != [
                UNSUPPORTED
            ]
            if made and not call.shown_block:
                self._guide.step(self._progress.world, call)
            if trial.over:
                self.teardown()
                self._begin()
                return

    def teardown(self) -> None:
        if self._trial.calls:
            self._hunt.finish(self._trial)


def generate(hunt: Hunt, examples: int, seed: int) -> None:
    book = hunt.oracle.book
    play_moves(LawMachine, hunt, (*book.guide.family.generators, *book.generators), examples, seed)
