"""The kinds of trace that follow up earlier ones, or what an instrumented target has said."""

from collections import deque
from collections.abc import Callable, Sequence
from random import Random

from handlecheck.engine.planner import Planner
from handlecheck.sources.corpus import Corpus
from handlecheck.sources.kinds import REACHES, Kinds
from handlecheck.sources.misses import corrections
from handlecheck.sources.mutation import Mutant
from handlecheck.sources.rarity import Way
from handlecheck.sources.repertoire import Repertoire
from handlecheck.sources.substitution import COMMON, substitutions
from handlecheck.sources.writer import Writer
from handlespec.core.boundaries import Tensor
from handlespec.core.caller import END
from handlespec.core.calls import READ, WRITE, Call
from handlespec.core.palette import LARGEST_TENSOR, Palette

#: A compiler may have turned `<= 63` into `< 64`, so the neighbours have a turn too.
_ROLES: tuple[Callable[[Palette, int], Tensor], ...] = (
    *[lambda palette, number: palette.of_bytes(number)] * 5,
    *[lambda palette, number: palette.of_bytes(number + 1)] * 2,
    lambda palette, number: palette.of_bytes(number - 1),
    lambda palette, number: palette.of_bytes(4 * number, "float32"),
    *[Palette.with_extent] * 3,
)
#: In calls. A longer way is followed by an aftermath, and a longer one still is seldom probed.
_SHORT, _LONG = 25, 50
_COST_OF_A_MISS = 600
#: If it was a copy that missed, a smaller tensor than this is copied whole again.
_THOROUGH_BYTES = 1 << 18

_Substitutions = tuple[Way, list[tuple[int, Call]]]


def _tensor_of(calls: Sequence[Call]) -> Tensor | None:
    """That of the last call's object."""
    makers = (call for call in calls if call.made == calls[-1].subject and call.described_bytes)
    maker = next((call for call in makers if call.args.get("dtype")), None)
    return Tensor(maker.args["dtype"], maker.args["shape"]) if maker else None


class GuidedKinds(Kinds):
    def __init__(
        self, begin: Callable[[], Planner], repertoire: Repertoire, corpus: Corpus, rng: Random
    ) -> None:
        super().__init__(begin, repertoire, corpus, rng)
        self._roles: list[tuple[int, Callable[[Palette, int], Tensor]]] = []
        self._corrections: list[tuple[Way, int, Call]] = []
        #: Chance would seldom do the work of those in the first.
        self._urgent: deque[_Substitutions] = deque()
        self._others: deque[_Substitutions] = deque()

    def constant(self) -> Writer | None:
        """A constant that is new has its turn as a size, a count of elements and an extent."""
        if not self._roles and self._corpus.untried:
            constant = self._corpus.untried.pop()
            self._roles = [(constant, role) for role in _ROLES]
        if not self._roles:
            return None
        constant, role = self._roles.pop()
        swarm = self._begin(1100, 100, [constant])
        palette = swarm.writer.palette
        palette.even_out()
        tensor = role(palette, constant)
        if tensor.size <= min(self._repertoire.largest, LARGEST_TENSOR):
            palette.only, swarm.writer.thorough = tensor, role is _ROLES[0]
        self._live(swarm, 0)
        swarm.writer.thorough = False
        swarm.go_on(2)
        return swarm.writer

    def resized_walk(self) -> Writer | None:
        """A walk meets every row about equally often, but only ever on a few tiny tensors."""
        if not self._corpus.walks:
            return None
        calls = [
            call for call in self._rng.choice(self._corpus.walks).proposed() if call is not END
        ]
        swarm = self._begin(self._rng.choice(REACHES[:-3]), 1000)
        writer = swarm.writer
        writer.probing, writer.checking, writer.palette.kinship = 1, 0, 0.6
        Mutant(swarm, calls, 0).resize()
        writer.check(writer.progress.pick(self._repertoire.tensor_letters), writing=True)
        return writer

    def mutant(self) -> Writer | None:
        """Goes back to a place that few traces have reached, by another way or to go further."""
        way = self._corpus.places.rarest(self._rng)
        if not (way and way.calls):
            return None
        is_tried_elsewhere = len(way.calls) < _LONG and self._rng.random() < 0.2
        if is_tried_elsewhere and (tensor := _tensor_of(way.calls)):
            return self._other_lives(tensor)
        return self._mutate(way, Mutant.vary)

    def _other_lives(self, tensor: Tensor) -> Writer:
        """It may be the description that is rare, and that goes wrong only in some storage."""
        swarm = self._begin_lean(1100)
        palette = swarm.writer.palette
        for _ in range(3):
            palette.only = palette.one((tensor, palette.nudged(tensor)))
            swarm.open()
            swarm.writer.glance()
        return swarm.writer

    def climb(self) -> Writer | None:
        """Repeats what brought a count nearer to its limit, until that is passed."""
        if not (climb := self._corpus.climbs.take(self._longest + self.spent / 2)):
            return None
        return self._mutate(climb.way, lambda mutant: mutant.climb(climb.body, climb.rounds))

    def correction(self) -> Writer | None:
        """Changes the argument that kept a comparison from an outcome that it has never had."""
        while not self._corrections:
            if not (miss := self._corpus.misses.take(self._longest / 4)):
                return self.substitution()  # A target may name only its constants.
            changes = corrections(miss, self._repertoire.dtypes)
            most = min(len(changes), 1 + int(_COST_OF_A_MISS / miss.cost))
            self._corrections = [(miss.way, *each) for each in self._rng.sample(changes, most)]
        way, at, call = self._corrections.pop()
        thorough = call.described_bytes < _THOROUGH_BYTES
        return self._mutate(way, lambda mutant: mutant.substitute(at, call), thorough)

    def substitution(self) -> Writer | None:
        """Each way that has hints takes its turn, until they have been in every place."""
        while self._corpus.unsubstituted:
            way, are_new = self._corpus.unsubstituted.pop()
            palette = Palette(self._rng, self._repertoire.dtypes)
            changes = substitutions(way.calls, way.hints, palette, not way.is_whole)
            is_urgent = are_new and max(way.hints) > COMMON
            (self._urgent if is_urgent else self._others).appendleft((way, changes))
        pending = self._urgent if self._rng.random() < 0.75 else self._others
        if not (pending := pending or self._urgent or self._others):
            return None
        way, left = pending.popleft()
        if len(left) > 1:
            pending.append((way, left))
        return self._mutate(way, lambda mutant: mutant.substitute(*left.pop())) if left else None

    def _mutate(self, way: Way, write: Callable[[Mutant], None], thorough: bool = False) -> Writer:
        hints = way.hints if self._rng.random() < 0.6 else ()
        swarm = self._begin(self._rng.choice(REACHES), 1000, hints)
        writer, palette = swarm.writer, swarm.writer.palette
        palette.even_out()
        palette.kinship, writer.checking = 0.6, 0.05
        writer.probing = palette.one((0, 0.3, 1)) if len(way.calls) < _LONG else 0.03
        writer.thorough = thorough and way.calls[-1].op.effect in (READ, WRITE)
        write(Mutant(swarm, way.calls, self._longest / 8))
        writer.thorough = False
        if name := writer.progress.pick(self._repertoire.tensor_letters):
            writer.check(name, writing=name not in writer.progress.notes)
            writer.ask(name)
        if len(writer.calls) > _SHORT and palette.chance(0.7):
            self._aftermath(swarm)
        return writer
