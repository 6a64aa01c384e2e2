"""Arguments and results follow from a signature, and additions are offered only where they work."""

import pytest

from packages import EXAMPLES, compile_driver
from system.wire import HERE, STRICT, run

STORAGE = "new t0 dtype=uint8 shape=4"
HANDLE = "new h0 dtype=uint8 shape=2 kind=managed"
DMABUF = f"buffer u0 size=8 space=dmabuf; {HANDLE}"


def driver(words=""):
    return f"{compile_driver(HERE / 'operations.cpp', *STRICT, '-O0')} {words}"


@pytest.mark.parametrize(
    "script, last",
    [
        ("add; add by=-5", "-4"),
        ("add; trace; add", "1"),
        (f"{STORAGE}; resize t0 shape=9; size t0", "9"),
        (f"{STORAGE}; store t0 0aff; load t0", "0aff"),
        (f"{STORAGE}; export e0 of=t0; source e0", "t0"),
        (f"{STORAGE}; export e0 of=t0; destroy t0; source e0", "wild"),
        (f"{STORAGE}; export e0 of=t0; destroy t0; end", "clean"),
        (f"{STORAGE}; destroy t0; size t0", "skipped"),
        ("echo_list at=1,-2", "1,-2"),
        ("echo_shape shape=2x0", "2x0"),
        ("echo_shape shape=scalar", "scalar"),
        ("echo_text word", "word"),
        ("either first=true number=3", "3"),
        ("either first=true", "7"),
        ("either", "0"),
        ("green green", "true"),
        ("status good=true", "ok"),
        ("status", "error"),
    ],
)
def test_an_operation_of_ones_own_is_decoded_and_encoded(script, last):
    assert run(driver("own"), script).replies[-1] == last


@pytest.mark.parametrize(
    "script, ending",
    [
        ("map t0", "+0/4"),
        ("store t0 00; map t0", "+0/1 short"),
        ("resize t0 shape=2; map t0", "+0/2"),
        ("resize t0 shape=9; store t0 00000000; map t0", "+0/4 short"),
        ("fits t0 shape=1; store t0 00; map t0", "+0/1 short"),
        ("export e0 of=t0; window e0", "+1/4 short misaligned"),
    ],
)
def test_an_address_is_held_to_the_tensors_latest_shape(script, ending):
    assert run(driver("own"), f"{STORAGE}; {script}").replies[-1].endswith(ending)


@pytest.mark.parametrize(
    "script, reason",
    [
        ("green blue", "no choice 'blue'"),
        ("echo_text", "too few arguments to 'echo_text'"),
        ("echo_text one two", "no parameter for 'two'"),
        (f"{STORAGE}; source t0", "another class than that of 't0'"),
    ],
)
def test_a_call_that_does_not_fit_the_signature_is_refused_with_the_reason(script, reason):
    done = run(driver("own"), script)
    assert done.replies[-1] == "unsupported"
    assert reason in done.stderr


def test_one_line_adds_an_operation_to_the_handle_family():
    target = compile_driver(EXAMPLES / "resize.cpp", *STRICT, "-O0")
    done = run(target, "new h0 dtype=int32 shape=2 kind=managed; resize h0 shape=2x3; map h0")
    assert done.greeting["ops"] == "new,map,destroy,import,resize"
    assert done.replies[-1].endswith("+0/24")


def test_additions_are_offered_only_when_they_are_asked_for():
    plain, added = (run(driver(words), "end").greeting for words in ("", "int8 scalars managers"))
    assert plain["dtypes"] == "uint8,float16,int32,float32,int64"
    assert added["dtypes"] == plain["dtypes"] + ",int8"
    assert added["accepts"] == plain["accepts"] + ",scalars,managers"
    assert plain["largest"] == "4096"
    assert run(driver(), "new h0 dtype=int8 shape=1").replies == ["unsupported"]


def test_an_unknown_addition_is_refused_by_name():
    done = run(driver("int9"), "end")
    assert done.returncode == 2
    assert "'int9'" in done.stderr


@pytest.mark.parametrize(
    "words, script, last",
    [
        ("", f"{HANDLE}; device_write h0 0102; device_read h0", "0102"),
        ("", "new h0 dtype=uint8 shape=3x0; device_write h0; device_read h0", "ok"),
        ("scalars", "new h0 dtype=int32 shape=scalar; device_read h0", "00000000"),
        ("bfloat16", "new h0 dtype=bfloat16 shape=1; device_read h0", "0000"),
        ("bool", "new h0 dtype=bool shape=1", "error"),
        ("", "acquire; acquire", "error"),
        ("managers", "acquire; acquire manager=1", "ok"),
        ("managers", f"acquire; {HANDLE} manager=1; map h0", "null"),
        ("managers", f"acquire manager=1; {HANDLE} manager=1; map h0; peek h0+0 size=1", "00"),
        ("managers", f"{HANDLE} manager=1; end", "clean"),
        ("", f"{DMABUF}; poke u0+0 0708; import h0 u0+0 dmabuf; device_read h0", "0708"),
        ("", f"{DMABUF}; import h0 u0+0 dmabuf; end", "clean"),
        ("", f"{DMABUF}; import h0 u0+0 dmabuf; unimport h0", "fault foreign-free"),
        ("", f"{DMABUF}; drop u0; inspect u0+1", "u0+1 freed"),
        ("", f"{DMABUF}; trace; end", "clean"),
        ("buffers", f"{DMABUF}; peek u0+0 size=1", "78"),
        ("buffers", f"{DMABUF}; end", "clean"),
        ("kept", f"{HANDLE}; decorate h1 of=h0 dtype=uint8 shape=2; kept h1", "true"),
        ("kept", f"{HANDLE}; kept h0", "false"),
        ("", "factory_flags import", "2"),
        ("", "capability map-unmap", "true"),
        ("", "capability in-place", "false"),
    ],
)
def test_a_device_handle_gives_the_reply_that_is_due(words, script, last):
    assert run(driver(words), script).replies[-1] == last
