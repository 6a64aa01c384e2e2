"""The world: immutable records by key, and a memo of what each call did with those it read."""

from collections.abc import Callable, Hashable, Iterable, Mapping
from functools import cache, lru_cache
from typing import Any, NamedTuple, Protocol

from handlespec.core.values import strings_in

LIVE, FREED = "live", "freed"

#: Objects go by their names in the trace. What has no name, such as a heap block, has a key
#: like `h0/1`: the object that made it, and a number. An absent key reads `None`.
World = dict[str, Any]
Writes = tuple[tuple[str, Any], ...]


class Readable(Protocol):
    def get(self, key: str, /) -> Any: ...


class Memory(NamedTuple):
    """A heap block or a caller's buffer."""

    state: str
    size: int = 0
    #: The base is an odd multiple of this.
    alignment: int = 256
    #: How many of the implementation's objects keep a caller's buffer alive.
    sharers: int = 0
    zeroed: bool = True
    #: The alignment that the specification promises of a block, or 0.
    promised: int = 0
    #: `host`, or `dmabuf` for a caller's buffer that is a descriptor.
    space: str = "host"


def commit(world: World, writes: Iterable[tuple[str, Any]]) -> None:
    for key, record in writes:
        if record is None:
            world.pop(key, None)
        else:
            world[key] = record


def replaced[Record: tuple[Any, ...]](record: Record, fields: Mapping[str, Any]) -> Record:
    """What a named tuple's `_replace` gives, in a third of its time. May raise `KeyError`."""
    values, places = [*record], _places(type(record))
    for name, value in fields.items():
        values[places[name]] = value
    return tuple.__new__(type(record), values)


@cache
def _places(kind: Any) -> dict[str, int]:
    return {name: at for at, name in enumerate(kind._fields)}


def is_held(record: Any) -> bool:
    """A live block matters even when nothing points at it, since it is a leak."""
    return type(record) is Memory and record.state == LIVE


def forget_freed(world: World, keep: Iterable[str] = ()) -> None:
    """Drops freed blocks, and other unnamed records, that neither a record nor `keep` points at.

    Their keys then come round again, so a long history meets records that the memo knows.
    """
    unnamed = {k for k in world if "/" in k and not is_held(world[k])}
    records = {id(record): record for record in world.values()}  # Tombstones are all one.
    for key in unnamed.difference(keep, *map(_keys_in, records.values())):
        del world[key]


@lru_cache(1 << 10)
def _keys_in(record: Any) -> tuple[str, ...]:
    return tuple(strings_in(record))


class Draft:
    """Changes to a world that is left as it was, with a note of every record that was read."""

    __slots__ = ("_world", "reads", "writes")

    def __init__(self, world: Readable) -> None:
        self._world = world
        self.reads: dict[str, Any] = {}
        self.writes: dict[str, Any] = {}

    def get(self, key: str, /) -> Any:
        if key in self.writes:
            return self.writes[key]
        record = self.reads[key] = self._world.get(key)
        return record

    def put(self, key: str, record: Any) -> None:
        self.writes[key] = record


class Memo[Input: Hashable, Result]:
    """Runs a pure function of a world once for each combination of the records that it reads."""

    #: Keeps memory flat, however long the input.
    CAPACITY = 40_000

    def __init__(
        self,
        function: Callable[[Draft, Input], Result],
        weigh: Callable[[Input], int] = lambda _: 1,
    ) -> None:
        """`weigh` says how much of the capacity one result for an input takes."""
        self._function, self._weigh = function, weigh
        # A branch is a list [key, {record: subtree}]; a leaf is a tuple (result, writes).
        self._trees: dict[Input, Any] = {}
        self._leaves = 0
        #: How often the function has been run.
        self.misses = 0

    def __call__(self, world: Readable, given: Input) -> tuple[Result, Writes]:
        node = self._trees.get(given)
        while type(node) is list:
            node = node[1].get(world.get(node[0]))
        return node or self._learn(world, given)

    def clear(self) -> None:
        self._trees, self._leaves = {}, 0

    def _learn(self, world: Readable, given: Input) -> tuple[Result, Writes]:
        draft = Draft(world)
        leaf = self._function(draft, given), tuple(draft.writes.items())
        self.misses += 1
        self._leaves += self._weigh(given)
        if self._leaves > self.CAPACITY:
            self.clear()
        branches: dict[Any, Any] = self._trees
        choice: Any = given
        for key, record in draft.reads.items():
            branches, choice = branches.setdefault(choice, [key, {}])[1], record
        branches[choice] = leaf
        return leaf
