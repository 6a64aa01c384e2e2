"""What a caller can rely on is judged, and nothing else."""

from pathlib import Path

import pytest

from command import handlecheck
from handlecheck.model.recording import validate
from handlespec import built_in
from handlespec.core.traces import parse_traces

TWO = """new h0 dtype=float32 shape=4 kind=managed; new h1 dtype=float32 shape=4 kind=managed"""
OWN = f"{TWO}; allocate h0; allocate h1; map h0 -> m0+0"
SHARED = f"{TWO}; manage h0; allocate h0; manage h1; acquire; map h0 -> m0+0"
DANGLING = "new t0 dtype=uint8 shape=4; new t1 dtype=uint8 shape=4; allocate t0; map t0 -> m0+0"
DANGLING += "; import t1 m0+0; free t0"


def agrees(script, name="ref-overlay"):
    spec = built_in(name)
    lines = enumerate(map(str.strip, script.split(";")), 1)
    (trace,) = parse_traces(lines, spec.family, Path("script"))
    return validate(spec, trace.lines) is None


@pytest.mark.parametrize("place", ["m1+0", "m0+16", "m0+64", "m0-16"])
def test_disjoint_tensors_may_lie_anywhere(place):
    assert agrees(f"{OWN}; map h1 -> {place}")


@pytest.mark.parametrize("place", ["m0+0", "m0+15", "m0-15", "m1+0 short", "m1+0 misaligned"])
def test_they_may_not_overlap_or_fall_short(place):
    assert not agrees(f"{OWN}; map h1 -> {place}")


def test_tensors_that_share_a_pool_have_one_address():
    assert agrees(f"{SHARED}; map h1 -> m0+0")
    assert not agrees(f"{SHARED}; map h1 -> m1+0")


def test_an_address_may_come_back_once_freed():
    assert agrees(f"{SHARED}; release; acquire; map h0 -> m0+0")
    assert not agrees(f"{SHARED}; release; acquire; map h0 -> m0+0 freed")


def test_padding_may_hide_a_predicted_short():
    view = f"{OWN}; decorate h2 of=h0 dtype=uint8 shape=17; map h2 -> m0+0"
    assert agrees(view, "ref-24")
    assert agrees(f"{view} short", "ref-24")


def test_memory_that_was_to_be_freed_must_be():
    assert agrees(f"{DANGLING}; map t1 -> m0+0 freed", "acl-23.11")
    assert not agrees(f"{DANGLING}; map t1 -> m0+0", "acl-23.11")


def test_unwritten_bytes_match_anything_on_either_side():
    assert agrees(f"{OWN}; poke m0+1 07; peek m0+0 size=3 -> aa07bb")
    assert agrees(f"{OWN}; poke m0+1 07; peek m0+0 size=3 -> ??????")
    assert not agrees(f"{OWN}; poke m0+1 07; peek m0+0 size=3 -> ??08??")


def test_bytes_are_followed_across_pages():
    data = bytes(range(256)).hex() * 40
    script = f"buffer u0 size=20000; poke u0+4000 {data}; peek u0+3999 size=10242 -> 00{data}"
    assert agrees(script + "00")
    assert not agrees(script + "01")


@pytest.mark.parametrize("last", ["destroy h0 -> ok\nmap h0 -> m0+0", "manage h0 -> ok"])
def test_undefined_calls_and_misuse_are_blamed_on_the_caller(last):
    Path("a.trace").write_text(OWN.replace("; ", "\n") + f"\n{last}\n")
    done = handlecheck("validate", "a.trace", "--against", "ref-overlay")
    assert done.returncode == 1
    assert "blamed on the caller" in " ".join(done.stdout.split())
