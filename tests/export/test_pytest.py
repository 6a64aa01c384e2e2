"""An exported pytest file fails on the faulty implementation, and passes on a correct one."""

import os
import re
import subprocess
import sys

import pytest

from command import RECORDINGS
from export.exporting import FAULTY, HOSTILE, LEAK, OVERLAP, TWO_POOLED, export, exported

OLDEST_POOL = f"""{TWO_POOLED}
new h2 dtype=float32 shape=2 kind=managed -> ok
manage h2 -> ok
acquire -> ok
map h1 -> m0+0
map h2 -> m1+0  # expected: m0+0
"""
WRITE_AT = """
new t0 dtype=uint8 shape=2 -> ok
allocate t0 -> ok
map t0 -> m0+0
new t1 dtype=uint8 shape=1 -> ok
import t1 m0+1 -> ok
write t0 07 at=1 -> ok
read t1 size=1 -> 00  # expected: 07
"""
BORROW = """
new t0 dtype=uint8 shape=2 -> ok
allocate t0 -> ok
wrap a0 t0 dtype=uint8 shape=2 -> ok
map t0 -> m0+0
map a0 -> null  # expected: m0+0
"""
SWAP = """
new h0 dtype=uint8 shape=2 kind=importable -> ok
new h1 dtype=uint8 shape=2 kind=importable -> ok
layer 0 in=h0 -> ok
input id=5 reads=0:0 -> ok
construct w0 unmanaged=h0 -> ok
swap w0 input 5 h1 -> ok
slots w0 0 in by=index -> h0  # expected: h1
"""


def run(folder, code, target=""):
    (folder / "test_case.py").write_text(code)
    environment = {"HANDLECHECK_IMPL": target, "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    command = [sys.executable, "-m", "pytest", "-q", "--tb=short"]
    done = subprocess.run(
        command, cwd=folder, env=os.environ | environment, capture_output=True, text=True
    )
    return done.stdout


@pytest.mark.parametrize(
    ("faulty", "correct", "trace"),
    [
        ("SharesOnePool", "ref-overlay", OVERLAP),
        ("ReusesOldestPool", "ref-overlay", OLDEST_POOL),
        ("Leaks", "ref-overlay", LEAK),
        ("IgnoresCoordinates", "acl-23.11", WRITE_AT),
        ("NeverBorrows", "acl-aux", BORROW),
        ("NeverSwaps", "workmem-overlay", SWAP),
    ],
    ids=lambda value: value if "\n" not in value else "",
)
def test_it_fails_where_it_was_found_and_passes_elsewhere(tmp_path, faulty, correct, trace):
    code = exported(tmp_path, trace, "--to", "pytest", "--impl", f"{FAULTY}{faulty}")
    failure = run(tmp_path, code)
    assert "1 failed" in failure
    assert re.search(r"^E +(assert|AssertionError)", failure, re.MULTILINE)
    assert "1 passed" in run(tmp_path, code, f"ctypes:{correct}")
    assert "handlespec" not in code


@pytest.mark.parametrize("target", ["exec:touch ran", "python:planted.py:X", "armnn:planted.so"])
def test_a_target_named_by_the_file_is_never_run_or_loaded(tmp_path, target):
    (tmp_path / "planted.py").write_text("open('ran', 'w')")
    trace = f"# found on: {target}\n{LEAK}"
    assert "set HANDLECHECK_IMPL" in run(tmp_path, exported(tmp_path, trace, "--to", "pytest"))
    assert not (tmp_path / "ran").exists()
    for language in ("pytest", "cpp"):
        assert target.partition(":")[2] not in exported(tmp_path, trace, "--to", language)


def test_a_leak_that_the_driver_cannot_see_is_no_pass(tmp_path):
    code = exported(tmp_path, LEAK, "--to", "pytest", "--impl", f"{FAULTY}LeaksUnseen")
    assert "1 skipped" in run(tmp_path, code)


def test_a_script_takes_its_outcomes_from_the_specification(tmp_path):
    script = "new h0 dtype=uint8 shape=2 kind=importable\nallocate h0\ncopy_out h0\nmanage h0\nend"
    code = exported(tmp_path, script, "--to", "pytest", "--against", "ref-overlay")
    assert '== "crash abort"' in code
    assert "1 passed" in run(tmp_path, code, "ctypes:ref-overlay")
    assert "1 failed" in run(tmp_path, code, "ctypes:ref-legacy")
    assert "set HANDLECHECK_IMPL" in run(tmp_path, code)


def test_an_arenas_layout_is_not_asserted_and_names_stay_text(tmp_path):
    lines = TWO_POOLED + "acquire -> ok\nmap h0 -> m0+0\nmap h1 -> m0+64\n"
    twice = f"trace {HOSTILE}\n{lines}" * 2
    code = exported(tmp_path, twice, "--to", "pytest", "--impl", f"exec:{HOSTILE}")
    assert "2 passed" in run(tmp_path, code, "ctypes:ref-overlay")
    module = {}
    exec(code, module)
    tests = [value for name, value in module.items() if name.startswith("test_")]
    assert [test.__doc__ for test in tests] == [HOSTILE, HOSTILE]
    assert module["TARGET"] == f"exec:{HOSTILE}"


@pytest.mark.parametrize("name", ["ref-24", "acl-18.05", "acl-aux", "workmem-legacy"])
def test_a_whole_recording_exports_and_passes(tmp_path, name):
    module = {}
    exec(exported(tmp_path, (RECORDINGS / f"{name}.trace").read_text(), "--to", "pytest"), module)
    tests = [test for key, test in module.items() if key.startswith("test_")]
    assert len(tests) > 100
    # One driver serves them all, to save starting it for each.
    command = module["command_for"](f"ctypes:{name}")
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        impl = module["Implementation"](process)
        for test in tests:
            assert impl("trace") == "ok"
            test(impl)


NEW = "new h0 dtype=uint8 shape=2 kind=managed"
LAW = f"{NEW} -> ok\nimport h0 null malloc -> true  # expected: law no-null"
UNKNOWN = f"""{TWO_POOLED}import_flags h0 -> 7
map h0 -> m0+0
unmap h0
map h1 -> m0+0  # expected: m1+0"""


@pytest.mark.parametrize(
    ("trace", "options", "message"),
    [
        ("# nothing", [], ": there is no call"),
        (f"buffer u0 size=4 -> ok\n{NEW}\nmap h0", [], ":1: trace case has no outcome that could"),
        (LAW, [], ":2: 'law no-null' is not one outcome"),
        (LAW, ["--against", "ref-overlay"], ":2: ref-overlay breaks law no-null too"),
        (f"{NEW} -> ok\nmap h0  # expected: null", [], ":2: 'null' is not one outcome"),
        (f"{NEW}\ndestroy h0\nmap h0", ["--against", "sample"], ":3: 'map h0' is undefined"),
        (UNKNOWN, [], ":11: nothing that a caller can assert tells m0+0 from m1+0"),
        ("new t0\nmanage t0\npopulat", [], ":3: no allocator operation 'populat'"),
    ],
)
def test_a_trace_that_makes_no_test_is_refused(tmp_path, trace, options, message):
    done = export(tmp_path, trace, "--to", "pytest", *options)
    assert (done.returncode, done.stdout) == (2, "")
    assert f"case.trace{message}" in done.stderr
