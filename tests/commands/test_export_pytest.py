"""An exported pytest file fails on the faulty implementation, and passes on a correct one."""

import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from command import RECORDINGS, ROOT, handlecheck
from commands.exporting import FAULTY, HOSTILE, LEAK, OVERLAP, TWO_POOLED, export, exported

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


def test_bytes_that_broke_a_law_are_held_to_the_right_ones(tmp_path):
    devices = f"python:{Path(__file__).with_name('devices.py')}:"
    words = "--against", "laws", "-x", "--save-traces", "found"
    assert handlecheck("test", "--impl", f"{devices}NoWriteBack", *words).returncode == 1
    trace = next(Path("found").iterdir()).read_text()
    assert "# expected: law" not in trace
    code = exported(tmp_path, trace, "--to", "pytest")
    assert "1 failed" in run(tmp_path, code, f"{devices}NoWriteBack")
    assert "1 passed" in run(tmp_path, code, f"{devices}MapOnly")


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
FAILING = f"{NEW} -> ok\nfail size=2 -> ok\nallocate h0 -> "
OUT_OF_MEMORY = "allocate h0 -> out-of-memory"
TWO = f"{NEW} -> ok\n{NEW.replace('h0', 'h1')} -> ok\nimport_flags h0 -> 7\nmap h0 -> m0+0\n"
FLAGS = ["import_flags h0 -> 7", "map h0 -> @100+4/64"]


def scripted(*replies, offer="observes=heap,malloc accepts=failures"):
    script = Path(__file__).with_name("scripted.py")
    return "exec:" + shlex.join([sys.executable, str(script), offer, *replies])


def verdict(folder, trace, target):
    """Runs the one exported test in this process."""
    module = {}
    exec(exported(folder, trace, "--to", "pytest"), module)
    command = module["command_for"](target)
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        impl = module["Implementation"](process)
        try:
            impl("trace")
            module["test_case"](impl)
        except AssertionError:
            return "failed"
        except pytest.skip.Exception:
            return "skipped"
    return "passed"


@pytest.mark.parametrize(
    ("trace", "faulty", "correct"),
    [
        (LAW, ["import h0 null malloc -> true"], [["import h0 null malloc -> false"]]),
        (
            f"{FAILING}out-of-memory\nend -> leak  # expected: law no-leak",
            [OUT_OF_MEMORY, "end -> leak"],
            [[OUT_OF_MEMORY], [], [OUT_OF_MEMORY, "end -> leak*20"]],
        ),
        (
            f"{FAILING}crash segv  # expected: law valid-calls-succeed",
            ["allocate h0 -> crash segv"],
            [[OUT_OF_MEMORY], []],
        ),
        (
            f"{FAILING}crash segv  # expected: out-of-memory",
            [OUT_OF_MEMORY, "end -> leak"],
            [[OUT_OF_MEMORY], []],
        ),
        (
            f"{TWO}map h1 -> m0+1  # expected: law live-tensors-are-disjoint",
            [*FLAGS, "map h1 -> @100+5/64"],
            [[*FLAGS, "map h1 -> @100+6/64"], [*FLAGS, "map h1 -> @200+5/64"]],
        ),
        (
            f"{TWO}destroy h0 -> ok\ninspect h0+0 -> m0+0  # expected: m0+0 freed",
            [*FLAGS, "inspect @104 -> @100+4/64"],
            [[*FLAGS, "inspect @104 -> @100+4/64 freed"]],
        ),
    ],
    ids=["law", "leak", "crash", "crash-then-leak", "overlap", "inspect"],
)
def test_only_what_was_wrong_is_held_against_a_driver(tmp_path, trace, faulty, correct):
    offer = "observes=heap,malloc accepts=failures,inspect"
    assert verdict(tmp_path, trace, scripted(*faulty, offer=offer)) == "failed"
    for replies in correct:
        assert verdict(tmp_path, trace, scripted(*replies, offer=offer)) == "passed"


@pytest.mark.parametrize("offer", ["observes=heap", "accepts=failures"])
def test_a_driver_that_cannot_show_the_fault_is_skipped(tmp_path, offer):
    trace = f"{FAILING}out-of-memory\nend -> leak  # expected: law no-leak"
    assert verdict(tmp_path, trace, scripted(OUT_OF_MEMORY, offer=offer)) == "skipped"


def test_a_reference_needs_no_written_address(tmp_path):
    trace = f"{NEW}\nallocate h0\nmap h0\npoke h0+0 0102\npeek h0+1 size=1 -> "
    assert verdict(tmp_path, trace + "02", "ctypes:ref-24") == "passed"
    assert verdict(tmp_path, trace + "01", "ctypes:ref-24") == "failed"


RESIZE = ROOT / "examples/specs/resize.py"
SHRUNK = """
new h0 dtype=int32 shape=4096 kind=managed -> ok
resize h0 shape=1 -> ok
map h0 -> m0+0
"""


@pytest.mark.parametrize(
    "option", [("--against", f"{RESIZE}:RESIZABLE"), ("--impl", f"python:{RESIZE}:ResizableArrays")]
)
def test_a_users_own_operation_exports(tmp_path, option):
    code = exported(tmp_path, SHRUNK, "--to", "pytest", *option)
    assert "16384" not in code
    assert "1 passed" in run(tmp_path, code, f"python:{RESIZE}:ResizableArrays")


def test_a_users_own_family_exports(tmp_path):
    script = "new t0 dtype=uint8 shape=2\nexport e0 of=t0\ndestroy t0\nundeleted"
    spec = f"{RESIZE.with_name('dlpack.py')}:DLPACK"
    code = exported(tmp_path, script, "--to", "pytest", "--against", spec)
    assert 'assert impl("undeleted") == "1"' in code


def test_the_file_grows_in_line_with_the_live_handles(tmp_path):
    def length(count):
        each = "new h{0} dtype=uint8 shape=2 kind=managed\nallocate h{0}\nmap h{0}\n"
        script = "".join(map(each.format, range(count)))
        return exported(tmp_path, script, "--to", "pytest", "--against", "ref-24").count("\n")

    assert length(300) - length(200) == length(200) - length(100)


UNKNOWN = f"""{TWO_POOLED}import_flags h0 -> 7
map h0 -> m0+0
unmap h0
map h1 -> m0+0  # expected: m1+0"""


@pytest.mark.parametrize(
    ("trace", "options", "message"),
    [
        ("# nothing", [], ": there is no call"),
        (f"buffer u0 size=4 -> ok\n{NEW}\nmap h0", [], ":1: trace case has no outcome that could"),
        (LAW.replace("no-null", "profile-is-kept"), [], ":2: 'law profile-is-kept' is not one"),
        (f"{NEW} -> ok\npeek h0+0 size=1 -> 00", [], ":2: no earlier outcome shows h0+0"),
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
