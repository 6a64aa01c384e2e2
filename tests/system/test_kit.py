"""The kit keeps to docs/protocol.md."""

import re
import select
import shlex
import signal
from pathlib import Path

import pytest

from packages import compile_driver
from system.wire import ASAN, EVERYTHING, HERE, STRICT, conversation, run, variant

NEW = "new h0 dtype=float32 shape=2 kind=managed"
OWN = f"{NEW}; allocate h0"
IMPORTED = f"buffer u0 size=64; {NEW}; import h0 u0+0 malloc"


@pytest.fixture
def probe():
    return compile_driver(HERE / "probe.cpp", *STRICT)


@pytest.fixture
def ask(probe):
    with conversation(probe) as ask:
        yield ask


def base(reply):
    return int(re.match(r"@([0-9a-f]+)", reply)[1], 16)


def test_the_greeting_offers_what_the_adapter_has():
    greeting = run(variant("correct"), "end").greeting
    assert (greeting["family"], greeting["observes"]) == ("handle", EVERYTHING)
    assert greeting["spec"] == "ref-overlay"
    assert {"new", "import", "can_import", "destroy"} <= set(greeting["ops"].split(","))
    assert "decorate" not in greeting["ops"]


@pytest.mark.parametrize(
    "form, alignment",
    [
        *((form, 16) for form in ["plain", "array", "nothrow", "array-nothrow"]),
        ("aligned", 32),
        ("array-aligned", 64),
        ("aligned-nothrow", 256),
        ("array-aligned-nothrow", 4096),
    ],
)
def test_every_form_of_new_gives_a_filled_block_at_an_odd_multiple(ask, form, alignment):
    reply = ask(f"take {form} size=3 alignment={alignment}")
    assert reply.endswith("+0/3")
    assert base(reply) % (2 * alignment) == alignment
    assert ask(f"peek @{base(reply):x} size=3") == "a5a5a5"
    assert ask("end") == "leak"


def test_a_freed_address_is_not_reused_and_cannot_be_freed_again(ask):
    first = base(ask("take plain size=8"))
    assert ask(f"give @{first:x}") == "ok"
    assert base(ask("take plain size=8")) != first
    assert ask(f"show @{first + 2:x} size=8") == f"@{first:x}+2/8 freed short misaligned"
    assert ask(f"give @{first:x}") == "fault double-free"
    assert ask("end") == "skipped"


def test_freeing_the_inside_of_a_block_is_a_fault(ask):
    assert ask(f"give @{base(ask('take plain size=8')) + 4:x}") == "fault foreign-free"


@pytest.mark.parametrize("offset", [-1, 8, 71])
def test_a_write_beside_a_block_is_an_overrun(ask, offset):
    assert ask(f"scribble @{base(ask('take plain size=8')) + offset:x} 00") == "fault overrun"


def test_a_block_that_outlives_its_trace_stays_usable(ask):
    kept = f"@{base(ask('take plain size=8')):x}"
    replies = [ask(call) for call in ["trace", f"peek {kept} size=1", f"give {kept}", "end"]]
    assert replies == ["ok", "a5", "ok", "clean"]


@pytest.mark.parametrize(
    "script, last",
    [
        ("buffer u0 size=4; poke u0+1 0a0b; peek u0+0 size=4", "000a0b00"),
        ("buffer u0 size=4; show u0+4 size=1", "u0+4 short"),
        ("buffer u0 size=4; drop u0; show u0+1 size=1", "u0+1 freed"),
        ("buffer u0 size=4; give u0+0", "fault foreign-free"),
        ("buffer u0 size=4; end", "clean"),
        ("buffer u0 size=4; trace; peek u0+0 size=1", "skipped"),
        ("take plain size=4; poke plain+1 0a; peek plain+0 size=2", "a50a"),
        ("take plain size=4; poke plain+3 0a0b", "skipped"),
        ("take plain size=4; give plain+0; peek plain+0 size=1", "skipped"),
        ("take plain size=4; trace; peek plain+0 size=1", "skipped"),
        ("buffer u0 size=1 -> ok; trace second; end -> clean", "clean"),
        ("buffer u0 size=4; poke u0+0 0g", "unsupported"),
        ("show @10 size=1", "wild"),
        ("show null size=1", "null"),
        ("raise number", "throws int"),
        ("raise template", "throws Failure"),
        ("raise message", "throws runtime_error"),
        ("raise message; end", "clean"),
        ("churn; end", "clean"),
        ("end; churn", "skipped"),
        ("juggle", "unsupported"),
        ("buffer u0 size=many", "unsupported"),
        ("take plain size=1 dtype=int64", "unsupported"),
    ],
)
def test_a_script_ends_with_the_reply_that_the_protocol_gives(probe, script, last):
    assert run(probe, script).replies[-1] == last


@pytest.mark.parametrize("freed, kilobytes", [(True, 50_000), (False, 200_000)])
def test_memory_is_given_back_between_traces(ask, freed, kilobytes):
    for _ in range(100):
        ask("trace")
        block = base(ask("take plain size=4000000"))
        if freed:
            ask(f"give @{block:x}")
    status = Path(f"/proc/{ask.process.pid}/status").read_text()
    assert int(re.search(r"VmRSS:\s*(\d+) kB", status)[1]) < kilobytes


def test_a_driver_dies_with_its_parent(probe):
    # The shell stays as the parent, and the input stays open, so only the signal can end it.
    with conversation(shlex.join(["sh", "-c", f"{probe.removeprefix('exec:')}; exit"])) as ask:
        ask.process.kill()
        assert select.select([ask.process.stdout], [], [], 30)[0]
        assert ask.process.stdout.read() == ""


def test_a_batch_larger_than_the_buffers_is_answered_in_full():
    replies = run(variant("correct"), f"{OWN}; copy_out h0; end; trace;" * 5000 + "end").replies
    assert replies == ["ok", "ok", "a5" * 8, "clean", "ok"] * 5000 + ["clean"]


@pytest.mark.parametrize("flags", [STRICT, ASAN], ids=["plain", "asan"])
@pytest.mark.parametrize(
    "behaviour, place",
    [
        *((name, r"\+0/8") for name in ["correct", "noted", "threads", "statics", "flood"]),
        *((name, r"\+0/8") for name in ["malloc", "mmap"]),
        *((name, r"\+\d+/\d+") for name in ["arena", "reusing", "over-allocated"]),
    ],
)
def test_correct_memory_of_any_origin_raises_no_alarm(behaviour, place, flags):
    bytes_in = "0102030405060708"
    done = run(variant(behaviour, flags), f"{OWN}; map h0; copy_in h0 {bytes_in}; copy_out h0; end")
    assert re.fullmatch(f"ok ok @[0-9a-f]+{place} ok {bytes_in} clean", " ".join(done.replies))
    assert done.returncode == 0


@pytest.mark.parametrize(
    "behaviour, script, last",
    [
        *((name, f"{OWN}; end", "leak") for name in ["leak", "noted-leak", "thread-leak"]),
        ("overrun", f"{OWN}; copy_in h0 {'00' * 8}", "fault overrun"),
        ("free-callers-buffer", f"{IMPORTED}; end", "fault foreign-free"),
        ("correct", f"{NEW}; destroy h0; map h0", "skipped"),
    ],
)
def test_a_faulty_handle_is_reported(behaviour, script, last):
    assert run(variant(behaviour), script).replies[-1] == last


@pytest.mark.parametrize("offset", [0, 4, 16])
def test_a_c_free_of_the_callers_buffer_never_passes(offset):
    script = f"buffer u0 size=64; {NEW}; import h0 u0+{offset} malloc; end"
    assert run(variant("c-free-callers-buffer"), script).replies[-1] == "fault foreign-free"


def test_the_last_words_before_a_crash_reach_standard_error():
    done = run(variant("abort"), f"{OWN}; map h0")
    assert (done.returncode, done.stderr) == (-signal.SIGABRT, "giving up\n")


@pytest.mark.parametrize(
    "behaviour, script",
    [
        ("use-after-free", f"{OWN}; map h0"),
        ("overrun", f"{OWN}; copy_in h0 {'00' * 8}"),
        ("correct", f"{IMPORTED}; drop u0; copy_out h0"),
    ],
)
def test_address_sanitizer_still_reports(behaviour, script):
    done = run(variant(behaviour, ASAN), script)
    assert done.returncode == -signal.SIGABRT
    assert "AddressSanitizer" in done.stderr


def test_an_abandoned_world_makes_no_sanitizer_noise():
    done = run(variant("malloc", ASAN), f"{OWN}; trace; end")
    assert (done.returncode, done.stderr, done.replies[-1]) == (0, "", "clean")


def test_the_remote_command_of_the_manual_keeps_the_signal():
    # ssh gives its command to a shell, and itself reports any signal as 255.
    remote = f"{variant('abort').removeprefix('exec:')}; exit $?"
    assert (
        run(shlex.join(["sh", "-c", remote]), f"{OWN}; map h0").returncode == 128 + signal.SIGABRT
    )
