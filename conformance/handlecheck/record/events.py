"""Reading the logs that `preload/log.hpp` describes."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

#: The suffix of a log that could not be written to its end.
CUT = ".cut"
#: The states of a heap block.
LIVE, TAKEN_DURING_A_CALL, FREED = range(3)


class Location(NamedTuple):
    """An address, and the heap block that held it at the time."""

    address: int
    #: Blocks count from 1, and no number is used twice. 0 is memory outside the heap.
    block: int = 0
    offset: int = 0
    size: int = 0
    state: int = LIVE

    @classmethod
    def read(cls, word: str) -> Location:
        return cls(*map(int, word.split(":")))


def events_in(log: Path, length: int | None = None) -> Iterator[list[str]]:
    """The words of each event. A forked process's begin with those of its parent until then."""
    with log.open("rb") as file:
        for line in file:
            if length is not None and (length := length - len(line)) < 0:
                return
            if not line.endswith(b"\n"):
                return
            words = line.decode(errors="replace").split()
            if words[0] == "forked":
                yield from events_in(next(log.parent.glob(f"{words[1]}*")), int(words[2]))
            yield words
