"""What the allocator's tables say in corners that no recording shows."""

import pytest

from handlespec import InputError, built_in
from unit.acl_stories import ending

BOTH = ("acl-18.05", "acl-23.11")
THROWS = "misuse throws runtime_error"
NO_BYTES = "new t0 dtype=uint8 shape=0"


@pytest.mark.parametrize(
    ("story", "old", "new"),
    [
        ("lock t0", "null", THROWS),
        ("allocate t0; allocate t0", THROWS, "ok"),
        ("import t0 u0+0; allocate t0", THROWS, "ok"),
        (f"{NO_BYTES}; import t0 u0+0; map t0", "u0+0", "null"),
        ("manage t0; allocate t0; allocate t0", "ok", THROWS),
        ("manage t0; allocate t0; manage t1; allocate t1; map t1", "m0+0", "null"),
        ("manage t0; allocate t0; manage t1; import t1 u0+0", "ok", "error"),
        ("manage t0; new t1 from=t0; manage t1", THROWS, "ok"),
        (f"{NO_BYTES}; P; acquire; map t0", "m0+0", "null"),
        ("P; V; acquire; map t1", "m0+0", "null"),
        ("P; acquire; V; release; map t1", "null", "m0+0"),
        ("P; new t1 from=t0; acquire; map t1", "m0+0", "null"),
        ("V; allocate t0; map t1", "undefined", "null"),
        ("import t0 u0+0; V; free t0; map t1", "u0+0", "undefined"),
        ("new t0 dtype=uint8 shape=4 alignment=8", "unsupported", "ok"),
        ("import t0 u0+0 owning=true", "ok", "unsupported"),
        ("P; free t0; acquire", "undefined", "ok"),
        ("P; move t0 from=t1; acquire", "undefined", "ok"),
        ("P; new t1 from=t0; destroy t0; acquire", "ok", "undefined"),
        ("P; manage t1; manage t2; allocate t1; allocate t2; acquire", "ok", "undefined"),
    ],
)
def test_the_versions_differ(story, old, new):
    assert ending("acl-18.05", story) == old
    assert ending("acl-23.11", story) == new


@pytest.mark.parametrize("spec", BOTH)
@pytest.mark.parametrize(
    "story",
    [
        "allocate t0; V; free t0; map t1",
        "allocate t0; V; destroy t0; lock t1",
        "allocate t0; V; import t0 u0+0; read t1 size=1",
        "allocate t0; V; free t0; manage t1",
        "allocate t0; V; move t0 from=t1; write t0 01",
        "allocate t0; subtensor t0 t0 coords=0 dtype=uint8 shape=4; map t0",
        "P; destroy t0; acquire",
        "P; acquire; destroy t0; release",
        "populate; manage t0; allocate t0; acquire",
        "P; acquire; acquire",
        "allocate t0; read t0 size=4 at=1",
        "new t0 dtype=uint8 shape=4x4; subtensor t1 t0 coords=0,-1 dtype=uint8 shape=4",
        "destroy t0; move t1 from=t0",
    ],
)
def test_a_call_with_no_repeatable_outcome_is_undefined(spec, story):
    assert ending(spec, story) == "undefined"


@pytest.mark.parametrize("spec", BOTH)
@pytest.mark.parametrize(
    ("story", "outcome"),
    [
        # Only a throw that needs no assertion is defined.
        ("V format=false", "throws runtime_error"),
        ("subtensor t1 t0 coords=3 dtype=uint8 shape=2", THROWS),
        ("read t0 size=1", "misuse crash segv"),
        # A view of a dead region is harmless until something looks at it.
        ("allocate t0; V; free t0; subtensor t2 t1 coords=0 dtype=uint8 shape=1", "ok"),
        ("allocate t0; V; free t0; free t1; map t1", "null"),
        # The failed manage has made it a member all the same.
        ("manage t0; new t1 from=t0; manage t0; import t0 u0+0", "error"),
        ("manage t0; manage t1; allocate t0; new t2 from=t0; manage t0", THROWS),
        # The failed allocate has changed the lifetime's target.
        (
            "manage t0; manage t1; allocate t0; free t0; new t2 from=t0; allocate t2;"
            "allocate t1; populate; acquire; map t2",
            "m0+0",
        ),
        ("P; acquire; end", "clean"),
    ],
)
def test_the_versions_agree(spec, story, outcome):
    assert ending(spec, story) == outcome


def test_only_the_last_owner_frees_a_dropped_buffer():
    shared = "import t0 u0+0 owning=true; import t1 u0+0 owning=true; import t2 u0+0; drop u0"
    assert ending("acl-18.05", f"{shared}; free t0; map t2") == "u0+0"
    assert ending("acl-18.05", f"{shared}; free t0; destroy t1; map t2") == "u0+0 freed"
    assert ending("acl-18.05", f"{shared}; import t2 u0+0 owning=true") == "undefined"


def test_of_two_equal_blobs_the_one_returned_last_comes_first():
    tie = "manage t0; manage t1; allocate t0; allocate t1"
    story = f"{tie}; manage t2; allocate t2; populate; acquire; map t0; map t1; map t2"
    assert ending("acl-23.11", story) == "m1+0"


@pytest.mark.parametrize(
    ("call", "complaint"),
    [
        ("new t0 dtype=uint8", "go together"),
        ("new t0 alignment=16", "needs dtype="),
        ("new t0 dtype=uint8 shape=4 alignment=24", "power of two"),
        ("new t1 from=t0 dtype=uint8 shape=4", "its own description"),
        ("new t0 from=t0", "from itself"),
        ("import t0 m0+0 owning=true", "in a buffer"),
        ("info t0 stride", "go together"),
        ("info t0 stride dim=6", "below 6"),
        ("read t0 size=1 at=0,0,0,0,0,0,0", "at most 6"),
    ],
)
def test_a_bad_combination_of_arguments_is_refused(call, complaint):
    with pytest.raises(InputError, match=complaint):
        built_in("acl-23.11").family.call(call)
