"""Debian's own builds of Arm NN and Compute Library, through the whole product."""

import json
from pathlib import Path

import pytest

from command import RECORDINGS, handlecheck
from system import (
    acl_24_11_target,
    acl_target,
    cpuref_23_08_backend,
    cpuref_target,
    debian13_folders,
    environment_for,
    neon_target,
    opencl_target,
)


def report():
    return json.loads(Path("r.json").read_text())


def passes(*words):
    done = handlecheck("test", "--depth", "quick", *words)
    assert done.returncode == 0, done.stdout + done.stderr


def test_the_reference_backend_meets_its_specification_misuse_included():
    for more in ([], ["--misuse", "--depth", "quick"]):
        done = handlecheck("test", "--impl", cpuref_target(), "--against", "ref-20.08", *more)
        assert done.returncode == 0, done.stdout
        assert "rows never reached: none" in done.stdout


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


def test_compute_library_20_08_meets_23_11_under_qemu():
    done = handlecheck("test", "--impl", acl_target(), "--against", "acl-23.11", "--depth", "quick")
    assert done.returncode == 0, done.stdout
    assert "rows never reached: none" in done.stdout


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
