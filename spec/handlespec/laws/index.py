"""Sets of object names, kept in a world so that adding or removing one costs little."""

from handlespec.laws.records import Writable

#: Records are immutable, so a set is split into parts of this many names, and one part is copied.
_PART = 128


class Index:
    __slots__ = ("_key", "_world")

    def __init__(self, world: Writable, key: str) -> None:
        self._world, self._key = world, key

    def __bool__(self) -> bool:
        return bool(self._world.get(self._key))

    def names(self) -> list[str]:
        parts = sorted(self._world.get(self._key) or ())
        return [name for part in parts for name in sorted(self._world.get(f"{self._key} #{part}"))]

    def add(self, name: str) -> None:
        world, part = self._world, int(name[1:]) // _PART
        names = world.get(f"{self._key} #{part}") or frozenset()
        if name not in names:
            world.put(f"{self._key} #{part}", names | {name})
        if not names:
            world.put(self._key, frozenset({part, *(world.get(self._key) or ())}))

    def discard(self, name: str) -> None:
        world, part = self._world, int(name[1:]) // _PART
        names = world.get(f"{self._key} #{part}") or frozenset()
        if name in names:
            world.put(f"{self._key} #{part}", names - {name} or None)
            if len(names) == 1:
                world.put(self._key, world.get(self._key) - {part} or None)
