"""A family: the operations that its versions share, and how to choose calls for a search."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from pathlib import Path
from random import Random
from typing import Any

from handlespec.core.caller import COMMON_OPS, END
from handlespec.core.calls import Call, Op
from handlespec.core.errors import InputError, unknown
from handlespec.core.table import DESTROYED
from handlespec.core.world import FREED, World


@dataclass(frozen=True)
class Scope:
    """A part of a family's behaviour that is small enough to explore exhaustively."""

    name: str
    #: The objects, sizes and addresses in scope, for reports.
    description: str
    #: Tried in every state.
    calls: Sequence[str]
    #: The search begins after each of these.
    starts: Sequence[Sequence[str]] = ((),)
    #: Names that `calls`, `starts` and the tables treat alike.
    symmetric: Sequence[str] = ()
    #: A call that would make a record for which this is false is out of scope.
    within: Callable[[Any], bool] = lambda _: True
    #: No further depth is explored once there are this many states, at default effort.
    states: int = 20_000


def on_each(objects: Iterable[str], *templates: str) -> list[str]:
    """For a scope: each template with each object in place of its `{}`."""
    return [template.format(each) for each in objects for template in templates]


@dataclass
class Progress:
    """What a move may consult. The world is up to date after each call that it yields."""

    rng: Random
    world: World
    #: The place, such as `m0+0`, that the implementation gave for the last call, if it gave one
    #: in a block of its own and the call was made.
    shown: Callable[[], str | None]
    #: For moves to remember what they like, such as the shape of each tensor.
    notes: dict[str, Any] = field(default_factory=dict)
    _used: dict[str, int] = field(default_factory=dict)

    def fresh(self, letter: str) -> str:
        self._used[letter] = self._used.get(letter, -1) + 1
        return f"{letter}{self._used[letter]}"

    def alive(self, letter: str) -> list[str]:
        return [
            key
            for key, record in self.world.items()
            if key[0] == letter and key[1:].isdigit() and record.state not in (DESTROYED, FREED)
        ]

    def any(self, letter: str) -> list[str]:
        """One living object, or none."""
        alive = self.alive(letter)
        return alive and [self.rng.choice(alive)]


#: Yields a few related calls. Those that the specification does not allow are passed over.
CallGenerator = Callable[[Progress], Iterable[str]]


@dataclass(frozen=True, eq=False)
class Family:
    name: str
    own_ops: tuple[Op, ...]
    #: Calls that change nothing and are made after every other, by the prefix of the object that
    #: they ask about, whose key takes the place of `{}`. Those under "" are always made.
    probes: Mapping[str, tuple[str, ...]]
    #: The exhaustive scope for a number of objects.
    scopes: Callable[[int], Sequence[Scope]]
    generators: tuple[CallGenerator, ...]
    #: Plain traces at the boundaries that neither scopes nor chance can be trusted to meet.
    boundaries: Callable[[], Iterable[Sequence[str]]]
    #: A file of named traces without outcomes.
    scenarios: Path
    #: Shorter traces that may do what these calls do, where only the family can tell how.
    rewrites: Callable[[Sequence[Call]], Iterable[list[Call]]] = lambda _: ()

    @cached_property
    def ops(self) -> dict[str, Op]:
        return {op.name: op for op in (*self.own_ops, *COMMON_OPS)}

    @cached_property
    def call(self) -> Callable[[str], Call]:
        """Reads a call."""
        remembered = lru_cache(maxsize=1 << 14)(self._read)
        return lambda text: remembered(text) if len(text) < 400 else self._read(text)

    def _read(self, text: str) -> Call:
        if not (words := text.lower().split()):
            raise InputError("the call before '->' is missing")
        if words[0] not in self.ops:
            raise unknown(f"{self.name} operation", words[0], self.ops)
        return END if words == ["end"] else self.ops[words[0]].read(words[1:])

    def probes_of(self, name: str) -> list[Call]:
        """The probes of an object, or with "" those that belong to none."""
        templates = self.probes.get(name.rstrip("0123456789"), ())
        return [self.call(template.format(name)) for template in templates]
