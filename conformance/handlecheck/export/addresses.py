"""What a caller may assert about an address: what it equals, and what it stays clear of."""

from typing import NamedTuple

from handlespec import Address
from handlespec.core.outcomes import Pointer


class Span(NamedTuple):
    """Bytes at an address that the test has in a variable."""

    variable: str
    size: int


class OwnMemory(NamedTuple):
    """The claims about one address in the implementation's own memory.

    The test keeps the live spans as it runs, so that its length is in line with the trace's.
    """

    span: Span
    #: The variable that holds an earlier address in this storage, and the distance from it.
    same_as: Address | None
    #: Numbers the storage that it lies in.
    storage: int
    #: The span must be clear of all other live storage, and is then part of its own.
    claims: bool
    #: The storage that has ceased to be live since the last address.
    retired: list[int]
    pointer: Pointer


class Storage:
    """The storage that a trace has shown so far. A key is a specification's, or a trace's `m0`."""

    def __init__(self) -> None:
        self._first: dict[str, Address] = {}
        self._numbers: dict[str, int] = {}
        #: By its number: how many bytes each live storage has shown at each offset.
        self.live: dict[int, dict[int, int]] = {}
        self._retired: list[int] = []

    def variable_for(self, address: Address) -> Address | None:
        first = self._first.get(address.base)
        return first and Address(first.base, address.offset - first.offset)

    def retire(self, key: str) -> None:
        """This storage may be gone, and a real heap hands its addresses out again."""
        if (number := self._numbers.get(key, -1)) in self.live:
            del self.live[number]
            self._retired.append(number)

    def retire_all(self) -> None:
        self._retired += self.live
        self.live = {}

    def show(self, variable: str, pointer: Pointer) -> OwnMemory:
        key, offset = pointer.address
        span, same_as = Span(variable, pointer.extent), self.variable_for(pointer.address)
        self._first.setdefault(key, Address(variable, offset))
        number = self._numbers.setdefault(key, len(self._numbers))
        claims = not pointer.freed and span.size > self.live.get(number, {}).get(offset, 0)
        if claims:
            self.live.setdefault(number, {})[offset] = span.size
        retired, self._retired = self._retired, []
        return OwnMemory(span, same_as, number, claims, retired, pointer)
