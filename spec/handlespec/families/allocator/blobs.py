"""The pooling rule of BlobLifetimeManager, as pure functions."""

from collections.abc import Iterable
from itertools import zip_longest
from typing import NamedTuple


class Need(NamedTuple):
    size: int = 0
    alignment: int = 0

    def covering(self, other: Need) -> Need:
        return Need(max(self.size, other.size), max(self.alignment, other.alignment))


class Blob(NamedTuple):
    need: Need
    #: Of the lifetimes that have ended in it.
    targets: tuple[str, ...]


#: The blob index of each target.
Mappings = frozenset[tuple[str, int]]


def numbered(stack: Iterable[Blob]) -> list[Blob]:
    """The largest first. Blobs of equal size keep their order."""
    return sorted(stack, key=lambda blob: -blob.need.size)


def grown(plan: tuple[Need, ...], blobs: list[Blob]) -> tuple[Need, ...]:
    pairs = zip_longest(plan, (blob.need for blob in blobs), fillvalue=Need())
    return tuple(planned.covering(need) for planned, need in pairs)


def entered(mappings: Mappings, blobs: list[Blob]) -> Mappings:
    """Every round numbers its blobs from 0, so rounds overlay each other."""
    entries = {target: index for index, blob in enumerate(blobs) for target in blob.targets}
    return frozenset((dict(mappings) | entries).items())
