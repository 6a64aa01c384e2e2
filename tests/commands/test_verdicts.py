"""Exit 0 is a claim: that the work was done, and that nothing unaccepted was wrong."""

import json
import shutil
from pathlib import Path

import pytest

from command import ROOT, handlecheck
from commands.changed_backends import target

QUICK = ("--depth", "quick", "--seed", 1)


def run(*words):
    done = handlecheck(*words, *QUICK, "--report", "r.json")
    done.report = json.loads(Path("r.json").read_text())
    done.said = " ".join(done.stdout.split())
    return done


def check(name, *more):
    return run("test", "--impl", target(name), *more)


def ops(finding):
    names = (call.split()[0] for call in finding["calls"])
    return " ".join(name for name in names if name not in ("new", "buffer"))


def witnesses(done):
    groups = done.report["findings"]
    return [
        ops(f) for group in groups for f in (group, *group["consequences"]) if not f["accepted"]
    ]


@pytest.mark.parametrize(
    ("new", "witness"),
    [
        ("CopiesOneByte", "allocate copy_in copy_out"),
        ("DropsTheTailOfALargeCopy", "allocate copy_in copy_out"),
        ("UnimportThrows", "import unimport"),
        ("UnimportDropsOwnStorage", "allocate unimport map"),
        ("ProbesAnySource", "can_import"),
        ("IgnoresASecondAllocate", "allocate allocate"),
        ("LosesUnimport", "unimport"),
    ],
)
def test_a_diff_needs_no_specification(new, witness):
    done = run("diff", target("Own"), target(new))
    assert done.returncode == 1
    assert witness in witnesses(done)


def test_a_backend_that_copies_nobody_is_lawful_and_does_not_differ_from_itself():
    assert check("Own").returncode == 0
    assert run("diff", target("Own"), target("Own")).returncode == 0


@pytest.mark.parametrize(
    ("name", "missing"),
    [("NeverHasMemory", "no memory was ever shown"), ("MakesNothing", "no call of new ever")],
)
def test_a_run_that_did_no_work_does_not_pass(name, missing):
    assert check(name).returncode != 0
    done = run("diff", target(name), target(name))
    assert (done.returncode, done.report["verdict"]) == (2, "could not check")
    assert missing in done.said


def test_a_scope_is_complete_only_if_all_its_calls_were_made():
    coverage = run("test", "--impl", "ctypes:ref-overlay").report["runs"][0]["coverage"]
    (views,) = (line for line in coverage if line.startswith("views"))
    assert "without decorate" in views
    assert not any("complete" in line for line in coverage if line.startswith(("views", "sharing")))


@pytest.mark.parametrize(
    ("known", "worse", "witness"),
    [
        ("NullWithoutStorage", "NullAndUnmapDropsImport", "import unmap map"),
        ("SecondAllocateLeaks", "EveryAllocateLeaks", "allocate end"),
        ("OtherFlags", "OtherFlagsAgainWithStorage", "allocate import_flags"),
    ],
)
def test_an_accepted_deviation_hides_no_other(known, worse, witness):
    check(known, "--write-accept", "known")
    accepted = check(known, "--accept", "known")
    assert accepted.returncode == 0, accepted.stdout
    assert accepted.report["runs"][0]["rows_missed"] == []
    assert witness in witnesses(check(worse, "--accept", "known"))
    assert witness in witnesses(
        run("diff", "ctypes:ref-overlay", target(worse), "--accept", "known")
    )


def test_rows_that_an_accepted_deviation_cuts_off_must_be_accepted_too():
    words = ("test", "--impl", "ctypes:ref-legacy", "--against", "ref-overlay")
    run(*words, "--write-accept", "known")
    assert run(*words, "--accept", "known").returncode == 0
    kept = [line for line in Path("known").read_text().splitlines() if "unreached" not in line]
    Path("known").write_text("\n".join(kept))
    done = run(*words, "--accept", "known")
    assert done.returncode == 2
    assert "cut off handle.manage-under-import" in done.said


def test_an_operation_that_never_works_cannot_be_accepted():
    check("NeverPools", "--write-accept", "known")
    done = check("NeverPools", "--accept", "known")
    assert (done.returncode, "no call of manage ever succeeded" in done.said) == (2, True)


def test_an_accept_file_of_the_first_release_still_passes():
    shutil.copy(ROOT / "tests" / "commands" / "overlay-0.1.0.accept", "known")
    for kind in ("", "ctypes:"):
        done = run("diff", f"{kind}ref-legacy", f"{kind}ref-overlay", "--accept", "known")
        assert done.returncode == 0, done.stdout


def test_a_witness_is_what_a_dutiful_caller_would_write(monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(ROOT / "tests"))
    done = run("test", "--impl", "python:corpus.pools:PoolDoesNotGrow", "-x")
    assert done.returncode == 1
    for witness in witnesses(done):
        assert witness.count("manage") == witness.count("allocate") == 2


def test_a_leak_that_grows_is_a_fault_however_rare_and_a_bounded_cache_is_none():
    (finding,) = check("LeaksNowAndThen").report["findings"]
    assert "leaks now and then" in finding["title"]
    assert check("KeepsTheLastBlocks").returncode == 0


def test_one_stall_is_tried_again_and_is_no_finding():
    done = check("StallsOnce", "--call-timeout", 3)
    assert (done.returncode, Path("stalled").exists()) == (0, True)


def test_xdist_workers_share_a_diff():
    done = check("ProbesAnySource", "--against", target("Own"), "-n", 2)
    assert (done.returncode, witnesses(done)) == (1, ["can_import"])


def test_a_diff_says_whether_an_application_meets_a_change():
    new = "new h0 dtype=uint8 shape=4 kind=importable"
    Path("app.trace").write_text(
        f"trace spared\n{new}\nimport_flags h0\ntrace hit\n{new}\nallocate h0\nallocate h0\n"
    )
    said = run("diff", "ref-legacy", "ref-overlay", "--traces", "app.trace").said
    assert "the trace spared meets no change" in said
    assert "the trace hit meets a change on line 7: allocate gives throws" in said
