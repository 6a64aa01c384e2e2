"""The kinds of trace that the wide search writes, each aimed at one kind of fault."""

from collections import deque
from collections.abc import Callable, Hashable, Sequence
from random import Random
from typing import Any

from handlecheck.engine.planner import Planner
from handlecheck.sources.feedback import Corpus, Kept
from handlecheck.sources.mutation import Mutant
from handlecheck.sources.repertoire import Repertoire
from handlecheck.sources.substitution import substitutions
from handlecheck.sources.swarm import Endurance, Swarm
from handlecheck.sources.writer import Writer
from handlespec.core.boundaries import Tensor
from handlespec.core.calls import Call
from handlespec.core.palette import LARGEST_TENSOR, Palette

#: The largest tensors of a trace, in bytes. Small ones are cheap, so they get most traces.
_REACHES = (130, 520, 1100, 1100, 1100, 5000, 5000, 5000, 20_000, 70_000, 1 << 20, 1 << 22, 1 << 25)
_SMALL_REACHES = (64, 64, 300, 300, 300, 1100, 5000)
#: A compiler may have turned `<= 63` into `< 64`, so the neighbours have a turn too.
_ROLES: tuple[Callable[[Palette, int], Tensor], ...] = (
    *[lambda palette, number: palette.of_bytes(number)] * 5,
    *[lambda palette, number: palette.of_bytes(number + 1)] * 2,
    lambda palette, number: palette.of_bytes(number - 1),
    lambda palette, number: palette.of_bytes(4 * number, "float32"),
    *[Palette.with_extent] * 3,
)


class Kinds:
    """Each public method writes one trace, or gives None if it has nothing to try."""

    def __init__(
        self, begin: Callable[[], Planner], repertoire: Repertoire, corpus: Corpus, rng: Random
    ) -> None:
        self._begin_trace, self._repertoire, self._corpus, self._rng = (
            begin,
            repertoire,
            corpus,
            rng,
        )
        #: What the run has cost so far.
        self.spent = 0.0
        self._endurance = Endurance()
        self._familiar: dict[Hashable, list[Any]] = {}
        self._trials: list[tuple[int, Callable[[Palette, int], Tensor]]] = []
        self._pending: deque[tuple[Kept, list[tuple[int, Call]]]] = deque()

    def _begin(self, reach: int, crowd: int, hints: Sequence[int] = ()) -> Swarm:
        repertoire = self._repertoire
        hints = hints or self._corpus.some_hints(self._rng)
        palette = Palette(self._rng, repertoire.dtypes, reach, hints, repertoire.largest)
        return Swarm(Writer(self._begin_trace(), repertoire, palette, crowd))

    def _begin_long(self, crowd: int) -> Swarm:
        """Most long traces share their values, so that the specification's memo knows each step."""
        swarm = self._begin(self._rng.choice(_SMALL_REACHES), crowd)
        if self._rng.random() < 0.01:
            self._familiar = {}
        if self._rng.random() < 0.8:
            palette = swarm.writer.palette
            palette.familiar, palette.colours = self._familiar, min(palette.colours, 3)
        swarm.writer.checking /= 3
        for _ in range(self._rng.choice((1, 1, 2, 3))):
            swarm.open()
            swarm.go_on(self._rng.choice((0, 1, 3)))
        return swarm

    def lives(self) -> Writer:
        """An object or a few, of any description. Being short, it is good to mutate."""
        swarm = self._begin(self._rng.choice(_REACHES), 100)
        palette = swarm.writer.palette
        if palette.chance(0.8):
            palette.even_out()
        for _ in range(palette.one((1, 1, 1, 2, 2, 2, 4))):
            self._live(swarm, palette.one((0, 0, 2, 4, 6, 10)))
        return swarm.writer

    def _live(self, swarm: Swarm, changes: int) -> None:
        """A new object goes through a few states, and is checked closely."""
        writer, palette, repertoire = swarm.writer, swarm.writer.palette, self._repertoire
        writer.probing, writer.checking, writer.progress.focus = 1, 0.15, 0.85
        bare = changes and repertoire.makers and palette.chance(0.5)
        writer.play(palette.one(repertoire.makers if bare else repertoire.openings))
        swarm.go_on(changes)
        if name := writer.progress.pick(repertoire.tensor_letters):
            writer.check(name, writing=True)
            writer.ask(name)
            if palette.chance(0.3):
                writer.play(palette.one(repertoire.moves))
                writer.check(name, writing=palette.chance(0.5))

    def constant(self) -> Writer | None:
        """A constant that is new has its turn as a size, a count of elements and an extent."""
        if not self._trials and self._corpus.untried:
            constant = self._corpus.untried.pop()
            self._trials = [(constant, role) for role in _ROLES]
        if not self._trials:
            return None
        constant, role = self._trials.pop()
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

    def history(self) -> Writer:
        """A long mix of a few moves."""
        rng = self._rng
        swarm = self._begin_long(rng.choice((1, 2, 2, 3, 4, 8, 24, 300)))
        cost = rng.choice((200, 200, 400, 400, 400, 800, 800, 1500, 5000))
        if rng.random() < 0.6:
            swarm.settle_down()
        swarm.wander(cost)
        self._aftermath(swarm)
        return swarm.writer

    def loops(self) -> Writer:
        rng = self._rng
        swarm = self._begin_long(rng.choice((2, 3, 4, 8)))
        for _ in range(rng.choice((1, 2, 3, 4))):
            swarm.loop(self._endurance, self._longest)
            swarm.writer.survey(2)
            swarm.go_on(rng.choice((0, 2, 4)))
        self._aftermath(swarm)
        return swarm.writer

    def _aftermath(self, swarm: Swarm) -> None:
        """Calls of every kind, which would show what a long history has done."""
        writer = swarm.writer
        writer.survey(4)
        writer.progress.crowd, writer.checking = 1000, 0.2
        swarm.go_on(4)
        for _ in range(writer.palette.one((1, 1, 3))):
            self._live(swarm, 1)
        writer.survey(3)

    @property
    def _longest(self) -> float:
        """The most that one loop may cost. It grows with the run."""
        return 6000 + self.spent / 100

    def mutant(self) -> Writer | None:
        if not (parent := self._corpus.parent()):
            return None
        writer = self._mutate(parent, None)
        self._corpus.charge(writer.cost)
        return writer

    def substitution(self) -> Writer | None:
        """Each kept trace that has hints takes its turn, until they have been in every place."""
        while self._corpus.unsubstituted:
            parent = self._corpus.unsubstituted.pop()
            palette = Palette(self._rng, self._repertoire.dtypes)
            self._pending.appendleft((parent, substitutions(parent.calls, parent.hints, palette)))
        if not self._pending:
            return None
        parent, left = self._pending.popleft()
        if len(left) > 1:
            self._pending.append((parent, left))
        return self._mutate(parent, left.pop()) if left else None

    def _mutate(self, parent: Kept, substitution: tuple[int, Call] | None) -> Writer:
        hints = parent.hints if self._rng.random() < 0.8 else ()
        swarm = self._begin(self._rng.choice(_REACHES), 8, hints)
        writer = swarm.writer
        writer.palette.even_out()
        writer.probing, writer.checking = 1, 0.05
        Mutant(swarm, parent.calls, self._longest / 8).write(substitution)
        if name := writer.progress.pick(self._repertoire.tensor_letters):
            writer.check(name, writing=name not in writer.progress.notes)
            writer.ask(name)
        return writer

    def huge(self) -> Writer | None:
        """A tensor that must be refused or covered, and that nothing touches."""
        rng, most = self._rng, self._repertoire.largest // 2
        if "failures" not in self._repertoire.accepts or most <= 2 * LARGEST_TENSOR:
            return None
        hints = [hint for hint in self._corpus.constants if LARGEST_TENSOR < hint <= most]
        size = int(LARGEST_TENSOR * (most / LARGEST_TENSOR) ** rng.random())
        size = rng.choice(hints) + rng.randint(0, 1) if hints and rng.random() < 0.7 else size
        swarm = self._begin(64, 3)
        writer, row = swarm.writer, 1 if size < 1 << 31 else 4096
        tensor = Tensor("uint8", (-(-size // row), row))
        writer.make(self._repertoire.family.call(f"fail size={tensor.size}"))
        if rng.random() < 0.5:
            swarm.open()
        writer.palette.only, writer.checking = tensor, 0
        swarm.open()
        return writer
