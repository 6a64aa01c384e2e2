"""The benchmarks that reach into the harness still run. Their figures are not looked at."""

import os
import subprocess
import sys

import pytest

from command import ROOT
from packages import need


def benchmark(*words):
    command = [sys.executable, "-m", "benchmarks", *map(str, words)]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, timeout=500)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_the_race_to_a_shrunk_trace_runs():
    assert "geometric mean" in benchmark("deep", "--sample", "--only", "PoolDoesNotGrow")


def test_the_peers_and_handlecheck_all_find_an_easy_fault():
    need("cmake", "cmake")
    need("clang++", "clang")
    need("/usr/include/rapidcheck.h", "librapidcheck-dev")
    printed = benchmark("peers", "--sample", "--only", "optimised 4.")
    for tool in ("handlecheck", "handlecheck, not instrumented", "RapidCheck", "libFuzzer"):
        assert f"| {tool} | 1 | 0 |" in printed


def test_mutants_of_a_pool_are_killed(tmp_path):
    if os.environ.get("CI") != "true":
        pytest.importorskip("cosmic_ray", reason="needs the bench extra: pip install '.[bench]'")
    printed = benchmark("mutation", "--only", "pools.py:Pool.", "--results", tmp_path / "results")
    assert "| killed, of all | " in printed and "survived" not in printed
