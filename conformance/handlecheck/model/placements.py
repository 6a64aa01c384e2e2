"""Where in the implementation's own memory the tensors of a trace have been shown to lie."""

from bisect import bisect_left, bisect_right, insort
from collections.abc import Callable, Iterator

from handlespec.laws.monitor import Placement
from handlespec.laws.records import Lifetime

#: Placements with one start, one pool and much the same length, in the order of their lifetimes.
_Group = list[Placement]


def _size_class(placement: Placement) -> int:
    """A power of 16 that is at least its length."""
    return 1 << 4 * -(-(placement.end - placement.start).bit_length() // 4)


def _key(placement: Placement) -> tuple[int, str]:
    return placement.start, placement.lifetime.pool if placement.lifetime else ""


def _first(placement: Placement) -> int:
    return placement.lifetime.first if placement.lifetime else 0


class Placements:
    """Finds those near an address, without looking at all of them or at all of a pool's tenants."""

    def __init__(self, is_current: Callable[[str], bool]) -> None:
        """One that is no longer current is dropped when it is next met."""
        self._is_current = is_current
        self._by_name: dict[str, Placement] = {}
        #: For each size class, the keys of its groups in order, and those groups.
        self._classes: dict[int, tuple[list[tuple[int, str]], dict[tuple[int, str], _Group]]] = {}
        #: The latest at each mapped address, current or not.
        self._latest: dict[int, Placement] = {}

    def add(self, new: Placement) -> Placement | None:
        """Returns a current one that may not share the new one's bytes, and does."""
        if old := self._by_name.get(new.name):
            self._drop(old)
        near = self._near(new.start, new.end, new.lifetime)
        clash = next((other for other in near if new.clashes_with(other)), None)
        self._latest[new.mapped.offset] = self._by_name[new.name] = new
        keys, groups = self._classes.setdefault(_size_class(new), ([], {}))
        if _key(new) not in groups:
            insort(keys, _key(new))
        insort(groups.setdefault(_key(new), []), new, key=_first)
        return clash

    def covering(self, start: int, end: int) -> Iterator[Placement]:
        """The current ones that hold all these bytes, the likeliest first."""
        latest = self._latest.get(start)
        if latest and self._by_name.get(latest.name) == latest and self._is_current(latest.name):
            yield latest
        for other in self._near(start, end, None):
            if other != latest and other.start <= start and end <= other.end:
                yield other

    def last_at(self, position: int) -> Placement | None:
        """What lay there last, if that tensor has not been shown elsewhere since."""
        latest = self._latest.get(position)
        if not latest:
            within = (each for each in self._latest.values() if each.start <= position < each.end)
            latest = next(within, None)
        return latest if latest and self._by_name.get(latest.name, latest) == latest else None

    def _near(self, start: int, end: int, lifetime: Lifetime | None) -> Iterator[Placement]:
        """The current ones that may reach into a range, less those that `lifetime` may share."""
        for length, (keys, groups) in self._classes.items():
            for key in keys[bisect_left(keys, (start - length,)) : bisect_left(keys, (end,))]:
                group = groups[key]
                shared = lifetime if lifetime and lifetime.pool == key[1] else None
                at = bisect_right(group, shared.last, key=_first) if shared else len(group)
                while at:
                    at -= 1
                    other = group[at]
                    if not self._is_current(other.name):
                        self._drop(other)
                    elif shared and shared.may_share_with(other.lifetime):
                        break  # No two of a group live at once, so those before end earlier still.
                    elif other.end > start:
                        yield other

    def _drop(self, placement: Placement) -> None:
        del self._by_name[placement.name]
        keys, groups = self._classes[_size_class(placement)]
        group = groups[key := _key(placement)]
        del group[group.index(placement, bisect_left(group, _first(placement), key=_first))]
        if not group:
            del groups[key], keys[bisect_left(keys, key)]
