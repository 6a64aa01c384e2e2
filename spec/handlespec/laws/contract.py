"""A family's laws, and all that a search needs in order to try them."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass

from handlespec.core.family import CallGenerator, Scope
from handlespec.core.spec import Spec
from handlespec.laws.monitor import Monitor, Topic
from handlespec.laws.terms import Law

#: What an implementation does wherever the laws leave it a choice.
Profile = Mapping[Topic, str]


@dataclass(frozen=True)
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
    #: For what the family's own moves seldom do without breaking a duty.
    generators: tuple[CallGenerator, ...] = ()
    #: Traces that put each law to the test at least once, whatever the seed.
    scenarios: Callable[[], Iterable[list[str]]] = tuple
    #: The scope of proofs for a number of objects, if not the family's own.
    scopes: Callable[[int], Sequence[Scope]] | None = None
    #: Traces that between them show every choice, and how to put the result in words.
    survey: Callable[[], Iterable[list[str]]] = tuple
    describe: Callable[[Profile], Iterable[str]] = lambda _: ()
