"""DLPack ownership on two real libraries, and a seeded fault in each."""

import os

import pytest

from command import ROOT, handlecheck


def check(adapter, folder):
    if adapter.startswith("Tvm") and os.environ.get("CI") != "true":
        pytest.importorskip("tvm_ffi", reason="needs the test extra: pip install '.[test]'")
    target = f"python:{ROOT / 'examples/specs/dlpack_adapters.py'}:{adapter}"
    return handlecheck("test", "--impl", target, "--depth", "quick", "--seed", 1, "-x", cwd=folder)


@pytest.mark.parametrize("adapter", ["NumPy", "TvmFfi"])
def test_a_real_library_keeps_the_rules(adapter, tmp_path):
    done = check(adapter, tmp_path)
    assert done.returncode == 0, done.stdout


@pytest.mark.parametrize("adapter", ["NumPyExportHoldsNoReference", "TvmFfiForgetsUnusedExports"])
def test_a_seeded_fault_is_caught_with_an_export_in_its_trace(adapter, tmp_path):
    done = check(adapter, tmp_path)
    assert done.returncode == 1 and "export e0 of=t0" in done.stdout, done.stdout
