"""A caller that settles into a routine, and then does something else.

Code learns a routine in order to be quick: it keeps a plan, predicts an address or skips a check.
Its mistakes show when the routine is broken.
"""

from collections.abc import Callable, Iterator
from itertools import product

from handlespec.core.boundaries import Tensor, data

_TENSOR = Tensor("float32", (2, 3, 4))
#: The fewest rounds before each break, and the breaks in one trace.
_ROUNDS, _BREAKS_AT_ONCE = 17, 3
_HAMMERINGS = 130
_ROOM = 32 * _TENSOR.size
_WRITES = [f"copy_in h0 {data(_TENSOR.size, salt)}" for salt in range(4)]
_READ, _REFUSED, _NULL = "copy_out h0", "import h0 u0+1 malloc", "import h0 null malloc"
_NEXT_RUN = ["release", "acquire"]
#: Two bystanders, and the handle that keeps the routine.
_OPENING = (
    f"buffer u0 size={_ROOM}",
    *("new h3 dtype=uint8 shape=1500 kind=managed", "allocate h3", f"copy_in h3 {data(1500)}"),
    *("copy_out h3", "new h4 dtype=uint8 shape=8 kind=importable", "import h4 u0+8 malloc"),
    f"new h0 {_TENSOR} kind=managed",
)
_CHECKS = _READ, "map h0", _WRITES[3], _READ, f"peek u0+0 size={_ROOM}", "copy_out h3", "map h4"


def _lend(place: int) -> str:
    return f"import h0 u0+{place * _TENSOR.size} malloc"


#: The calls of round `n`, given those that use the tensor.
_ROUTINES: tuple[Callable[[int, list[str]], list[str]], ...] = (
    lambda n, use: use,
    lambda n, use: [_lend(0), *use],
    lambda n, use: [_lend(n % 2), *use],
    lambda n, use: [_lend(n % 3), *use],
    lambda n, use: [_lend(n), *use],
    lambda n, use: [_lend(n % 2), *use, _NULL],
    lambda n, use: [_lend(0), *use, (_REFUSED, _NULL)[n % 2]],
    lambda n, use: [_REFUSED, _lend(0), *use],
)


def workloads() -> Iterator[list[str]]:
    """Each routine, over a pool and over storage of the handle's own, with each break."""
    breaks = list(_breaks())
    for routine, pooled in product(_ROUTINES, (True, False)):
        for first in range(0, len(breaks), _BREAKS_AT_ONCE):
            calls = [*_OPENING, *["manage h0"] * pooled, "allocate h0", "acquire", _WRITES[3]]
            for number, change in enumerate(breaks[first : first + _BREAKS_AT_ONCE]):
                for n in range(_ROUNDS + number):
                    calls += [*_NEXT_RUN * pooled, *routine(n, [_WRITES[n % 3], _READ])]
                calls += [*change, *_CHECKS, _NULL]
            yield calls
    yield from _hammering()


def _hammering() -> Iterator[list[str]]:
    """One use of one import, over a hundred times, and then each way of ending the import."""
    for use in ("map h0", _READ, _WRITES[0]):
        calls = [*_OPENING, "allocate h0", _WRITES[2]]
        for change in (_NULL, _REFUSED, _lend(1)):
            calls += [_lend(0), *[use] * _HAMMERINGS, change, *_CHECKS]
        yield calls


def _breaks() -> Iterator[list[str]]:
    yield from ([_lend(30)], [_REFUSED], [_lend(0)])
    yield from ([_lend(30), *_NEXT_RUN, _REFUSED], [_lend(30), _lend(31)], [_NULL])
    yield ["import h0 u0+4 malloc", "can_import h0 u0+4 dmabuf"]
    larger = Tensor(_TENSOR.dtype, (7, *_TENSOR.shape))
    # The first takes over a pool and makes it grow. The second needs one of its own.
    for name in ("h1", "h2"):
        made = [f"new {name} {larger} kind=managed", f"manage {name}"]
        yield ["release", *made, "acquire", f"map {name}"]
