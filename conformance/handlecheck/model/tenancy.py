"""Which of a pool's tensors may have been overwritten by another that shares their memory."""

from bisect import bisect_right
from operator import itemgetter

from handlespec.laws.records import Lifetime


class _LeastSince:
    """The least of the values noted after any given time."""

    def __init__(self) -> None:
        #: Times and values, both rising. A value that a later one undercuts can never be the least.
        self._noted: list[tuple[int, int]] = []

    def note(self, time: int, value: int) -> None:
        while self._noted and self._noted[-1][1] >= value:
            self._noted.pop()
        self._noted.append((time, value))

    def any_below(self, limit: int, since: int) -> bool:
        at = bisect_right(self._noted, since, key=itemgetter(0))
        return at < len(self._noted) and self._noted[at][1] < limit


class Tenancy:
    """For one pool, from acquire to release."""

    def __init__(self) -> None:
        #: When each tensor was last written, and last mapped.
        self.written: dict[str, int] = {}
        self._mapped: dict[str, int] = {}
        self._time = 0
        self._ends, self._negated_beginnings = _LeastSince(), _LeastSince()
        #: False once a write has gone through an address that several tenants had shown.
        self.knows_writers = True

    def overwritten(self, name: str, lifetime: Lifetime) -> bool:
        return name in self.written and self._shared_since(self.written[name], lifetime)

    def write(self, name: str, lifetime: Lifetime) -> None:
        self._note_write(lifetime)
        self.written[name] = self._time

    def map(self, name: str) -> None:
        self._mapped[name] = self._time

    def unmap(self, name: str, lifetime: Lifetime) -> None:
        """A staged copy goes back whole, over whatever was written while it was held."""
        if self._shared_since(self._mapped.pop(name, self._time), lifetime):
            self._note_write(lifetime)

    def _note_write(self, lifetime: Lifetime) -> None:
        self._time += 1
        self._ends.note(self._time, lifetime.last)
        self._negated_beginnings.note(self._time, -lifetime.first)

    def _shared_since(self, time: int, lifetime: Lifetime) -> bool:
        earlier = self._ends.any_below(lifetime.first, time)
        return earlier or self._negated_beginnings.any_below(-lifetime.last, time)
