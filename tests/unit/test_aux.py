"""What the aux handler's tables say in corners that no recording shows."""

import pytest

from handlespec import InputError, built_in
from unit.acl_stories import ending

SMALL, NO_BYTES = "dtype=uint8 shape=4", "dtype=uint8 shape=0"
ORPHAN = "wrap a0 t0 info=t0; destroy t0"


@pytest.mark.parametrize(
    "story",
    [
        f"add t0 slot=0; destroy t0; handler a0 slot=0 {SMALL}",
        f"{ORPHAN}; destroy a0",
        f"{ORPHAN}; end",
        f"{ORPHAN}; resizable a0",
        f"{ORPHAN}; handler a1 slot=0 info=a0",
        f"{ORPHAN}; wrap a1 a0 {SMALL}",
        f"{ORPHAN}; add a0 slot=0; handler a1 slot=0 {SMALL}",
    ],
)
def test_using_a_dead_tensor_or_description_is_undefined(story):
    assert ending("acl-aux", story) == "undefined"


@pytest.mark.parametrize(
    ("story", "outcome"),
    [
        (f"add t0 slot=0; destroy t0; handler a0 slot=0 {NO_BYTES}", "ok"),
        (f"add t0 slot=0 const=true; destroy t0; handler a0 slot=0 {SMALL}; map a0", "m0+0"),
        (f"new t0 {NO_BYTES}; handler a0 slot=0 info=t0; destroy t0; destroy a0", "ok"),
        (f"handler a0 slot=0 {SMALL}; handler a1 slot=0 info=a0; destroy a0; resizable a1", "true"),
        ("wrap a0 t0 info=t0; end", "clean"),
    ],
)
def test_a_dead_object_that_is_not_looked_at_is_harmless(story, outcome):
    assert ending("acl-aux", story) == outcome


def test_a_handler_of_size_zero_passes_on_a_description_that_it_does_not_use():
    shared = f"allocate t0; handler a0 slot=0 {NO_BYTES}; wrap a1 t0 info=a0"
    assert ending("acl-aux", f"{shared}; resizable a1") == "false"
    assert ending("acl-aux", f"{shared}; resizable a0") == "true"


@pytest.mark.parametrize("row", ["allocate", "import", "map-allocated"])
def test_a_handler_runs_the_allocators_rows(row):
    ours, theirs = built_in("acl-aux")["handler"][row], built_in("acl-23.11")["tensor"][row]
    assert (ours.does, ours.gives, ours.then) == (theirs.does, theirs.gives, theirs.then)


@pytest.mark.parametrize(
    ("call", "complaint"),
    [
        ("handler a0 slot=0", "either"),
        (f"handler a0 slot=0 {SMALL} info=t0", "either"),
        ("handler a0 slot=0 dtype=uint8", "go together"),
        (f"wrap a0 a0 {SMALL}", "from itself"),
        ("allocate a0", "such as t0"),
    ],
)
def test_a_bad_combination_of_arguments_is_refused(call, complaint):
    with pytest.raises(InputError, match=complaint):
        built_in("acl-aux").family.call(call)
