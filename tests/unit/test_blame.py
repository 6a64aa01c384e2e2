"""Recorded traces against the laws: who is blamed, on which line, and by which law or duty."""

import re
from pathlib import Path
from random import Random

import pytest

from handlecheck.model.placements import Placements
from handlecheck.model.tenancy import Tenancy
from handlecheck.validate.laws import Audit
from handlespec import Address, InputError, family_named
from handlespec.core.traces import parse_traces
from handlespec.laws import changes, read_profile, write_profile
from handlespec.laws.monitor import Placement
from handlespec.laws.records import Lifetime


def blame(text, family="handle"):
    """Calls are joined by `;`, and are answered `ok` unless they say otherwise."""
    calls = [call.strip() for call in text.split(";")]
    lines = enumerate((call if "->" in call else f"{call} -> ok" for call in calls), 1)
    (trace,) = parse_traces(lines, family_named(family), Path("a.trace"))
    if not (fault := "\n".join(Audit(family_named(family)).describe_fault(trace))):
        return None
    duty, law = re.search(r"duty  +([a-z-]+)", fault), re.search(r"law  +([a-z-]+)", fault)
    return int(fault.partition(":")[0]), (duty or law)[1]


def new(name, more="kind=managed"):
    return f"new {name} dtype=uint8 shape=2x2 {more}"


OWNED = f"{new('h0')}; allocate h0"
MAPPED = f"{OWNED}; map h0 -> m0+0"
IN_TURN = f"{new('h0')}; {new('h1')}; manage h0; allocate h0; manage h1; allocate h1; acquire"
TOGETHER = f"{new('h0')}; {new('h1')}; manage h0; manage h1; allocate h0; allocate h1; acquire"
COLUMN = f"{OWNED}; subtensor h1 of=h0 shape=2x1 origin=0,1; map h1 -> m0+1"
TWO_MANAGERS = (
    f"{new('h0')}; {new('h1', 'kind=managed manager=1')};"
    "manage h0; allocate h0; acquire; manage h1; allocate h1; acquire manager=1; map h0 -> m0+0"
)
DMABUF = f"buffer u0 size=64 space=dmabuf; {new('h0')}; import h0 u0+0 dmabuf -> true"


@pytest.mark.parametrize(
    "trace",
    [
        f"{MAPPED}; map h0 -> m0+0; copy_in h0 01020304; unmap h0; unmap h0; unmap h0; destroy h0",
        f"{MAPPED}; poke m0+0 07; unmap h0; map h0 -> m1+0; peek m1+0 size=1 -> 07",
        f"{MAPPED}; unmap h0; {new('h1')}; allocate h1; map h1 -> m0+0",
        f"{IN_TURN}; map h0 -> m0+0; map h1 -> m0+0",
        f"{IN_TURN}; copy_in h0 01010101; copy_in h1 02020202; copy_out h0 -> 01010101",
        # Either tenant may be meant, so neither has been overwritten by another.
        f"{IN_TURN}; map h0 -> m0+0; map h1 -> m0+0; copy_in h0 01010101; poke m0+0 02;"
        "copy_out h0 -> 02010101",
        f"{COLUMN}; poke m0+1 07; poke m0+3 08",
        f"{TWO_MANAGERS}; release manager=1; destroy h1; poke m0+0 01; release; acquire",
        f"{DMABUF}; map h0 -> m0+0; poke m0+0 07; unmap h0; peek u0+0 size=1 -> 07",
        f"{new('h0')} -> error; {new('h1', 'kind=importable')}; map h1 -> error",
    ],
)
def test_a_lawful_trace_blames_nobody(trace):
    assert blame(trace) is None


@pytest.mark.parametrize(
    ("trace", "name"),
    [
        (f"{MAPPED}; unmap h0; poke m0+0 01", "touch-while-mapped"),
        (f"{MAPPED}; destroy h0; poke m0+1 01", "touch-while-mapped"),
        (f"{IN_TURN}; map h0 -> m0+0; release; peek h0+0 size=1 -> 00", "touch-while-mapped"),
        (f"{MAPPED}; unmap h0; map h0 -> m1+0; poke m0+0 01", "stay-inside"),
        (f"{MAPPED}; poke m0+3 0102", "stay-inside"),
        (f"{COLUMN}; poke m0+2 07", "stay-inside"),
        (f"{COLUMN}; poke h1+0 0708", "stay-inside"),
        (f"{MAPPED}; map h0 -> throws LockError", "map-and-unmap-in-turn"),
        (f"{OWNED}; unmap h0 -> crash abort", "map-and-unmap-in-turn"),
        (f"{MAPPED}; poke m0+0 07; copy_out h0 -> 00000000", "map-and-unmap-in-turn"),
        (
            f"{IN_TURN}; copy_in h0 01010101; copy_in h1 02020202; copy_out h0 -> 02020202",
            "read-within-lifetime",
        ),
        (
            f"{TOGETHER}; copy_in h0 01010101; copy_in h1 02020202; copy_out h0 -> 02020202",
            "bytes-round-trip",
        ),
        (f"{TOGETHER}; map h0 -> m0+0; map h1 -> m0+3", "live-tensors-are-disjoint"),
        (f"{TWO_MANAGERS}; map h1 -> m0+0", "live-tensors-are-disjoint"),
        (f"{MAPPED}; copy_in h0 01010101; copy_out h0 -> 00000000", "bytes-round-trip"),
        (f"{MAPPED}; poke m0+0 07; unmap h0; device_read h0 -> 00000000", "host-and-device-agree"),
        (f"{DMABUF}; poke u0+0 07; map h0 -> m0+0; peek m0+0 size=1 -> 00", "import-aliases"),
        (f"{new('h0')}; {new('h1')} -> error", "profile-is-kept"),
        (
            f"{OWNED}; decorate h1 of=h0 dtype=uint8 shape=4; kept h1 -> false",
            "factory-tells-the-truth",
        ),
    ],
)
def test_the_last_line_is_at_fault(trace, name):
    assert blame(trace) == (trace.count(";") + 1, name)


def test_a_dead_tensor_may_stay_in_a_pack_but_not_be_fetched():
    packed = "new t0 dtype=uint8 shape=2; add t0 slot=0; destroy t0"
    assert blame(f"{packed}; remove slot=0; get slot=0 -> null", "aux") is None
    assert blame(f"{packed}; get slot=0 -> t0 freed", "aux") == (4, "keep-the-pack-sound")


def test_a_write_that_runs_off_a_views_row_is_the_callers_fault():
    view = "new t0 dtype=uint8 shape=4x2; allocate t0; new t1;"
    view += "subtensor t1 t0 coords=0,0 dtype=uint8 shape=2x2"
    assert blame(f"{view}; write t1 0102 at=0,1", "allocator") is None
    assert blame(f"{view}; write t1 010203", "allocator") == (5, "stay-inside")


def some_lifetime(rng):
    first = rng.randrange(12)
    return Lifetime(rng.choice(("pool", "pool", "pool 1")), first, first + rng.randrange(3))


@pytest.mark.parametrize("seed", range(20))
def test_placements_find_the_clashes_that_comparing_all_pairs_does(seed):
    rng, current = Random(seed), {}
    placements = Placements(current.__contains__)
    for _ in range(200):
        name, start = f"h{rng.randrange(40)}", rng.choice((0, 0, 64, 64 * rng.randrange(200)))
        lifetime = some_lifetime(rng) if rng.random() < 0.8 else None
        end = start + rng.choice((1, 15, 16, 64, 65, 300, 5000))
        new = current[name] = Placement(name, name, Address("m", start), start, end, lifetime)
        clashes = any(new.clashes_with(other) for other in current.values())
        assert bool(placements.add(new)) == clashes
        if clashes or rng.random() < 0.1:
            del current[name]


@pytest.mark.parametrize("seed", range(20))
def test_a_tenancy_knows_what_the_whole_history_does(seed):
    rng, tenancy, history = Random(seed), Tenancy(), []
    lifetimes = {f"h{n}": some_lifetime(rng)._replace(pool="pool") for n in range(8)}
    for _ in range(100):
        history.append(rng.choice(list(lifetimes)))
        tenancy.write(history[-1], lifetimes[history[-1]])
        name = rng.choice(history)
        since = history[len(history) - history[::-1].index(name) :]
        shared = any(lifetimes[name].may_share_with(lifetimes[other]) for other in since)
        assert tenancy.overwritten(name, lifetimes[name]) == shared


def test_a_profile_reads_back_as_it_was_written():
    profile = {("import", "managed", "own", "int8", 64): "refused", ("second map",): "nests"}
    Path("pinned").write_text(write_profile(profile))
    assert read_profile(Path("pinned")) == profile
    assert changes(profile, {("second map",): "nests"}) == [
        "import, managed, own, int8, 64: not seen (pinned: refused)"
    ]


@pytest.mark.parametrize("text", ["", "second map\n", "a = b\na = c\n"])
def test_a_profile_that_pins_nothing_clearly_is_refused(text):
    Path("pinned").write_text(text)
    with pytest.raises(InputError, match="pinned"):
        read_profile(Path("pinned"))
