"""Random traces with any shape, type, address and content, hundreds of objects and long histories.

There are a few kinds of trace, each with its share of the budget. With feedback from the target,
the numbers that it compares with become hints, and traces that reach new code are mutated.
"""

import time
from collections import deque
from collections.abc import Callable, Hashable, Sequence
from functools import cached_property, partial
from itertools import islice
from math import inf
from random import Random
from typing import Any

from handlecheck.engine.campaign import Campaign
from handlecheck.engine.oracle import Oracle
from handlecheck.options import Options
from handlecheck.sources.feedback import Corpus, Kept, save_trace, saved_traces
from handlecheck.sources.mutation import Mutant
from handlecheck.sources.repertoire import Repertoire
from handlecheck.sources.substitution import substitutions
from handlecheck.sources.swarm import Endurance, Swarm
from handlecheck.sources.writer import Writer, cost_of
from handlespec.core.boundaries import Tensor
from handlespec.core.calls import Call
from handlespec.core.palette import LARGEST_TENSOR, Palette

#: The largest tensors of a trace, in bytes. Small ones are cheap, so they get most traces.
_REACHES = (130, 520, 1100, 1100, 1100, 5000, 5000, 5000, 20_000, 70_000, 1 << 20, 1 << 22, 1 << 25)
_SMALL_REACHES = (64, 64, 300, 300, 300, 1100, 5000)
#: A compiler may have turned `<= 63` into `< 64`, so the neighbours have a turn too.
_ROLES: tuple[Callable[[Palette, int], Tensor], ...] = (
    *[lambda palette, number: palette.of_bytes(number)] * 3,
    *[lambda palette, number: palette.of_bytes(number + 1)] * 2,
    lambda palette, number: palette.of_bytes(number - 1),
    lambda palette, number: palette.of_bytes(4 * number, "float32"),
    *[Palette.with_extent] * 3,
)
#: What beginning and ending a trace costs, in calls.
_OVERHEAD = 15
_QUICK_CASE = 500
#: The search waits for feedback each time that it has spent this much.
_FEEDBACK_EVERY = 10_000


class WideSearch:
    """What it learns of the target carries over from one of its turns in a run to the next."""

    def __init__(self, oracle: Oracle, options: Options) -> None:
        self._oracle, self._options = oracle, options
        self._rng, self._corpus, self._endurance = Random(), Corpus(), Endurance()
        self._familiar: dict[Hashable, list[Any]] = {}
        self._rows: set[tuple[str, ...]] = set()
        self._trials: list[tuple[int, Callable[[Palette, int], Tensor]]] = []
        self._pending: deque[tuple[Kept, list[tuple[int, Call]]]] = deque()
        self._resumed, self._saved = False, 0
        self._instrumented = any("feedback" in each.offer.accepts for each in oracle.targets)
        self._shares: dict[Callable[[Campaign], Writer | None], float] = {
            self._lives: 0.5,
            self._loops: 0.27,
            self._history: 0.2,
            self._mutant: 0.25 if self._instrumented else 0.05,
            self._huge: 0.007,
            self._constant: 0.3,
            self._substitution: 0.4,
        }
        self._spent = dict.fromkeys(self._shares, 0.0)
        #: In calls.
        self._cost = 0.0

    def search(self, turn: int, calls: int, deadline: float | None, campaign: Campaign) -> str:
        """Until it has spent as much as so many calls cost, or else until the deadline."""
        self._rng.seed(f"{self._options.seed} {turn}")
        self._resume(campaign)
        # Costs go by what the memo knows, which must not depend on what was explored before.
        self._oracle.guides[0].predict.clear()
        until, unheard = self._cost + campaign.budget(calls), 0.0
        while not campaign.stopped:
            if time.monotonic() > deadline if deadline else self._cost >= until:
                break
            unheard += self._write_one(campaign)
            # Feedback, and a fault, should be heard of soon. But each wait idles the driver.
            if unheard > min(300 + self._cost / 3, _FEEDBACK_EVERY if self._instrumented else inf):
                unheard = 0
                self._settle(campaign)
        self._settle(campaign)
        covered = f"random traces of any shape, content and length: {campaign.spent:,} calls"
        if not self._instrumented:
            return covered
        corpus = self._corpus
        return f"{covered}; {len(corpus.kept):,} kept, {len(corpus.constants):,} constants seen"

    def boundaries(self, long: bool, campaign: Campaign) -> str | None:
        """The family's boundary cases: the quick ones, or the `long`. They are the first kept."""
        self._resume(campaign)
        family, effort = self._oracle.family, self._options.effort
        longest = max(campaign.budget(effort.wide_calls // 8), _QUICK_CASE)
        cases = (case for case in family.boundaries() if long == (len(case) > _QUICK_CASE))
        for number, texts in enumerate(islice(cases, 0, None, 1 if long else effort.stride)):
            if campaign.stopped:
                break
            self._run(campaign, list(map(family.call, texts[:longest])))
            if long or number.bit_count() == 1:  # So that a fault shows at once.
                campaign.settle()
        what = "long runs and crowds" if long else "boundaries of size, shape, alignment and number"
        return f"{what}: {campaign.spent:,} calls" if campaign.spent else None

    @cached_property
    def _repertoire(self) -> Repertoire:
        return Repertoire(self._oracle)

    def _run(self, campaign: Campaign, calls: list[Call]) -> None:
        hear = partial(self._corpus.hear, calls, _OVERHEAD + cost_of(calls), ())
        campaign.run(calls, False, hear, feedback=True)

    def _resume(self, campaign: Campaign) -> None:
        """Runs the saved corpus, from which the target's edges and constants are learnt again."""
        if self._options.corpus and not self._resumed:
            for calls in saved_traces(self._options.corpus, self._oracle.guides[0]):
                self._run(campaign, calls)
                if not self._instrumented:
                    self._corpus.keep(calls, _OVERHEAD + cost_of(calls))
            campaign.settle()
            self._saved = len(self._corpus.kept)
        self._resumed = True

    def _settle(self, campaign: Campaign) -> None:
        campaign.settle()
        if self._options.corpus:
            for kept in self._corpus.kept[self._saved :]:
                save_trace(self._options.corpus, self._oracle.guides[0], kept.calls)
            self._saved = len(self._corpus.kept)

    def _write_one(self, campaign: Campaign) -> float:
        """A trace of the kind that is furthest behind its share. Gives its cost."""
        kind = min(self._shares, key=lambda kind: self._spent[kind] / self._shares[kind])
        if not (writer := kind(campaign)):
            self._spent[kind] += 10 * _OVERHEAD
            return 0
        writer.survey(3 if kind in (self._history, self._loops) else 0)
        cost = writer.cost + _OVERHEAD
        self._spent[kind] += cost
        self._cost += cost
        # With no word from the target, what is new is judged by the specification's rows.
        if not self._instrumented and (rows := {s.rows[:2] for s in writer.steps} - self._rows):
            self._rows |= rows
            self._corpus.keep(writer.calls, cost)
        hear = partial(self._corpus.hear, writer.calls, cost, writer.palette.hints)
        campaign.submit(writer.trace, hear, feedback=True)
        return cost

    def _begin(
        self, campaign: Campaign, reach: int, crowd: int, hints: Sequence[int] = ()
    ) -> Swarm:
        repertoire = self._repertoire
        hints = hints or self._corpus.some_hints(self._rng)
        palette = Palette(self._rng, repertoire.dtypes, reach, hints, repertoire.largest)
        return Swarm(Writer(campaign.begin(), repertoire, palette, crowd))

    def _begin_long(self, campaign: Campaign, crowd: int) -> Swarm:
        """Most long traces share their values, so that the specification's memo knows each step."""
        swarm = self._begin(campaign, self._rng.choice(_SMALL_REACHES), crowd)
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

    def _lives(self, campaign: Campaign) -> Writer:
        """An object or a few, of any description. Being short, it is good to mutate."""
        swarm = self._begin(campaign, self._rng.choice(_REACHES), 100)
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

    def _constant(self, campaign: Campaign) -> Writer | None:
        """A constant that is new has its turn as a size, a count of elements and an extent."""
        if not self._trials and self._corpus.untried:
            constant = self._corpus.untried.pop()
            self._trials = [(constant, role) for role in _ROLES]
        if not self._trials:
            return None
        constant, role = self._trials.pop()
        swarm = self._begin(campaign, 1100, 100, [constant])
        palette = swarm.writer.palette
        palette.even_out()
        if (tensor := role(palette, constant)).size <= min(
            self._repertoire.largest, LARGEST_TENSOR
        ):
            palette.only, swarm.writer.thorough = tensor, role is _ROLES[0]
        self._live(swarm, 0)
        return swarm.writer

    def _history(self, campaign: Campaign) -> Writer:
        """A long mix of a few moves."""
        rng = self._rng
        swarm = self._begin_long(campaign, rng.choice((1, 2, 2, 3, 4, 8, 24, 300)))
        cost = rng.choice((200, 200, 400, 400, 400, 800, 800, 1500, 5000))
        if rng.random() < 0.6:
            swarm.settle_down()
        swarm.wander(cost)
        self._aftermath(swarm)
        return swarm.writer

    def _loops(self, campaign: Campaign) -> Writer:
        rng = self._rng
        swarm = self._begin_long(campaign, rng.choice((2, 3, 4, 8)))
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

    @property
    def _longest(self) -> float:
        """The most that one loop may cost. It grows with the run."""
        return 6000 + self._cost / 100

    def _mutant(self, campaign: Campaign) -> Writer | None:
        if not (parent := self._corpus.parent()):
            return None
        writer = self._mutate(campaign, parent, None)
        self._corpus.charge(writer.cost + _OVERHEAD)
        return writer

    def _substitution(self, campaign: Campaign) -> Writer | None:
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
        return self._mutate(campaign, parent, left.pop()) if left else None

    def _mutate(
        self, campaign: Campaign, parent: Kept, substitution: tuple[int, Call] | None
    ) -> Writer:
        hints = parent.hints if self._rng.random() < 0.8 else ()
        swarm = self._begin(campaign, self._rng.choice(_REACHES), 8, hints)
        writer = swarm.writer
        writer.palette.even_out()
        writer.probing, writer.checking = 1, 0.05
        Mutant(swarm, parent.calls, self._longest / 8).write(substitution)
        if name := writer.progress.pick(self._repertoire.tensor_letters):
            writer.check(name, writing=name not in writer.progress.notes)
            writer.ask(name)
        return writer

    def _huge(self, campaign: Campaign) -> Writer | None:
        """A tensor that must be refused or covered, and that nothing touches."""
        rng, most = self._rng, self._repertoire.largest // 2
        if "failures" not in self._repertoire.accepts or most <= 2 * LARGEST_TENSOR:
            return None
        hints = [hint for hint in self._corpus.constants if LARGEST_TENSOR < hint <= most]
        size = int(LARGEST_TENSOR * (most / LARGEST_TENSOR) ** rng.random())
        size = rng.choice(hints) + rng.randint(0, 1) if hints and rng.random() < 0.7 else size
        swarm = self._begin(campaign, 64, 3)
        writer, row = swarm.writer, 1 if size < 1 << 31 else 4096
        tensor = Tensor("uint8", (-(-size // row), row))
        writer.make(self._repertoire.family.call(f"fail size={tensor.size}"))
        if rng.random() < 0.5:
            swarm.open()
        writer.palette.only, writer.checking = tensor, 0
        swarm.open()
        return writer
