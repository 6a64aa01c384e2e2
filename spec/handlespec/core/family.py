"""A family: the operations that its versions share, and how to choose calls for a search."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from functools import cached_property, lru_cache, partial
from pathlib import Path
from typing import Any

from handlespec.core.caller import COMMON_OPS, END
from handlespec.core.calls import REQUIRED, WORD, Call, Effect, Op
from handlespec.core.defaults import default_boundaries, default_scopes
from handlespec.core.errors import InputError, located, unknown
from handlespec.core.generators import CallGenerator
from handlespec.core.palette import Palette
from handlespec.core.scope import Scope

#: Stands for a part that is derived from the operations.
_DERIVED: Any = None


@dataclass(frozen=True, eq=False)
class Family:
    """Only the name and the operations are needed. The rest makes a search better."""

    name: str
    own_ops: Sequence[Op]
    _: KW_ONLY
    #: Calls that change nothing and are made after every other, by the prefix of the object that
    #: they ask about, whose key takes the place of `{}`. Those under "" are always made.
    probes: Mapping[str, tuple[str, ...]] = _DERIVED
    #: The exhaustive scopes for a number of objects.
    scopes: Callable[[int], Sequence[Scope]] = _DERIVED
    #: Plain traces at the boundaries that neither scopes nor chance can be trusted to meet.
    boundaries: Callable[[], Iterable[Sequence[str]]] = _DERIVED
    generators: tuple[CallGenerator, ...] = ()
    #: The endless calls of a random caller who keeps routines and breaks them.
    service: Callable[[Palette], Iterable[str]] | None = None
    #: Short, ordinary traces, in which each allocation of a tensor's storage is made to fail.
    lives: Callable[[], Iterable[Sequence[str]]] = tuple
    #: A file of named traces without outcomes; see `traces.scenarios_of`.
    scenarios: Path | None = None
    #: Shorter traces that may do what these calls do, where only the family can tell how.
    rewrites: Callable[[Sequence[Call]], Iterable[list[Call]]] = lambda _: ()
    #: The family that this one adds operations to.
    base: Family | None = None

    def __post_init__(self) -> None:
        ops = tuple(self.own_ops)
        with located(f"family {self.name}"):
            _check(self.name, ops)
        derived = {
            "probes": _probes_among(ops),
            "scopes": partial(default_scopes, ops),
            "boundaries": partial(default_boundaries, ops, ops),
        }
        object.__setattr__(self, "own_ops", ops)
        for part, value in derived.items():
            if getattr(self, part) is _DERIVED:
                object.__setattr__(self, part, value)

    def extended(self, *new_ops: Op) -> Family:
        """This family, under the same name, with more operations and searches that make them."""
        with located(f"family {self.name}"):
            _check(self.name, (*self.own_ops, *new_ops))
        probes = dict(self.probes)
        for prefix, more in _probes_among(new_ops).items():
            probes[prefix] = probes.get(prefix, ()) + more
        # Of the old operations, only those that can bear on the new ones, or show their effect.
        mixed = [op for op in self.own_ops if op.effect is Effect.CHANGE or op.access]
        mixed = [*(op for op in mixed if not op.optional), *new_ops]
        return replace(
            self,
            own_ops=(*self.own_ops, *new_ops),
            probes=probes,
            scopes=lambda objects: [
                *(
                    replace(scope, name=f"{new_ops[0].name}-{scope.name}")
                    for scope in default_scopes(mixed, objects)
                ),
                *self.scopes(objects),
            ],
            boundaries=lambda: [*default_boundaries(mixed, new_ops), *self.boundaries()],
            base=self,
        )

    @property
    def root(self) -> Family:
        """This family before any operation was added."""
        return self.base.root if self.base else self

    def includes(self, other: Family) -> bool:
        """Whether every call of `other` is one of this family's, even if each was loaded apart."""
        return self.name == other.name and all(
            name in self.ops and self.ops[name].usage == op.usage for name, op in other.ops.items()
        )

    @cached_property
    def ops(self) -> dict[str, Op]:
        return {op.name: op for op in (*self.own_ops, *COMMON_OPS)}

    @cached_property
    def call(self) -> Callable[[str], Call]:
        """Reads a call."""
        remembered = lru_cache(maxsize=1 << 14)(self._read)
        recent = lru_cache(maxsize=1 << 8)(self._read)
        return lambda text: (
            remembered if len(text) < 400 else recent if len(text) < 1 << 14 else self._read
        )(text)

    def _read(self, text: str) -> Call:
        if not (words := text.lower().split()):
            raise InputError("the call before '->' is missing")
        if words[0] not in self.ops:
            raise unknown(f"{self.name} operation", words[0], self.ops)
        return END if words == ["end"] else self.ops[words[0]].read(words[1:])

    def probes_of(self, name: str) -> list[Call]:
        """The probes of an object, or with "" those that belong to none. See `Spec.probes_of`."""
        templates = self.probes.get(name.rstrip("0123456789"), ())
        return [self.call(template.format(name)) for template in templates]


def _check(name: str, ops: Sequence[Op]) -> None:
    if not WORD.fullmatch(name):
        raise InputError("its name must be a word in lower case")
    seen = {op.name for op in COMMON_OPS} | {"trace", "feedback"}
    for op in ops:
        if not isinstance(op, Op):
            raise InputError(f"{op!r} is not an Op")
        if op.name in seen:
            raise InputError(f"there is an operation {op.name!r} already")
        seen.add(op.name)
        if any(param.makes and "u" in param.type.letters for param in op.params):
            raise InputError(
                f"{op.name} makes objects such as u0, but u is for the caller's buffers"
            )
    made = {"u", *(letter for op in ops for p in op.params if p.makes for letter in p.type.letters)}
    for op in ops:
        for param in op.params:
            for letter in (param.type.item or param.type).letters:
                if letter not in made:
                    raise InputError(
                        f"{op.name} takes an object such as {letter}0, which no operation makes;"
                        " give one a Param with makes=True"
                    )


def _probes_among(ops: Sequence[Op]) -> dict[str, tuple[str, ...]]:
    """The queries that need no argument but their object."""
    probes: dict[str, tuple[str, ...]] = {}
    for op in ops:
        needed = [param for param in op.params if param.default is REQUIRED]
        if op.effect is not Effect.QUERY or len(needed) > 1:
            continue
        if not needed:
            probes[""] = (*probes.get("", ()), op.name)
        elif not needed[0].keyed:
            for letter in needed[0].type.letters:
                probes[letter] = (*probes.get(letter, ()), f"{op.name} {{}}")
    return probes
