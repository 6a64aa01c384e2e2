"""`pytest conformance` and `handlecheck test`, as users run them."""

import json
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from command import ROOT, handlecheck
from commands.variants import target

QUICK = ("--depth", "quick", "--seed", "1")
LEGACY_AS_OVERLAY = ("--impl", "ctypes:ref-legacy", "--against", "ref-overlay", *QUICK)


def findings(*words):
    done = handlecheck("test", *words, "--report", "r.json")
    return done, json.loads(Path("r.json").read_text())["findings"]


def ops(finding):
    return [call.split()[0] for call in finding["calls"] if not call.startswith("buffer")]


def test_the_old_implementation_fails_the_new_specification_in_several_short_ways(tmp_path):
    words = [*LEGACY_AS_OVERLAY, f"--save-traces={tmp_path}/t", f"--report={tmp_path}/r.json"]
    done = subprocess.run(
        [sys.executable, "-m", "pytest", "conformance", *words],
        cwd=ROOT, capture_output=True, text=True,
    )  # fmt: skip
    found = json.loads(Path("r.json").read_text())["findings"]
    assert done.returncode == 1
    assert ".py:" not in done.stdout.partition("short test summary")[0]
    assert ["new", "import"] in map(ops, found)
    assert ["new", "allocate", "map"] in map(ops, found)
    assert max(len(finding["calls"]) for finding in found) <= 5
    saved = list(Path("t").iterdir())
    assert len(saved) == len(found) >= 4
    for path in saved:
        assert handlecheck("validate", path, "--against", "ref-legacy").returncode == 0
        assert handlecheck("validate", path, "--against", "ref-overlay").returncode == 1


SIBLINGS = [
    ("ref-overlay", "ref-legacy"), ("ref-20.08", "ref-legacy"), ("ref-legacy", "ref-20.08"),
    ("sample", "ref-20.08"), ("ref-20.08", "sample"), ("ref-overlay", "ref-24"),
    ("acl-18.05", "acl-23.11"), ("acl-23.11", "acl-18.05"),
    ("workmem-legacy", "workmem-overlay"), ("workmem-overlay", "workmem-legacy"),
]  # fmt: skip


@pytest.mark.parametrize(("impl", "spec"), SIBLINGS)
def test_an_implementation_fails_its_siblings(impl, spec):
    done = handlecheck("test", "--impl", f"ctypes:{impl}", "--against", spec, *QUICK, "-x")
    assert done.returncode == 1


def test_only_misuse_parts_ref_24_from_the_overlay():
    words = ("test", "--impl", "ctypes:ref-24", "--against", "ref-overlay", *QUICK)
    assert handlecheck(*words).returncode == 0
    assert handlecheck(*words, "--misuse").returncode == 1


def test_a_shallow_fault_hides_no_deep_one_and_each_is_reported_once():
    done, found = findings("--impl", target("ShallowAndDeep"), *QUICK)
    assert {"import_flags", "map"} <= {ops(finding)[-1] for finding in found}
    assert done.stdout.count("import_flags h0 -> 3") == 1


def test_the_output_is_each_cause_once_and_none_of_pytests():
    done, found = findings(*LEGACY_AS_OVERLAY, "--junitxml", "j.xml")
    *blocks, verdict = done.stdout.split("\n\n")
    assert [block.split()[0] for block in blocks] == [f"{n + 1}." for n in range(len(found))]
    assert max(len(block.splitlines()) for block in blocks) <= 14
    assert verdict.startswith("ctypes:ref-legacy against ref-overlay: DIFFERS")
    assert 1 <= Path("j.xml").read_text().count("<failure") <= len(found)
    assert done.stderr == ""


def test_a_pass_is_short_and_the_rest_waits_for_v():
    words = ("test", "--impl", "ctypes:sample", *QUICK)
    brief = handlecheck(*words).stdout
    assert brief.startswith("ctypes:sample against sample: agrees\n")
    assert len(brief.splitlines()) <= 12
    assert "rows never reached" not in brief
    assert "rows never reached" in handlecheck(*words, "-v").stdout


def test_a_bad_trace_file_is_one_line_with_its_place():
    Path("a.trace").write_text("alocate h0\n")
    done = handlecheck("test", "a.trace", "--impl", "ctypes:sample")
    assert (done.returncode, done.stdout) == (2, "")
    assert re.fullmatch(r"handlecheck: .*a.trace:1: .*did you mean 'allocate'.*\n", done.stderr)


def test_a_leak_on_the_way_does_not_swallow_a_deep_fault():
    found = findings("--impl", target("LeakAndDeep"), *QUICK)[1]
    assert {"end", "map"} <= {ops(finding)[-1] for finding in found}


def test_an_operation_that_the_target_lacks_is_a_failure():
    done, found = findings("--impl", "ctypes:sample", "--against", "ref-20.08", *QUICK)
    assert "unsupported" in (finding["actual"][-1] for finding in found)
    assert "is not supported, but should succeed" in " ".join(done.stdout.split())


def test_a_seed_gives_the_same_run_on_any_number_of_jobs():
    def report(*more):
        handlecheck(
            "test", "--impl", "ctypes:sample", "--depth", "quick", "--report", "r.json", *more
        )
        return json.loads(Path("r.json").read_text())

    first = report("--jobs", 1)
    assert report("--jobs", 3, "--seed", first["seed"]) == first
    assert report("--seed", first["seed"] + 1)["calls"] != first["calls"]


def test_the_suite_shards_under_xdist():
    done, found = findings(*LEGACY_AS_OVERLAY, "-n", 2)
    assert done.returncode == 1
    assert len(found) == len({finding["name"] for finding in found}) >= 4


def test_a_run_that_checked_nothing_does_not_pass():
    assert handlecheck("test", "--impl", "ctypes:sample", "-k", "no_such_test").returncode == 2


def test_the_printed_command_repeats_the_failure_and_passes_once_it_is_mended():
    printed = re.search(
        "repeat with: handlecheck (.*)", handlecheck("test", *LEGACY_AS_OVERLAY, "-x").stdout
    )
    again = handlecheck(*shlex.split(printed[1]))
    assert (again.returncode, "DIFFERS, 1 finding" in again.stdout) == (1, True)
    mended = handlecheck(
        *shlex.split(printed[1].replace("ctypes:ref-legacy", "ctypes:ref-overlay"))
    )
    assert mended.returncode == 0
    assert "not checked: anything beyond the tests or traces" in mended.stdout


def test_the_next_run_tries_saved_failures_first_and_leaves_an_edited_one_alone():
    handlecheck("test", *LEGACY_AS_OVERLAY, "-x")
    (saved,) = Path("handlecheck-failures").rglob("*.trace")
    edited = "# my note\n" + saved.read_text()
    saved.write_text(edited)
    done = handlecheck("test", *LEGACY_AS_OVERLAY, "-x", "-vv")
    assert "kept_traces] __" in done.stdout
    assert saved.read_text() == edited
    assert len(list(saved.parent.iterdir())) == 2


def test_a_folder_of_traces_is_a_test_for_each_trace():
    Path("my traces").mkdir()
    new = "new h0 dtype=uint8 shape=1 kind=managed\n"
    text = f"trace right\n{new}import_flags h0 -> 1\ntrace wrong\n{new}import_flags h0 -> 0\n"
    Path("my traces/a.trace").write_text(text)
    done = handlecheck("test", "my traces", "--impl", "ctypes:ref-overlay", "-vv")
    assert (done.returncode, "1 failed, 1 passed" in done.stdout) == (1, True)
    assert "a.trace:6: import_flags h0: expected 0, got 1" in done.stdout


def test_folders_that_cannot_be_written_do_not_stop_a_check(monkeypatch):
    # A file in the way stops root too, which permissions would not.
    Path("handlecheck-failures").touch()
    monkeypatch.setenv("HANDLECHECK_CACHE", "handlecheck-failures/cache")
    done = handlecheck("test", *LEGACY_AS_OVERLAY)
    assert done.returncode == 1
    assert Path(re.search("saved as (.*)", done.stdout)[1]).is_file()


def test_known_deviations_pass_while_new_and_stale_ones_fail():
    def run(name, *more):
        return handlecheck("test", "--impl", target(name), *QUICK, *more)

    run("Shallow", "--write-accept", "known")
    assert run("Shallow", "--accept", "known").returncode == 0
    new = run("ShallowAndDeep", "--accept", "known")
    assert (new.returncode, "1 accepted" in new.stdout) == (1, True)
    stale = run("NoAssertions", "--accept", "known")
    assert (stale.returncode, "no longer happens" in stale.stdout) == (1, True)


def test_the_accept_file_of_a_diff_serves_a_conformance_run():
    handlecheck("diff", "ref-legacy", "ref-overlay", "--write-accept", "known")
    words = ("--impl", "ctypes:ref-overlay", "--against", "ref-legacy", "--accept", "known")
    done = handlecheck("test", *words, "--seed", 1)
    assert done.returncode == 0, done.stdout


def test_shrink_finds_the_short_trace_in_a_long_one():
    noise = "".join(
        f"new h{n} dtype=int64 shape=3x2 kind=managed\nallocate h{n}\n" for n in range(40)
    )
    story = "new h77 dtype=uint8 shape=9x9 kind=importable\nallocate h77\nacquire\nmap h77\n"
    Path("long.trace").write_text(noise + story)
    done = handlecheck(
        "shrink", "long.trace", "--impl", "ctypes:ref-legacy", "--against", "ref-overlay"
    )
    assert done.returncode == 1
    assert [line for line in done.stdout.splitlines() if "->" in line] == [
        "new h0 dtype=float32 shape=1 kind=importable -> ok",
        "allocate h0 -> ok",
        "map h0 -> throws NullPointerException  # expected: m0+0",
    ]
    assert handlecheck("shrink", "long.trace", "--impl", "ctypes:ref-overlay").returncode == 0


def test_an_accepted_deviation_may_be_a_write_that_could_not_be_made():
    calls = (
        *("new t0 dtype=float32 shape=1", "new t1 dtype=float32 shape=2", "manage t0"),
        *("allocate t0", "populate", "manage t1", "allocate t1", "acquire", "map t1"),
    )
    Path("t.trace").write_text("\n".join([*calls, "poke t1+4 01\n"]))
    words = "test", "--impl", "ctypes:acl-23.11", "--against", "acl-18.05", "-k", "kept"
    handlecheck(*words, "--traces", "t.trace", "--write-accept", "a")
    assert "=> skipped" in Path("a").read_text()
    assert handlecheck(*words, "--traces", "t.trace", "--accept", "a").returncode == 0


def test_writing_an_accept_file_once_makes_a_gate_that_passes():
    words = ("test", "--impl", "ctypes:acl-23.11", "--against", "acl-18.05", "--depth", "quick")
    handlecheck(*words, "--write-accept", "a")
    assert "gone" not in Path("a").read_text().partition("change ")[2]
    assert not Path("handlecheck-failures").exists()
    assert handlecheck(*words, "--accept", "a").returncode == 0
