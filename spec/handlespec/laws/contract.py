"""A family's laws, and all that a search needs in order to try them."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from handlespec.core.calls import Call
from handlespec.core.scope import Scope
from handlespec.core.spec import Spec
from handlespec.core.world import Readable, World
from handlespec.laws.monitor import BACKEND, Monitor, Topic
from handlespec.laws.records import Traits
from handlespec.laws.terms import Law

#: What an implementation does wherever the laws leave it a choice.
Profile = Mapping[Topic, str]


class Experiment(NamedTuple):
    """Finds a choice that the duties depend on. It may break them, so nothing in it is judged."""

    topic: Topic
    calls: tuple[str, ...]
    #: The choice, given the replies so far as there were any. None if they do not show it.
    answer: Callable[[Sequence[str]], str | None]


@dataclass(frozen=True, eq=False)
class Contract:
    monitor: type[Monitor]
    laws: tuple[Law, ...]
    #: Suggests calls to a search. Nothing is judged by it.
    guide: Spec
    #: Calls that change nothing of what the caller may do next.
    looks: frozenset[str]
    #: Calls that change nothing in the implementation, and show neither an address nor bytes.
    queries: frozenset[str] = frozenset()
    #: Operations about which the laws say nothing.
    ignored: frozenset[str] = frozenset()
    #: Asked of each new object, whose name takes the place of `{}`.
    introductions: tuple[str, ...] = ()
    #: Traces that put each law to the test at least once, whatever the seed.
    scenarios: Callable[[], Iterable[list[str]]] = tuple
    #: The scope of proofs for a number of objects, if not the family's own.
    scopes: Callable[[int], Sequence[Scope]] | None = None
    #: The profile is found by the experiments, then by the survey's dutiful traces.
    experiments: tuple[Experiment, ...] = ()
    survey: Callable[[], Iterable[list[str]]] = tuple
    describe: Callable[[Profile], Iterable[str]] = lambda _: ()
    #: What a caller knows of a backend that offers these operations and has this profile.
    backend: Callable[[Collection[str], Profile], Traits] = lambda _ops, _profile: Traits()
    #: The calls that do a proposed call's work on a backend that offers these operations.
    adapted: Callable[[Readable, Call, Collection[str]], list[Call]] = lambda _w, call, _o: [call]
    #: What to ask of these objects after a change, if not the family's own probes.
    own_probes: Callable[[Readable, Sequence[str]], list[Call]] | None = None

    def start(self, ops: Collection[str], profile: Profile) -> World:
        """What the caller knows when a trace begins."""
        return {BACKEND: self.backend(ops, profile)}

    def probes(self, world: Readable, names: Iterable[str]) -> list[Call]:
        """What to ask of these objects after a change. Any that breaks a duty is to be left out."""
        alive = [name for name in names if name and world.get(name)]
        if self.own_probes:
            return self.own_probes(world, alive)
        probes = (probe for name in ("", *alive) for probe in self.guide.family.probes_of(name))
        return [probe for probe in probes if probe.op.name not in self.ignored]
