"""A long file of traces in parts, worked on by every core."""

import gc
import multiprocessing
import os
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ProcessPoolExecutor
from itertools import chain, islice
from pathlib import Path
from typing import Any, TypeVar

from handlespec.core.traces import numbered_lines, starts_trace

Lines = list[tuple[int, str]]
Result = TypeVar("Result")

_PART_CHARACTERS = 1 << 20
_COST_OF_A_LINE = 100
_MOST_WORKERS = 8
#: Reaches the workers by the fork, since a user's specification cannot be pickled.
_work: list[Callable[[Lines], Any]] = []


def on_every_core(work: Callable[[Lines], Result], parts: Iterator[Lines]) -> Iterator[Result]:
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


def _do(part: Lines) -> Any:
    return _work[0](part)


def parts_of(path: Path) -> Iterator[Lines]:
    """Runs of whole traces."""
    part: Lines = []
    size = 0
    for line in numbered_lines(path):
        if size > _PART_CHARACTERS and starts_trace(line[1]):
            yield part
            part, size = [], 0
        part.append(line)
        size += len(line[1]) + _COST_OF_A_LINE
    yield part
