import ctypes
import re

import numpy as np
import pytest

from handlecheck.driver import BUILT_IN, HandleAdapter, drive, load
from handlecheck.driver.builtin.handle import RefOverlay
from handleimpl import OverlayHandle

NEW = "new h0 dtype=float32 shape=2 kind=managed"


def answers(*calls, **members):
    """The replies to calls on `h0`, from ref-overlay with some of its adapter replaced."""
    adapter = type("Variant", (RefOverlay,), members)()
    return drive(adapter).answer(["trace", NEW, *calls])[2:]


def raising(error):
    def method(*arguments):
        raise error

    return method


@pytest.mark.parametrize("name", BUILT_IN)
def test_a_built_in_claims_its_own_name(name):
    assert load(f"ctypes:{name}").greeting.endswith(f" observes=heap spec={name}")


def test_only_what_an_adapter_defines_is_on_offer():
    class Small(HandleAdapter):
        def new(self, dtype, shape, kind):
            return object()

        def destroy(self, handle):
            pass

    driver = drive(Small())
    assert " ops=new,destroy " in driver.greeting
    assert driver.greeting.endswith(" observes=")
    calls = ["trace", NEW, "map h0", NEW.replace("float32", "int64"), "destroy h1", "end", NEW]
    assert driver.answer(calls) == [
        "ok",
        "ok",
        "unsupported",
        "unsupported",
        "skipped",
        "clean",
        "skipped",
    ]


def test_a_trace_is_over_after_a_crash_until_the_next():
    assert answers("manage h0", "manage h0", "map h0", "end", "trace", "map h0", "end") == [
        *("ok", "crash abort", "skipped", "skipped", "ok", "skipped", "clean")
    ]


def test_an_address_follows_its_buffer_from_trace_to_trace():
    driver = load("ctypes:ref-overlay")
    for name in ("u0", "u1", "u0"):
        calls = ["trace", NEW, f"buffer {name} size=8", f"import h0 {name}+4 malloc", "map h0"]
        replies = driver.answer([*calls, f"drop {name}", "map h0"])
        assert replies[-3:] == [f"{name}+4 short", "ok", f"{name}+4 freed short"]


@pytest.mark.parametrize(
    ("method", "call", "result"),
    [
        ("import_", "import h0 null malloc", None),
        ("import_", "import h0 null malloc", 1),
        ("allocate", "allocate h0", False),
        ("import_flags", "import_flags h0", True),
        ("copy_out", "copy_out h0", 8),
        ("map", "map h0", False),
        ("map", "map h0", 0.0),
        ("map", "map h0", np.float64(0)),
        ("map", "map h0", np.zeros(8)[::2]),
        ("parent", "parent h0", "h0"),
        ("destroy", "end", True),
    ],
)
def test_a_result_of_the_wrong_type_is_no_outcome(method, call, result):
    reply, after = answers(call, "unmap h0", **{method: lambda *arguments: result})
    assert reply.startswith("invalid: a method of Variant returned")
    assert after == "skipped"


def test_exceptions_are_named_by_class_or_by_the_adapter(capsys):
    assert answers("map h0", map=raising(KeyError("slip"))) == ["throws KeyError"]
    assert re.search(r"test_driver_replies.py:\d+: KeyError: 'slip'", capsys.readouterr().err)
    names = {LookupError: "out_of_range"}
    assert answers("map h0", map=raising(KeyError()), exception_names=names) == [
        "throws out_of_range"
    ]
    assert answers("map h0", map=raising(AssertionError())) == ["crash abort"]


ARRAY = np.zeros(2, np.float32)


@pytest.mark.parametrize(
    "pointer",
    [
        ARRAY,
        ARRAY.data.toreadonly(),
        ARRAY.ctypes.data,
        np.uint64(ARRAY.ctypes.data),
        ctypes.c_void_p(ARRAY.ctypes.data),
        ARRAY.ctypes.data_as(ctypes.POINTER(ctypes.c_float)),
    ],
    ids=lambda pointer: type(pointer).__name__,
)
def test_any_kind_of_pointer_is_reported_as_its_address(pointer):
    replies = answers("map h0", map=lambda *_: pointer, observes_heap=False)
    assert replies == [f"@{ARRAY.ctypes.data:x}"]


def test_flaws_of_unobserved_memory_are_reported():
    odd = ARRAY.view(np.uint8)[1:]
    assert answers("map h0", map=lambda *_: odd, observes_heap=False) == [
        f"@{odd.ctypes.data:x} short misaligned"
    ]


def test_a_false_claim_to_use_the_heap_shows_at_once(capsys):
    assert answers("map h0", map=lambda *_: ARRAY) == ["wild"]
    assert "observes_heap" in capsys.readouterr().err


class FreesImport(OverlayHandle):
    def destroy(self):
        self.memory.free(self.imported)


class CopiesTooMuch(OverlayHandle):
    def copy_in(self, data):
        ctypes.memmove(self.map(), data + b"!", len(data) + 1)


@pytest.mark.parametrize(
    ("broken", "call", "fault"),
    [
        (FreesImport, "destroy h0", "foreign-free"),
        (FreesImport, "end", "foreign-free"),
        (CopiesTooMuch, f"copy_in h0 {'00' * 8}", "overrun"),
    ],
)
def test_a_fault_is_pinned_to_its_call(broken, call, fault):
    calls = "buffer u0 size=8", "import h0 u0+0 malloc", call, "peek u0+0 size=1"
    assert answers(*calls, handle_class=broken) == ["ok", "true", f"fault {fault}", "skipped"]


def test_an_abandoned_object_is_not_finalized():
    finalized = []

    class Fragile(OverlayHandle):
        def __del__(self):
            finalized.append(self)

    class Adapter(RefOverlay):
        handle_class = Fragile

    driver = drive(Adapter())
    assert driver.answer(["trace", NEW, "trace", "end"])[-1] == "clean"
    assert finalized == []


def test_a_call_of_another_family_is_named():
    assert answers("new t0") == ["invalid: the handle family has no call 'new t0'"]


def test_more_blocks_and_lines_than_the_caches_hold():
    calls = []
    for number in range(6000):
        calls += [NEW.replace("h0", f"h{number}"), f"allocate h{number}", f"map h{number}"]
    replies = load("ctypes:ref-overlay").answer(["trace", *calls, "end"] * 2)
    assert len(set(replies[3:18001:3])) == 6000
    assert {reply for reply in replies if not reply.endswith("+0/8")} == {"ok", "clean"}
