"""Corners of working memory that no recording shows."""

import pytest

from handlespec import DEFINED, MISUSE, UNDEFINED, InputError, built_in
from handlespec.core.traces import read_traces
from handlespec.families.workmem import SPECS
from handlespec.families.workmem.operations import FAMILY

OVERLAY = built_in("workmem-overlay")
HANDLES = [f"new h{number} dtype=float32 shape=2 kind=importable" for number in range(2)]
LAYER = "layer 0 in=h0,h1 out=h1"
BLOCK = "block b0 size=16 source=malloc"
PLACED = f"{BLOCK}; place b0 offset=0"


def steps(story):
    world = {}
    return [OVERLAY.step(world, FAMILY.call(call)) for call in (*HANDLES, *story.split(";"))]


@pytest.mark.parametrize(
    ("story", "outcome"),
    [
        # The throw comes before the list of handles is used.
        (f"{PLACED}; construct w0; allocate w0 fail=b0", "throws bad_alloc"),
        (f"{LAYER}; input id=0 reads=1:0,0:9; construct w0", "throws out_of_range"),
        (f"{LAYER}; output ids=1,2 from=0:0 reads=0:9; construct w0", "ok"),
        (f"{LAYER}; output ids=1,1 from=0:0 reads=0:0; construct w0; sync w0", "ok"),
        (f"{LAYER}; output ids=1 from=0:0 reads=0:0; output ids=1,2 from=0:0 reads=0:1;"
         "construct w0; connections w0 output 1", "0:0"),
        (f"{LAYER}; input id=-1 reads=0:0; construct w0; validate w0 ids=-2; complaint w0",
         "unknown,input,-2"),
        ("construct w0; validate w0", "ok"),
        (f"{BLOCK}; block b1 size=4 source=dmabuf; construct w0; allocate w0; held", "20"),
        (f"{BLOCK}; block b1 size=4 source=malloc; construct w0; allocate w0 fail=b1; free w0;"
         "allocate w0 fail=b0; end", "fault double-free"),
        ("allocate h0; input id=0 reads=0:0; construct w0 managed=h0; end", "clean"),
    ],
)  # fmt: skip
def test_a_corner_is_defined(story, outcome):
    taken = steps(story)
    assert {step.status for step in taken} == {DEFINED}
    assert taken[-1].outcome == outcome


@pytest.mark.parametrize(
    "story",
    [
        "input id=0",
        f"{LAYER}; input id=0 reads=0:2; construct w0",
        f"{LAYER}; output ids=0 from=0:1; construct w0",
        f"{PLACED}; construct w0; allocate w0",
        "construct w0; slots w0 0 in by=index",
        "construct w0; validate w0 ids=0",
        f"{BLOCK}; place b0 offset=16",
        "construct w0 managed=h0,h0",
        "construct w0 managed=h0 unmanaged=h0",
        "construct w0 unmanaged=h0; destroy w0; map h0",
        "construct w0; destroy w0; is_allocated w0",
        "input id=0 reads=0:0; construct w0 managed=h0; map h0",
        "input id=0 reads=0:0; construct w0; free w0",
        "input id=0 reads=0:0; construct w0; construct w1",
        "layer 1",
        "layer 0 in=h5",
        "place b0 offset=0",
        "construct w0; allocate w0 fail=b0",
        "construct w0; construct w1",
        "construct w0; layer 0",
        f"construct w0; {BLOCK}",
        f"{BLOCK}; construct w0; place b0 offset=0",
    ],
)
def test_only_the_last_call_is_undefined(story):
    *earlier, last = (step.status for step in steps(story))
    assert (set(earlier), last) == ({DEFINED}, UNDEFINED)


def test_an_unknown_guid_is_misuse():
    step = steps("construct w0; slots w0 0 in by=guid")[-1]
    assert (step.outcome, step.status) == ("crash abort", MISUSE)


def test_a_handle_takes_no_failing_allocator():
    with pytest.raises(InputError, match="only a working memory takes fail="):
        FAMILY.call("allocate h0 fail=b0")


@pytest.mark.parametrize("spec", SPECS, ids=lambda spec: spec.name)
def test_the_handle_rows_are_those_of_the_handle_family(spec):
    overlays = spec.name in ("workmem-overlay", "workmem-23.02")
    whole = built_in("ref-overlay" if overlays else "ref-legacy")["handle"]
    assert set() < set(spec["handle"].rows) < set(whole.rows)


def test_every_call_of_the_scenarios_is_defined():
    for trace in read_traces(FAMILY.scenarios, FAMILY):
        world = {}
        assert {OVERLAY.step(world, call).status for call in trace.calls} == {DEFINED}, trace.name
