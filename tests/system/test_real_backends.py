"""Debian's own builds of Arm NN and Compute Library, through the whole product."""

import json
import re
from pathlib import Path

import pytest

from command import RECORDINGS, ROOT, handlecheck
from packages import (
    acl_24_11_target,
    acl_target,
    cpuref_23_08_backend,
    cpuref_23_08_target,
    cpuref_target,
    debian13_folders,
    environment_for,
    neon_target,
    opencl_target,
)


def report():
    return json.loads(Path("r.json").read_text())


def passes(*words):
    """Gives what the run says that it did not check."""
    done = handlecheck("test", "--depth", "quick", "-v", *words)
    assert done.returncode == 0, done.stdout + done.stderr
    return " ".join(re.findall(r"not checked: (.*(?:\n    .*)*)", done.stdout))


def test_the_reference_backend_meets_its_specification_misuse_included():
    unchecked = passes("--impl", cpuref_target(), "--against", "ref-20.08", "--misuse")
    assert "allocation failure" not in unchecked


def test_it_reproduces_its_recording_aborts_included():
    done = handlecheck("replay", RECORDINGS / "ref-20.08.trace", "--impl", cpuref_target())
    assert (done.returncode, "crash abort" in done.stdout) == (0, True)


def test_it_fails_the_overlay_with_short_traces():
    words = ("--against", "ref-overlay", "--depth", "quick", "--report", "r.json")
    assert handlecheck("test", "--impl", cpuref_target(), *words).returncode == 1
    assert len(report()["findings"]) >= 4
    assert max(len(finding["calls"]) for finding in report()["findings"]) <= 3


def test_neon_runs_under_qemu_and_throws_where_the_reference_refuses():
    Path("a.trace").write_text(
        "buffer u0 size=64\nnew h0 dtype=float32 shape=2 kind=importable\n"
        "import h0 u0+8 malloc -> true\nimport h0 u0+4 malloc -> throws MemoryImportException\n"
        "map h0 -> u0+8\nend -> clean\n"
    )
    assert handlecheck("replay", "a.trace", "--impl", neon_target()).returncode == 0


def known_breach_of_neon(finding):
    """Those that docs/backends.md shows."""
    calls = " ".join(finding["calls"])
    if re.search(r"shape=(\d+x)*0", calls) and finding["calls"][-1].startswith("copy_"):
        return "empty tensor"
    lacks_type = "qsymm8" in calls or ("float16" in calls and "subtensor" in calls)
    if lacks_type and finding["actual"][-1] == "throws UnimplementedException":
        return "copy"
    return calls


def test_neon_keeps_the_laws_but_for_its_known_breaches():
    words = ("--against", "laws", "--depth", "quick", "--report", "r.json", "-v")
    done = handlecheck("test", "--impl", neon_target(), *words)
    assert set(map(known_breach_of_neon, report()["findings"])) - {"empty tensor"} == {"copy"}
    assert re.search(r"allocation-failure-is-reported: applied [1-9]", done.stdout)


def test_compute_library_20_08_meets_23_11_under_qemu():
    assert "allocation failure" not in passes("--impl", acl_target(), "--against", "acl-23.11")


@pytest.mark.parametrize(
    ("heading", "target"),
    [
        ("A decorated handle", cpuref_23_08_target),
        ("Neon 20.08", neon_target),
        ("Compute Library 24.11", acl_24_11_target),
    ],
)
def test_the_breaches_in_the_manual_happen(heading, target):
    page = (ROOT / "docs" / "backends.md").read_text()
    Path("a.trace").write_text(re.search(rf"\*\*{heading}.*?```trace\n(.*?)```", page, re.S)[1])
    done = handlecheck("replay", "a.trace", "--impl", target())
    assert done.returncode == 0, done.stderr


def test_cpuref_23_08_is_identified_by_its_folders_alone_and_passes(monkeypatch):
    for variable, value in environment_for(debian13_folders()).items():
        monkeypatch.setenv(variable, value)
    target = f"armnn:{cpuref_23_08_backend()}"
    assert handlecheck("identify", target).stdout.split()[0] == "ref-23.08"
    passes("--impl", target, "--against", "ref-23.08", "--misuse")


def test_compute_library_24_11_is_identified_and_passes():
    # Without assertions it is acl-23.11 as well, to which the difference is misuse.
    assert "acl-24.11" in handlecheck("identify", acl_24_11_target()).stdout.split()
    passes("--impl", acl_24_11_target(), "--against", "acl-24.11")


@pytest.mark.parametrize("device", ["shared", "buffers", "copying"])
def test_an_opencl_tensor_keeps_the_laws(device):
    passes("--impl", opencl_target(device))


def test_an_opencl_device_that_loses_the_hosts_writes_is_caught():
    words = ("--depth", "quick", "--report", "r.json")
    assert handlecheck("test", "--impl", opencl_target("no-write-back"), *words).returncode == 1
    assert any("unmap h0" in str(finding["calls"]) for finding in report()["findings"])
