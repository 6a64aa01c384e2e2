"""A run says which of the user's lines never ran."""

import json
import subprocess
from pathlib import Path

import pytest

from command import handlecheck
from packages import need

MAKE = "new h0 dtype=uint8 shape=4 kind=importable\n"


def missed_lines(calls, file, target, *more):
    """The text of those in `file`, and what was printed."""
    Path("a.trace").write_text(MAKE + calls)
    done = handlecheck("test", "a.trace", "--impl", target, "--report", "r.json", *more)
    assert done.returncode == 0, done.stdout + done.stderr
    files = json.loads(Path("r.json").read_text())["runs"][0]["source_lines"]
    assert file in files, done.stdout
    assert all(name.startswith("mine/") and "include" not in name for name in files)
    lines = Path(file).read_text().splitlines()
    return "\n".join(lines[number - 1] for number in files[file]["missed"]), done.stdout


IMPORT = "buffer u0 size=4\nimport h0 u0+0 malloc\n"


def test_a_python_target_is_measured_when_asked():
    handlecheck("init", "python", "mine")
    where = "mine/my_handle.py", "python:mine/adapter.py:MyAdapter", "--coverage"
    missed, printed = missed_lines("", *where)
    assert "return accepted" in missed
    assert "lines of your code never ran: mine/" in printed
    assert "return accepted" not in missed_lines(IMPORT, *where, "-n", 2)[0]
    assert not list(Path().glob(".coverage*"))


@pytest.mark.parametrize("compiler", ["g++", "clang++"])
def test_a_coverage_build_is_measured_and_only_this_run_counts(compiler):
    need(compiler, compiler.removesuffix("++") if "clang" in compiler else compiler)
    if "clang" in compiler:
        need("llvm-cov", "llvm")
    handlecheck("init", "cpp", "mine")
    flags = ["-std=c++17", "--coverage", "-pthread", "-Imine/include"]
    subprocess.run([compiler, *flags, "mine/driver.cpp", "-o", "mine/driver"], check=True)
    where = "mine/adapter.hpp", "exec:mine/driver"
    assert "handle.import_memory(" not in missed_lines(IMPORT, *where)[0]
    assert "handle.import_memory(" in missed_lines("", *where)[0]
    assert list(Path().rglob("*.gcda"))


def test_coverage_of_a_program_that_has_none_is_refused():
    done = handlecheck("test", "--impl", "exec:true", "--coverage")
    assert (done.returncode, "was not built with --coverage" in done.stderr) == (2, True)
