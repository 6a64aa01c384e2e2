"""What the tables say of the protocol's additions, and which targets are sent them."""

from pathlib import Path

import pytest

from handlecheck.targets.greeting import read_greeting
from handlespec import UNDEFINED, Address, InputError, built_in
from handlespec.core.traces import parse_traces
from handlespec.core.values import Space

SPEC = built_in("ref-23.08")
call = SPEC.family.call
NEW = "new h0 dtype=float32 shape=2 kind=managed"


def last_step(*texts):
    world = {}
    return [SPEC.step(world, call(text)) for text in texts][-1]


def read(*lines):
    return list(parse_traces(enumerate(lines, 1), SPEC.family, Path("t")))


def test_a_reference_is_renamed_with_its_object_and_needs_that_to_be_made():
    poke = call("poke h0+4 01")
    assert (poke.shown_block, poke.names) == (Address("h0", 4), ())
    assert poke.renamed({"h0": "h7"}).text == "poke h7+4 01"
    with pytest.raises(InputError, match="t:1: no object 'h0'"):
        read("poke h0+4 01")


def test_an_address_knows_its_space():
    spaces = [Address(base).space for base in ("u0", "m1", "h0", "h0/1")]
    assert spaces == [Space.BUFFER, Space.SHOWN, Space.REFERENCE, Space.BLOCK]


def test_inspect_shows_a_dropped_buffer_as_freed():
    assert str(last_step("buffer u0 size=4", "drop u0", "inspect u0+4").outcome) == "u0+4 freed"


def test_only_end_may_follow_out_of_memory():
    lines = ["fail size=8 nth=1 -> ok", NEW, "allocate h0 -> out-of-memory"]
    assert len(read(*lines, "end -> clean")[0].lines) == 4
    with pytest.raises(InputError, match="t:4: only 'end'"):
        read(*lines, "map h0")


def test_each_manager_has_pools_of_its_own():
    made = (NEW, "new h1 dtype=uint8 shape=2 kind=managed manager=1", "manage h0", "manage h1")
    assert last_step(*made, "acquire manager=1", "map h1").outcome.extent == 2
    assert last_step(*made, "acquire manager=1", "map h0").outcome == "crash abort"
    assert last_step(*made, "acquire manager=1", "acquire", "end").outcome == "clean"


@pytest.mark.parametrize(
    "texts",
    [
        ("buffer u0 size=8 space=dmabuf", NEW, "import h0 u0+0 malloc"),
        ("new h0 dtype=uint8 shape=4294967296 kind=managed", "allocate h0", "copy_out h0"),
        (NEW, "device_read h0"),
        (NEW, "subtensor h1 of=h0 shape=1x1 origin=0"),
        (NEW, "decorate h1 of=h0 dtype=uint8 shape=8", "copy_in h1 01"),
        (NEW, "decorate h1 of=h0 dtype=uint8 shape=4294967296", "copy_out h1"),
    ],
)
def test_a_call_that_no_caller_may_make_is_undefined(texts):
    assert last_step(*texts).status == UNDEFINED


def test_the_device_reads_through_a_view():
    view = "decorate h1 of=h0 dtype=uint8 shape=4"
    due = last_step(NEW, "allocate h0", view, "device_read h1").outcome
    assert (due.address, due.size) == (last_step(NEW, "allocate h0", "map h0").outcome.address, 4)


@pytest.mark.parametrize(
    ("text", "key"),
    [
        ("fail size=8", "accepts=failures"),
        ("inspect u0+0", "accepts=inspect"),
        ("buffer u0 size=8 space=dmabuf", "accepts=dmabuf"),
        ("new h0 dtype=uint8 shape=scalar kind=managed", "accepts=scalars"),
        ("acquire manager=1", "accepts=managers"),
        ("new h0 dtype=int8 shape=1 kind=managed", "dtypes=int8"),
        ("device_read h0", "ops=device_read"),
        ("new h0 dtype=uint8 shape=101 kind=managed", "largest=101"),
    ],
)
def test_an_addition_is_neither_sent_nor_owed_unless_it_is_offered(text, key):
    plain = "handlecheck 1 family=handle ops=new,acquire dtypes=uint8 largest=100"
    assert not read_greeting(plain).takes(call(text))
    assert not read_greeting(plain).answers_for(call(text))
    assert read_greeting(f"{plain} {key}").takes(call(text))


@pytest.mark.parametrize("text", ["map h0", NEW])
def test_a_basic_operation_or_type_is_owed_even_if_it_is_not_offered(text):
    offer = read_greeting("handlecheck 1 family=handle ops=new dtypes=uint8")
    assert offer.answers_for(call(text))
    assert not offer.takes(call(text))


def test_a_hundred_pools_on_offer_are_reused_newest_first():
    world, count = {}, 100
    made = [f"new h{n} dtype=uint8 shape=1 kind=managed" for n in range(2 * count)]
    first = [f"{op} h{n}" for op in ("manage", "allocate") for n in range(count)]
    for text in (*made, *first, *(f"manage h{count + n}" for n in range(count))):
        SPEC.step(world, call(text))
    pools = [world[f"h{n}"].pool for n in range(2 * count)]
    assert len(set(pools)) == count
    assert pools[count:] == pools[:count][::-1]
