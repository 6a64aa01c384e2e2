"""The kit sees memory from every allocator, in every kind of build, and raises no false alarm."""

import re
import shlex
from functools import cache
from pathlib import Path

import pytest

from handlecheck.cpp import Toolchain, build
from packages import cross_toolchain, libcxx_toolchain, need, under_qemu
from system.wire import EVERYTHING, HERE, STRICT, conversation, run

SOURCE = HERE / "allocators.cpp"
WAYS = ["new", "malloc", "calloc", "realloc", "aligned_alloc", "memalign", "posix_memalign", "mmap"]
GIB = 1 << 30


def gcc():
    return Toolchain((str(need("g++", "g++")),))


def clang():
    return Toolchain((str(need("clang++", "clang")),))


BUILDS = {
    "plain": (gcc, *STRICT, "-O2"),
    "static": (gcc, "-static"),
    "asan-ubsan": (gcc, "-fsanitize=address,undefined"),
    "tsan": (gcc, "-fsanitize=thread"),
    "libc++": (libcxx_toolchain, *STRICT),
    "clang-asan": (clang, "-fsanitize=address"),
    "qemu": (cross_toolchain,),
}


@cache
def driver(kind):
    toolchain, *flags = BUILDS[kind]
    if kind == "static":
        return shlex.quote(str(build(SOURCE, toolchain(), ["-O0", *flags])))
    command = [build(SOURCE, toolchain(), ["-O0", "-DLOADS_LIBRARY", *flags])]
    shared = ["-DALLOCATORS_LIBRARY", "-shared", "-fPIC"]
    command.append(build(SOURCE, toolchain(), shared))
    return under_qemu(*command) if kind == "qemu" else shlex.join(map(str, command))


def ends(target, *scripts):
    """The replies to `end`, after each of the scripts in turn in one process."""
    replies = run(target, "; trace; ".join(f"{script}; end" for script in scripts)).replies
    return [reply for reply in replies if reply in ("leak", "clean") or reply.startswith("fault")]


def resident_megabytes(process):
    status = Path(f"/proc/{process.pid}/status").read_text()
    return int(re.search(r"VmHWM:\s*(\d+) kB", status)[1]) // 1000


@pytest.mark.parametrize("kind", BUILDS)
def test_every_allocator_is_seen_and_can_be_made_to_fail(kind):
    with conversation(driver(kind)) as ask:
        assert ask.greeting["observes"] == EVERYTHING
        for way in WAYS:
            ask("trace")
            assert ask(f"take b0 {way} 128") == "ok"
            shown = ask("map b0")
            assert shown.endswith("+0/128"), way
            assert [ask("give b0"), ask("inspect b0+0")] == ["ok", f"{shown} freed"]
            assert [ask("fail size=128 nth=2"), ask(f"take b1 {way} 128")] == ["ok", "ok"]
            assert ask("map b1") != shown
            replies = [ask(call) for call in [f"take b2 {way} 128", "give b1", "end"]]
            assert replies == ["out-of-memory", "skipped", "leak"], way


@pytest.mark.parametrize("kind", BUILDS)
def test_a_descriptor_left_open_is_a_leak(kind):
    with conversation(driver(kind)) as ask:
        assert [ask(f"close {ask('open')}"), ask("end")] == ["ok", "clean"]
        assert [ask(call) for call in ["trace", "open", "end"]][-1] == "leak"


@pytest.mark.parametrize("kind", BUILDS)
def test_threads_stdio_and_lazy_statics_are_no_leak(kind):
    verdicts = ends(driver(kind), *["libraries; raise"] * 3)
    # A static program cannot tell the C library's first allocations from the implementation's.
    first = verdicts[0] if kind == "static" else "clean"
    assert verdicts == [first, "clean", "clean"]


def test_where_clangs_thread_sanitizer_keeps_new_the_greeting_says_so():
    built = build(SOURCE, clang(), ["-O0", "-fsanitize=thread"])
    done = run(shlex.quote(str(built)), "libraries; take b0 new 8; give b0; take b1 malloc 8; end")
    assert done.greeting["observes"] == "malloc,mmap,descriptors"
    assert done.replies == ["ok"] * 4 + ["leak"]


@pytest.mark.parametrize(
    "script, last",
    [
        ("take b0 calloc 2; map b0; peek b0+0 size=2", "0000"),
        ("take b0 malloc 2; map b0; poke b0+0 0102; grow b0 3; map b0; peek b0+0 size=3", "0102a5"),
        ("take b0 malloc 2; grow b0 3; give b0; end", "clean"),
        ("take b0 mmap 4096; grow b0 65536; give b0; end", "clean"),
        ("take b0 mmap 4096; grow b0 65536; end", "leak"),
        ("take b0 malloc 3; usable b0", "3"),
        ("trim b0 65536; give b0; end", "clean"),
        ("trim b0 65536; end", "leak"),
        ("take b0 mmap 65537; map b0; munmap b0+0; end", "leak"),
        ("take b0 malloc 8; map b0; fill b0+0 9", "fault overrun"),
        ("take b0 malloc 2000000; map b0; fill b0+2000000 1", "fault overrun"),
        ("take b0 malloc 8; give b0; give b0", "fault double-free"),
        ("take b0 mmap 8; give b0; give b0", "fault double-free"),
        ("take b0 new 8; map b0; free b0+0", "fault foreign-free"),
        ("take b0 mmap 8; map b0; free b0+0", "fault foreign-free"),
        ("buffer u0 size=8; munmap u0+0", "fault foreign-free"),
        ("take b0 malloc 8; map b0; give b0; fill b0+7 1; end", "fault use-after-free"),
        ("buffer u0 size=8; drop u0; fill u0+0 1; end", "fault use-after-free"),
        ("fail size=9; take b0 malloc 8", "ok"),
        ("fail size=1000; raise", "out-of-memory"),
        ("fail size=1000 nth=1; raise", "throws int"),
        ("fail size=1; buffer u0 size=64; peek u0+0 size=32", "00" * 32),
        ("fail size=1; trace; take b0 malloc 8", "ok"),
    ],
)
def test_a_script_ends_with_the_reply_that_is_due(script, last):
    assert run(driver("plain"), script).replies[-1] == last


@pytest.mark.parametrize("way, size", [("mmap", 8), ("malloc", 1 << 20)])
def test_a_write_to_freed_pages_is_a_crash(way, size):
    assert (
        run(driver("plain"), f"take b0 {way} {size}; map b0; give b0; fill b0+0 1").returncode < 0
    )


def test_an_overrun_among_many_blocks_is_found_by_the_end():
    blocks = "; ".join(f"take b{number} malloc 8" for number in range(500))
    assert (
        "fault overrun" in run(driver("plain"), f"{blocks}; map b250; fill b250+0 9; end").replies
    )


@pytest.mark.parametrize("size", [8, 1 << 20])
@pytest.mark.parametrize("way, alignment", [("malloc", 16), ("new", 16), ("memalign", 64)])
def test_a_block_has_no_more_alignment_than_is_promised(way, alignment, size):
    reply = run(driver("plain"), f"take b0 {way} {size}; map b0").replies[-1]
    assert int(re.match(r"@(\w+)", reply)[1], 16) % (2 * alignment) == alignment


def test_a_bounded_cache_falls_quiet_and_its_blocks_are_still_described():
    with conversation(driver("plain")) as ask:
        verdicts = []
        for _ in range(5):
            verdicts.append([ask(call) for call in ["take b0 malloc 8", "keep b0", "end"]][-1])
            ask("trace")
        assert verdicts == ["leak"] * 3 + ["clean"] * 2
        block, place = ask("cached").split("+")
        assert place == "0/8"
        assert ask(f"fill {block} 9") == "fault overrun"


@pytest.mark.parametrize("leak", ["take b0 malloc 100000", "take b0 mmap 100000", "open"])
def test_a_true_leak_never_falls_quiet(leak):
    assert ends(driver("plain"), *[leak] * 3000) == ["leak"] * 3000


def test_what_an_abandoned_trace_holds_is_nobodys_leak():
    assert ends(driver("plain"), "take b0 malloc 8; open; trace; " * 600 + "raise") == ["clean"]


def test_a_global_may_point_into_thousands_of_abandoned_traces():
    abandoned = "take b0 malloc 100000; take b1 malloc 8; trace; " * 5000
    done = run(driver("plain"), f"{abandoned} take b0 malloc 8; keep b0; trace; cached")
    assert done.replies[-1].endswith("+0/8")


@pytest.mark.parametrize("kind", ["plain", "asan-ubsan"])
@pytest.mark.parametrize("size, rounds", [(500_000, 1000), (4_000_000, 100), (5 * GIB, 20)])
def test_the_driver_stays_small_while_large_blocks_come_and_go(kind, size, rounds):
    with conversation(driver(kind)) as ask:
        shown = set()
        for name in (f"b{number}" for number in range(rounds)):
            assert ask(f"take {name} malloc {size}") == "ok"
            shown.add(ask(f"map {name}"))
            assert ask(f"fill {name}+0 {min(size, 4_000_000)}") == ask(f"give {name}") == "ok"
        assert (len(shown), ask("end")) == (rounds, "clean")
        assert resident_megabytes(ask.process) < (60 if kind == "plain" else 200)
