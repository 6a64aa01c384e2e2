"""The kinds of trace that the wide search writes from scratch, each aimed at one kind of fault."""

from collections.abc import Callable, Hashable, Sequence
from itertools import islice
from random import Random
from typing import Any

from handlecheck.engine.planner import Planner
from handlecheck.sources.corpus import Corpus
from handlecheck.sources.repertoire import Repertoire
from handlecheck.sources.swarm import Endurance, Swarm
from handlecheck.sources.writer import Writer
from handlespec.core import limits
from handlespec.core.boundaries import Tensor
from handlespec.core.calls import Call
from handlespec.core.palette import LARGEST_TENSOR, USUAL_AXES, Palette

#: The largest tensors of a trace, in bytes. Small ones are cheap, so they get most traces.
REACHES = (130, 520, 1100, 1100, 1100, 5000, 5000, 5000, 20_000, 70_000, 1 << 20, 1 << 22, 1 << 25)
_TRIAL_REACHES = (16, 64, 64, 130, 130, 300, 520, 1100, 1100, 5000, 20_000, 200_000)
_SERVICE_REACHES = (64, 130, 300, 300, 1100, 1100, 5000, 20_000, 200_000)
_SMALL_REACHES = (64, 64, 300, 300, 300, 1100, 5000)


class Kinds:
    """Each public method writes one trace, or gives None if it has nothing to try."""

    def __init__(
        self, begin: Callable[[], Planner], repertoire: Repertoire, corpus: Corpus, rng: Random
    ) -> None:
        self._begin_trace, self._repertoire = begin, repertoire
        self._corpus, self._rng = corpus, rng
        #: What the run has cost so far.
        self.spent = 0.0
        #: The highest rank that the target takes.
        self.most_axes = USUAL_AXES
        self._endurance = Endurance()
        self._familiar: dict[str, dict[Hashable, list[Any]]] = {}

    def _values_of(self, kind: str, renewal: float = 0) -> dict[Hashable, list[Any]]:
        """Traces of one kind share their values, so that the specification's memo knows each step.

        `renewal` is the chance that they are given up for new ones.
        """
        if kind not in self._familiar or self._rng.random() < renewal:
            self._familiar[kind] = {}
        return self._familiar[kind]

    def _begin(self, reach: int, crowd: int, hints: Sequence[int] = ()) -> Swarm:
        repertoire = self._repertoire
        hints = hints or self._corpus.some_hints(self._rng)
        palette = Palette(self._rng, repertoire.dtypes, reach, hints, repertoire.largest)
        palette.most_axes = self.most_axes
        return Swarm(Writer(self._begin_trace(), repertoire, palette, crowd))

    def _begin_lean(self, reach: int) -> Swarm:
        """Each value is a trial of its own, and nothing is looked at unasked."""
        writer = (swarm := self._begin(reach, 1000)).writer
        writer.palette.even_out()
        writer.probing, writer.checking, writer.progress.focus = 0, 0, 1
        return swarm

    def _begin_long(self, crowd: int) -> Swarm:
        swarm = self._begin(self._rng.choice(_SMALL_REACHES), crowd)
        if self._rng.random() < 0.8:
            palette = swarm.writer.palette
            palette.familiar = self._values_of("long", renewal=0.01)
            palette.colours = min(palette.colours, 3)
        swarm.writer.checking /= 3
        for _ in range(self._rng.choice((1, 1, 2, 2))):
            swarm.open()
            swarm.go_on(self._rng.choice((0, 1, 3)))
        return swarm

    def lives(self) -> Writer:
        """An object or a few, of any description. Being short, it is good to mutate."""
        swarm = self._begin(self._rng.choice(REACHES), 100)
        palette = swarm.writer.palette
        if palette.chance(0.8):
            palette.even_out()
        for _ in range(palette.one((1, 1, 1, 2, 2, 2, 4))):
            self._live(swarm, palette.one((0, 0, 2, 4, 6, 10)))
        return swarm.writer

    def _live(self, swarm: Swarm, changes: int) -> None:
        """A new object goes through a few states, and is checked closely."""
        writer, palette, repertoire = swarm.writer, swarm.writer.palette, self._repertoire
        writer.probing, writer.checking, writer.progress.focus = 0.3, 0.15, 0.85
        bare = changes and repertoire.makers and palette.chance(0.5)
        writer.play(palette.one(repertoire.makers if bare else repertoire.openings))
        swarm.go_on(changes)
        if name := writer.progress.pick(repertoire.tensor_letters):
            writer.check(name, writing=True)
            writer.ask(name)
            if palette.chance(0.3):
                writer.play(palette.one(repertoire.moves))
                writer.check(name, writing=palette.chance(0.5))

    def trials(self) -> Writer:
        """One move again and again, each time with new values and only the calls that show them."""
        swarm = self._begin_lean(self._rng.choice(_TRIAL_REACHES))
        writer, palette, repertoire = swarm.writer, swarm.writer.palette, self._repertoire
        move = palette.one(repertoire.on_trial)
        is_opening = move in repertoire.openings
        for _ in range(palette.one((4, 8, 12) if is_opening else (1, 2, 3))):
            swarm.open()
            if is_opening:
                writer.glance()
                continue
            for _ in range(palette.one((3, 6, 10))):
                writer.play(move)
                writer.glance()
        return writer

    def medley(self) -> Writer:
        """A few objects of middling sizes that share pools and addresses, under any calls at all.

        The scopes have fewer objects or tinier tensors, and a history goes in one direction.
        """
        rng, repertoire = self._rng, self._repertoire
        swarm = self._begin(rng.choice((130, 300, 300, 1100)), rng.choice((3, 4, 4, 6, 9)))
        writer, palette = swarm.writer, swarm.writer.palette
        palette.familiar = self._values_of("medley", renewal=0.08)
        palette.colours = rng.choice((2, 3))
        writer.probing, writer.checking, writer.progress.focus = 0.5, 0, 0.3
        moves = [*repertoire.single, *rng.choices(repertoire.single, k=2) * 3]
        for _ in range(rng.choice((15, 30, 50))):
            objects = sum(len(writer.progress.alive(letter)) for letter in repertoire.letters)
            if objects < writer.progress.crowd and palette.chance(1 / (1 + objects)):
                writer.play(palette.one(repertoire.makers + repertoire.openings))
            else:
                writer.play(palette.one(moves))
        writer.survey(4)
        return writer

    def service(self) -> Writer | None:
        """A long life of routines, which only the family knows how to make quickly."""
        writer = self._begin(0, 0).writer
        writer.palette.familiar = self._values_of("service", renewal=0.05)
        return self._serve(writer, self._rng.choice((600, 1200, 2400)))

    def varied_service(self) -> Writer | None:
        writer = self._begin_lean(self._rng.choice(_SERVICE_REACHES)).writer
        return self._serve(writer, self._rng.choice((200, 500, 1000, 1500)))

    def _serve(self, writer: Writer, length: int) -> Writer | None:
        family = self._repertoire.family
        if not family.service:
            return None
        # The first are short, or a small budget would have nothing left for the other kinds.
        length = min(length, 200 + int(self.spent / 25))
        for text in islice(family.service(writer.palette), length):
            if writer.over:
                break
            writer.add(family.call(text))
        return writer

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
        """A few calls on objects that stay, over and over, and then something else."""
        rng, swarm = self._rng, self._begin_long(4)
        writer = swarm.writer
        writer.probing, writer.checking = writer.probing / 2, 0
        for _ in range(rng.choice((3, 5, 8))):
            swarm.loop(self._endurance, self._longest / 2)
            for _ in range(rng.choice((1, 1, 2))):
                swarm.go_on(rng.choice((0, 1, 1, 2)))
                writer.check(writer.progress.pick(self._repertoire.tensor_letters), writing=True)
        writer.survey(2)
        return writer

    def crowds(self) -> Writer:
        """One life many times over, and then a call on each of the objects."""
        rng, swarm = self._rng, self._begin_long(1000)
        palette = swarm.writer.palette
        swarm.writer.probing /= 4
        if rng.random() < 0.6:  # The memo knows the lives of this one from other traces.
            palette.only = self._values_of("long").get("tensor", [None])[0]
        for _ in range(rng.choice((1, 1, 2))):
            swarm.loop(self._endurance, self._longest, of_lives=True)
            for _ in range(rng.choice((0, 1, 1, 2))):
                swarm.go_on(rng.choice((0, 0, 2)))
                swarm.sweep()
            swarm.take_stock()
        palette.only = None
        self._live(swarm, 1)
        swarm.writer.survey(2)
        return swarm.writer

    def _aftermath(self, swarm: Swarm) -> None:
        """Calls of every kind, which would show what a long history has done.

        The dearer that was, the more is made of it.
        """
        writer, palette = swarm.writer, swarm.writer.palette
        until = writer.cost + min(writer.cost * 0.4, 1000)
        writer.progress.crowd, writer.checking, writer.probing = 1000, 0.4, 0.5
        while True:
            writer.survey(2)
            swarm.go_on(2)
            writer.play(palette.one(self._repertoire.moves))
            if writer.cost > until or writer.over:
                break
            if palette.chance(0.3):
                self._live(swarm, 1)
                writer.progress.focus = 0.3
        swarm.take_stock()

    @property
    def _longest(self) -> float:
        """The most that one loop may cost. It grows with the run."""
        return 6000 + self.spent / 100

    def of_highest_rank(self) -> list[Call]:
        """The calls up to one that describes a tensor with as many axes as a trace can give."""
        swarm = self._begin(64, 1)
        swarm.writer.palette.only = Tensor(self._repertoire.dtypes[0], (2,) * limits.RANK)
        swarm.open()
        calls = swarm.writer.calls
        return calls[: next((at + 1 for at, call in enumerate(calls) if call.described_bytes), 0)]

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
