"""The searches that make up a conformance run of one implementation against one specification."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import cycle, islice
from random import Random
from zlib import crc32

from handlecheck.collector import collecting_rarely
from handlecheck.compare.dialogue import Dialogue
from handlecheck.compare.lockstep import Conformance, Lockstep
from handlecheck.engine.finding import Signature
from handlecheck.engine.triage import Tally, Triage
from handlecheck.model.cache import graph_of, key_of, remembered, scopes_of
from handlecheck.options import Options
from handlecheck.search.opening import Opening
from handlecheck.search.steered import Sequences, SteeredTrace
from handlecheck.search.stock import Stock, stock_of
from handlecheck.search.tour import Tour, run
from handlecheck.sources.crossover import Blender
from handlecheck.sources.walks import Batch, Walker
from handlecheck.targets.target import Target
from handlespec import InputError, Spec
from handlespec.core.caller import END
from handlespec.core.calls import Call
from handlespec.core.family import Scope


def same_family(spec: Spec, target: Target) -> None:
    if spec.family is not target.offer.family:
        raise InputError(
            f"{spec.name} is of the {spec.family.name} family, "
            f"and {target.name} of the {target.offer.family.name} family"
        )


@dataclass
class Check:
    spec: Spec
    target: Target
    options: Options
    accepted: Sequence[Signature] | None = None

    def __post_init__(self) -> None:
        same_family(self.spec, self.target)
        options = self.options
        self.oracle = Conformance(self.spec, self.target, options.misuse)
        self.triage = Triage(self.oracle, self.target, self.accepted)
        self.scopes = scopes_of(self.spec.family, options.objects, options.effort.reach)
        self._tours: dict[str, Tour | None] = {}

    def story(self, calls: Sequence[Call], probing: bool = True) -> Tally:
        """These calls, then the end of the trace."""
        tally = Tally()
        self._tell(calls, probing, tally)
        return tally

    def sweep(self) -> Tally:
        family, tally, deaths = self.spec.family, Tally(), 0
        for texts in islice(family.boundaries(), 0, None, self.options.effort.sweep_stride):
            deaths += self._tell(list(map(family.call, texts)), False, tally)
            if deaths >= self.triage.deaths_to_bear():
                break
        covered = f"boundaries of size, shape, alignment and number: {tally.checked:,} calls"
        tally.coverage.append(covered)
        return tally

    def _tell(self, calls: Sequence[Call], probing: bool, tally: Tally) -> bool:
        """Says whether the driver died when it should not have."""
        failure = next(self.oracle.failures([*calls, END], probing), None)
        last = self.oracle.last
        steps = last.steps[: len(failure.calls)] if failure else last.steps
        tally.count(steps, min(len(steps), last.calls_made), last.judge)
        if not failure:
            return False
        self.target.expect(failure.symptom.actual)
        self.triage.consider(tally, failure)
        return last.dialogue.died

    @collecting_rarely()
    def wander(self, shard: int) -> Tally:
        """Random walks through each scope in turn."""
        tally, budget = Tally(), self.options.effort.walk_calls
        if shard == 0:
            opening = Opening(self.spec, self.target, self._stock, tally)
            opening.play(self.options.seed, budget // 4, self.triage)
        tours = [tour for scope in self.scopes if (tour := self._tour(scope, f"walks {shard}"))]

        scale = 1 + budget / 500_000
        tours.sort(key=lambda tour: -len(tour.graph.next))

        def batches() -> Iterator[tuple[Tour, Batch]]:
            # Small batches first, so that a fault shows at once.
            for number, tour in enumerate(cycle(tours)):
                if tally.checked >= budget or number > budget / 500 or all(t.stuck for t in tours):
                    return
                largest = min(512, budget // 300, int(tour.walker.share * scale) + 8)
                if not tour.stuck:
                    yield (
                        tour,
                        tour.walker.wander(min(96 * (1 + number // len(tours)), largest)),
                    )

        run(self.target, batches(), tally, self.options.jobs)
        tally.coverage.append(f"random walks through {len(tours)} scopes: {tally.checked:,} calls")
        return tally

    @collecting_rarely()
    def blend(self, shard: int) -> Tally:
        tally = Tally()
        sequences, rng = self._sequences(tally), Random(self.options.seed * 1000 + shard)
        blends = Blender(self._stock.walks(self.spec.family), rng)
        for calls in islice(blends, self.options.effort.blends):
            if sequences.stuck:
                break
            trace = SteeredTrace(sequences)
            for call in calls:
                trace.make(call)
            trace.finish()
        tally.coverage.append(f"walks of different scopes, blended: {tally.checked:,} calls")
        return tally

    @collecting_rarely()
    def cover(self, scope: Scope) -> Tally:
        tally = Tally()
        if tour := self._tour(scope, "cover"):
            tour.cover(tally, self.options.effort.cover_calls, self.options.jobs)
        return tally

    def generate(self, shard: int) -> Tally:
        from handlecheck.search import stateful

        tally, examples = Tally(), self.options.effort.examples
        sequences = self._sequences(tally)
        moves, seed = self.spec.family.generators, self.options.seed * 1000 + shard
        stateful.play_moves(stateful.LockstepMachine, sequences, moves, examples, seed)
        tally.coverage.append(f"Hypothesis, any shape, type and content: {tally.checked:,} calls")
        return tally

    def _sequences(self, tally: Tally) -> Sequences:
        def begin() -> Lockstep:
            return Lockstep(self.spec, Dialogue(self.target), self.options.misuse)

        return Sequences(begin, self.triage, tally)

    @cached_property
    def _stock(self) -> Stock:
        def make() -> Stock:
            tours = (self._tour(scope, "stock") for scope in self.scopes)
            return stock_of([Walker(tour.graph, [offer], False) for tour in tours if tour])

        offer = self.target.offer
        key = key_of([self.spec], self.scopes, self.options.misuse, "stock", sorted(offer.ops))
        return remembered(key, make)

    def _tour(self, scope: Scope, purpose: str) -> Tour | None:
        if scope.name not in self._tours:
            graph = graph_of([self.spec], scope, self.options.misuse)
            self._tours[scope.name] = None
            if graph:
                walker = Walker(graph, [self.target.offer], self.options.misuse)
                self._tours[scope.name] = Tour(self.spec, self.target, walker, self.triage)
        if tour := self._tours[scope.name]:
            tour.walker.seed(self.options.seed, crc32(f"{scope.name} {purpose}".encode()))
        return tour
