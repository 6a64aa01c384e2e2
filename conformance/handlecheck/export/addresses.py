"""What a caller may assert about an address: what it equals, and what it stays clear of."""

from typing import NamedTuple

from handlespec import Address
from handlespec.core.outcomes import Pointer


class Span(NamedTuple):
    """Bytes at an address that the test has in a variable."""

    variable: str
    size: int


class OwnMemory(NamedTuple):
    """The claims about one address in the implementation's own memory."""

    span: Span
    #: The variable that holds an earlier address in this storage, and the distance from it.
    same_as: Address | None
    #: Other storage that is live.
    clear_of: list[Span]
    pointer: Pointer


class Storage:
    """The storage that a trace has shown so far. A key is a specification's, or a trace's `m0`."""

    def __init__(self) -> None:
        self._first: dict[str, Address] = {}
        self._live: dict[str, dict[int, Span]] = {}

    def variable_for(self, address: Address) -> Address | None:
        first = self._first.get(address.base)
        return first and Address(first.base, address.offset - first.offset)

    def retire(self, key: str | None = None) -> None:
        """This storage, or all, may be gone, and a real heap hands its addresses out again."""
        for gone in list(self._live) if key is None else [key]:
            self._live.pop(gone, None)

    def show(self, variable: str, pointer: Pointer) -> OwnMemory:
        key, offset = pointer.address
        span, same_as = Span(variable, pointer.extent), self.variable_for(pointer.address)
        self._first.setdefault(key, Address(variable, offset))
        spans, others = self._live.setdefault(key, {}), []
        if not pointer.freed and span.size > spans.get(offset, Span("", 0)).size:
            spans[offset] = span
            others = [s for k, live in self._live.items() if k != key for s in live.values()]
        return OwnMemory(span, same_as, others, pointer)
