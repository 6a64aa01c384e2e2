"""What the driver sees of an implementation's memory, one test for each kind."""

import ctypes
import mmap
import re
import resource
import subprocess
import sys
import tempfile

import numpy as np
import pytest

from handlecheck.driver import BUILT_IN, HandleAdapter, drive, load
from handlecheck.driver.builtin.acl import Acl2311
from handlecheck.driver.builtin.handle import RefOverlay
from handleimpl import OverlayHandle
from handleimpl.acl import Tensor2311
from handleimpl.acl.regions import Region
from handleimpl.memory import address_of
from handlespec import built_in
from handlespec.core.values import tensor_bytes


def new(size=8, name="h0"):
    return f"new {name} dtype=uint8 shape={size} kind=managed"


LIFE = ["trace", new(), "allocate h0", "map h0", "end"]


def variant(base=RefOverlay, **members):
    return drive(type("Variant", (base,), members)())


def in_a_child(adapter, calls):
    done = subprocess.run(
        [sys.executable, "-m", "handlecheck.driver", f"python:{__file__}:{adapter.__name__}"],
        input="".join(f"{call}\n" for call in calls),
        capture_output=True,
        text=True,
        timeout=120,
    )
    assert done.returncode == 0, done.stderr
    return done.stdout.splitlines()[1:]


class Sized(HandleAdapter):
    """Takes memory in `allocate`, by `take`, and keeps it in the handle."""

    def new(self, dtype, shape, kind):
        return {"size": tensor_bytes(dtype, shape)}

    def allocate(self, handle):
        handle["memory"] = self.take(handle["size"])

    def map(self, handle):
        return handle["memory"]

    def destroy(self, handle):
        handle.clear()


@pytest.mark.parametrize("size", [8, 100_000, 3 << 20])
@pytest.mark.parametrize("raw", [True, False])
def test_a_write_to_a_freed_block_is_a_fault(size, raw):
    class WritesLate(OverlayHandle):
        def destroy(self):
            super().destroy()
            if raw:
                ctypes.memset(self.storage + size - 1, 0, 1)
            else:
                self.memory.write(self.storage + size // 2, b"\0")

    replies = variant(handle_class=WritesLate).answer(["trace", new(size), "allocate h0", "end"])
    assert replies[-1] == "fault use-after-free"


class Cache(Sized):
    """Keeps the last three blocks, and gives out none of them again."""

    observes_heap, room, kept_blocks = True, 3, ()

    def take(self, size):
        return self.heap.allocate(size)

    def destroy(self, handle):
        self.kept_blocks += (handle["memory"],)
        if len(self.kept_blocks) > self.room:
            self.heap.free(self.kept_blocks[0])
            self.kept_blocks = self.kept_blocks[1:]


def test_a_bounded_cache_falls_quiet_and_a_leak_does_not():
    assert drive(Cache()).answer(LIFE * 5)[4::5] == ["leak"] * 3 + ["clean"] * 2
    large = [line.replace("shape=8", "shape=900000") for line in LIFE]
    assert variant(Cache, room=1000).answer(large * 90)[4::5] == ["leak"] * 90


def test_a_kept_block_stays_valid_even_after_an_abandoned_trace():
    class Static(Cache):
        block = 0

        def take(self, size):
            self.block = self.block or self.heap.allocate(size)
            return self.block

        def destroy(self, handle):
            pass

    replies = drive(Static()).answer([*LIFE[:-1], "poke h0+0 07", *LIFE[:-1], "peek h0+0 size=1"])
    assert replies[3] == replies[8] and replies[9] == "07"


class Maps(Sized):
    def take(self, size):
        with tempfile.TemporaryFile() as file:
            file.truncate(size)
            return mmap.mmap(file.fileno(), size)  # which keeps a descriptor of its own


class LeavesMapsToTheCollector(Maps):
    def destroy(self, handle):
        handle["cycle"] = handle


class NeverCloses(Maps):
    handles = []  # noqa: RUF012

    def destroy(self, handle):
        self.handles.append(handle)


@pytest.mark.skipif(sys.platform != "linux", reason="descriptors are watched on Linux")
@pytest.mark.parametrize(
    ("adapter", "traces", "outcome"),
    [(Maps, 3, "clean"), (LeavesMapsToTheCollector, 3, "clean"), (NeverCloses, 300, "leak")],
)
def test_a_descriptor_that_stays_open_is_a_leak(adapter, traces, outcome):
    greeting, *replies = in_a_child(adapter, LIFE * traces)
    assert " observes=descriptors" in greeting
    assert replies[4::5] == [outcome] * traces


class Reports(Sized):
    """A library with an allocator of its own."""

    observes_heap, missing, releases = True, 0, 1

    def take(self, size):
        self.buffer = bytearray(size)
        self.heap.note_allocation(address_of(self.buffer), size - self.missing)
        return address_of(self.buffer)

    def destroy(self, handle):
        for _ in range(self.releases):
            self.heap.note_release(handle["memory"])


@pytest.mark.parametrize(
    ("members", "mapped", "ended"),
    [
        ({}, "+0/8", "clean"),
        ({"missing": 1}, "+0/7 short", "clean"),
        ({"releases": 0}, "+0/8", "leak"),
        ({"releases": 2}, "+0/8", "fault double-free"),
    ],
)
def test_a_librarys_own_blocks_can_be_reported(members, mapped, ended):
    *_, address, end = variant(Reports, **members).answer(LIFE)
    assert address.endswith(mapped) and end == ended


def test_inspect_shows_a_block_before_and_after_it_is_freed():
    calls = [*LIFE[:-1], "inspect h0+2", "destroy h0", "inspect h0+2", "inspect h1+0"]
    *_, mapped, live, _, freed, unknown = load("ctypes:ref-overlay").answer(calls)
    assert (live, freed, unknown) == (mapped.replace("+0", "+2"), f"{live} freed", "skipped")


def test_an_address_must_suit_the_element_unless_the_caller_chose_it():
    class Odd(Tensor2311):
        def allocate(self):
            self.set_region(Region(self.memory.allocate(self.info.size + 1) + 1), owned=True)

    tensors = ["trace", "new t0 dtype=float32 shape=4", "allocate t0", "map t0"]
    assert variant(Acl2311, tensor_class=Odd).answer(tensors)[-1].endswith(" misaligned")
    lent = [*tensors, "new t1 dtype=float32 shape=1", "import t1 t0+1", "map t1"]
    assert load("ctypes:acl-23.11").answer(lent)[-1].endswith("+1/16")


def test_the_nth_allocation_fails_and_only_the_end_follows():
    calls = [new(), new(name="h1"), "allocate h0", "allocate h1", "map h0", "end"]
    replies = load("ctypes:ref-overlay").answer(["trace", "fail size=8 nth=2", *calls, *LIFE])
    assert replies[4:8] == ["ok", "out-of-memory", "skipped", "clean"]
    assert replies[10] == "ok"


@pytest.mark.parametrize("name", BUILT_IN)
def test_each_allocation_of_a_built_in_may_fail(name):
    driver, refusals = load(f"ctypes:{name}"), 0
    for life in built_in(name).family.lives():
        if not {"clean"} >= set(driver.answer(["trace", *life, "end"])[-1:]):
            continue  # This version does not allow it.
        for nth in range(1, 30):
            replies = driver.answer(["trace", f"fail size=0 nth={nth}", *life, "end"])
            refusals += "out-of-memory" in replies
            assert replies[-1] == "clean", (nth, life)
    assert refusals


def test_a_huge_tensor_is_refused_or_shown_short_and_costs_no_memory():
    class Truncates(OverlayHandle):
        def take_storage(self):
            return self.memory.allocate(self.info.size % (1 << 32))

    size, before = 7 << 30, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    calls = ["trace", f"fail size={size}", new(size), "allocate h0", "map h0", "end"]
    assert load("ctypes:ref-overlay").answer(calls)[3:] == ["out-of-memory", "skipped", "clean"]
    *_, mapped, ended = variant(handle_class=Truncates).answer(calls)
    assert mapped.endswith(f"/{3 << 30} short") and ended == "clean"
    assert resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before < 20_000


class Arrays(Sized):
    largest = 1 << 40

    def take(self, size):
        return np.ones(size, np.uint8)


@pytest.mark.skipif(sys.platform != "linux", reason="the address space is limited on Linux")
def test_numpy_is_made_to_refuse_a_huge_tensor_too():
    huge = ["trace", f"fail size={1 << 30}", new(1 << 30), "allocate h0", "end"]
    greeting, *replies = in_a_child(Arrays, [*huge, *LIFE])
    assert f" largest={1 << 40} " in greeting
    assert (replies[3], replies[7]) == ("out-of-memory", "ok")


def test_the_caller_keeps_a_mapped_array_alive():
    driver = variant(Arrays, map=lambda self, handle: np.ones(4 << 20, np.uint8)[1:])
    calls = ["poke h0+9 07", "peek h0+8 size=2", f"poke h0+{4 << 20} 07"]
    *_, first, poked, peeked, outside = driver.answer([*LIFE[:-1], *calls])
    assert (poked, peeked, outside) == ("ok", "0107", "skipped")
    *later, old = driver.answer([*["map h0"] * 12, f"peek {first} size=1"])
    assert old == "skipped" or first in later


def test_a_closed_mapping_is_not_touched():
    closing = variant(Maps, unmap=lambda self, handle: handle["memory"].close())
    assert closing.answer([*LIFE[:-1], "unmap h0", "poke h0+0 07"])[-2:] == ["ok", "skipped"]


def test_empty_tensors_and_scalars():
    def replies(shape):
        calls = ["trace", new(shape), "allocate h0", "map h0", "copy_out h0", "shape h0", "end"]
        return re.sub("@[0-9a-f]+", "@", " ".join(load("ctypes:ref-24").answer(calls)[3:]))

    assert (replies("2x0"), replies("scalar")) == ("@+0/0 ok 2x0 clean", "@+0/1 a5 scalar clean")
    assert drive(Arrays()).answer(["trace", new("scalar")])[-1] == "unsupported"
