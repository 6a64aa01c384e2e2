"""Many tensors in one block of the implementation's, as an arena gives them."""

import pytest

from handlecheck.model.matcher import OVERLAPS
from handlecheck.model.recording import validate
from handlespec import built_in
from handlespec.core.traces import Line

SPEC = built_in("ref-overlay")
#: Out of order, with a gap of 4 bytes after each tensor.
OFFSETS = [12 * (7 * number % 50) for number in range(50)]


def disagreement(*more):
    lines = []
    for number, offset in enumerate(OFFSETS):
        lines += [*_made(number, 8), (f"map h{number}", f"m0+{offset}")]
    return validate(SPEC, [Line(SPEC.family.call(call), seen) for call, seen in [*lines, *more]])


def _made(number, size):
    new = f"new h{number} dtype=uint8 shape={size} kind=managed"
    return [(new, "ok"), (f"allocate h{number}", "ok")]


@pytest.mark.parametrize(
    ("offset", "size", "overlaps"),
    [(92, 4, False), (91, 4, True), (93, 4, True), (92, 200, True), (596, 9, False)],
)
def test_an_overlap_with_any_neighbour_is_found(offset, size, overlaps):
    found = disagreement(*_made(50, size), ("map h50", f"m0+{offset}"))
    assert (found and found.failure.symptom.why) == (OVERLAPS if overlaps else None)


def test_the_place_of_a_destroyed_tensor_may_be_used_again():
    assert not disagreement(("destroy h1", "ok"), *_made(50, 16), ("map h50", "m0+80"))


def test_an_address_is_taken_for_the_tensor_that_lies_there():
    poke = ("poke m0+85 07", "ok")
    assert not disagreement(poke, ("copy_out h1", "0007000000000000"))
    assert disagreement(poke, ("copy_out h1", "0000000000000000"))
