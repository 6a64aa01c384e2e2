"""A long file of traces in parts, worked on by every core."""

import gc
import multiprocessing
import os
import re
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ProcessPoolExecutor
from itertools import chain, islice
from pathlib import Path
from typing import Any, NamedTuple

from handlespec.core import limits
from handlespec.core.traces import opened, without_comments

_PART_CHARACTERS = 1 << 18
_TRACE = re.compile(r"\n[ \t]*trace\s", re.IGNORECASE | re.ASCII)
_MOST_WORKERS = 8


class Part(NamedTuple):
    """A run of whole traces."""

    path: Path
    first_number: int
    text: str

    def lines(self) -> Iterator[tuple[int, str]]:
        return without_comments(enumerate(self.text.split("\n"), self.first_number), self.path)


#: Reaches the workers by the fork, since a user's specification cannot be pickled.
_work: list[Callable[[Part], Any]] = []


def on_every_core[Result](
    work: Callable[[Part], Result], parts: Iterator[Part]
) -> Iterator[Result]:
    """Like `map`: in order, and in flat memory."""
    workers = min(os.cpu_count() or 1, _MOST_WORKERS)
    # A short file is done before a pool would have started, and a long one leaves tables warm.
    yield from map(work, islice(parts, 2 if workers > 1 else None))
    if (first := next(parts, None)) is None:
        return
    _work[:] = [work]
    # Checking leaves next to no cycles, and looking for them is a tenth of a worker's time.
    with ProcessPoolExecutor(workers, multiprocessing.get_context("fork"), gc.disable) as pool:
        under_way: deque[Future[Result]] = deque()
        for part in chain([first], parts):
            under_way.append(pool.submit(_do, part))
            if len(under_way) > 2 * workers:
                yield under_way.popleft().result()
        yield from (future.result() for future in under_way)


def _do(part: Part) -> Any:
    return _work[0](part)


def parts_of(path: Path) -> Iterator[Part]:
    """It looks at no single line, which leaves nearly all of the work to the workers."""
    number, pieces = 1, []
    with opened(path) as file:
        while piece := file.read(_PART_CHARACTERS):
            piece += (rest_of_line := file.readline(limits.LINE_BYTES + 1))
            if len(rest_of_line.removesuffix("\n")) > limits.LINE_BYTES:
                pieces.append(piece)
                break  # Reading this part will say that the line is too long.
            if start := _TRACE.search(piece):
                text = "".join([*pieces, piece[: start.start() + 1]])
                yield Part(path, number, text)
                number, pieces = number + text.count("\n"), []
                piece = piece[start.start() + 1 :]
            pieces.append(piece)
    yield Part(path, number, "".join(pieces))
