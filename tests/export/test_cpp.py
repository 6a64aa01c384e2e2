"""An exported doctest case compiles against the real library, and does as its trace says."""

import os
import re
import shlex
import subprocess

import pytest

import system
from command import RECORDINGS, ROOT
from export.exporting import HOSTILE, LEAK, OVERLAP, TWO_POOLED, export, exported
from handlecheck.cpp import Toolchain, build

NEW = "new h0 dtype=float32 shape=2 kind=managed -> ok\n"
BUFFER = "buffer u0 size=64 -> ok\n"
OWN = NEW + "allocate h0 -> ok\n"
#: What Debian's Arm NN does not do.
FAILING = {
    "overlay": BUFFER + OWN + "import h0 u0+8 malloc -> false  # expected: true",
    "in-buffer": BUFFER + OWN + "map h0 -> m0+0  # expected: u0+0",
    "shared": TWO_POOLED + "acquire -> ok\nmap h0 -> m0+0\nmap h1 -> m1+0  # expected: m0+0",
    "apart": OVERLAP.replace("manage h1 -> ok\nallocate h0", "allocate h0 -> ok\nmanage h1"),
    "bytes": OWN + "copy_in h0 0102030405060708 -> ok\ncopy_out h0 -> ??02??????????09",
    "no-crash": NEW + "manage h0 -> crash abort",
    "other-exception": NEW + "map h0 -> throws InvalidArgumentException",
}


def scenarios(recording, count):
    """The first traces of a recording. All of them take too long to compile."""
    text = (RECORDINGS / f"{recording}.trace").read_text()
    return "\ntrace ".join(text.split("\ntrace ")[: count + 1]) + "\n"


def verdicts(*command):
    """Whether each case passed, by name."""
    done = subprocess.run([*command, "--reporters=xml"], capture_output=True, text=True)
    pattern = r'<TestCase name="(.*?)".*?test_case_success="(\w+)"'
    return {name: passed == "true" for name, passed in re.findall(pattern, done.stdout, re.DOTALL)}


def written(folder, text):
    system.need("/usr/include/doctest/doctest.h", "doctest-dev")
    code = exported(folder, text, "--to", "cpp")
    assert "handlecheck" not in code.lower()
    (folder / "test.cpp").write_text(code)
    return folder / "test.cpp"


@pytest.fixture(scope="module")
def on_armnn(tmp_path_factory):
    system.cpuref_target()
    traces = {**FAILING, HOSTILE: OWN + "copy_out h0 -> ????????????????\nmap h0 -> m0+0"}
    text = "".join(f"trace {name}\n{lines}\n" for name, lines in traces.items())
    source = written(tmp_path_factory.mktemp("armnn"), scenarios("ref-20.08", 45) + text)
    command = re.search(r"c\+\+ .*-larmnn .* -o test", source.read_text())[0]
    assert command in (ROOT / "docs" / "export.md").read_text()
    subprocess.run(shlex.split(command), cwd=source.parent, check=True)
    return source.with_suffix("")


def test_cases_pass_or_fail_on_debians_arm_nn_as_their_traces_say(on_armnn):
    found = verdicts(on_armnn)
    assert len(found) == 45 + len(FAILING) + 1
    assert {name for name, passed in found.items() if not passed} == set(FAILING)


def test_a_name_stays_text(on_armnn):
    assert HOSTILE in subprocess.check_output([on_armnn, "--list-test-cases"], text=True)


def test_a_missing_backend_is_no_pass(on_armnn):
    environment = os.environ | {"ARMNN_BACKEND": str(on_armnn.with_name("missing.so"))}
    done = subprocess.run([on_armnn], env=environment, capture_output=True, text=True)
    assert done.returncode == 1
    assert "missing.so" in done.stdout


def test_cases_pass_or_fail_on_debians_compute_library_under_qemu(tmp_path):
    system.need(system.ARM64_LIBRARIES / "libarm_compute.so", "libarm-compute-dev:arm64")
    pooled = """
        new t0 dtype=float32 shape=2x2 -> ok\nnew t1 dtype=uint8 shape=4 alignment=128 -> ok
        manage t0 -> ok\nallocate t0 -> ok\nmanage t1 -> ok\nallocate t1 -> ok
        populate -> ok\nacquire -> ok\nwrite t0 0a0b at=0,1 -> ok\nread t0 size=3 at=0,1 -> 0a0b00
        info t0 stride dim=1 -> 8\nlock t0 -> m0+0\nmap t1 -> m0+0"""
    text = (
        f"trace shared{pooled}\nrelease -> ok\nend -> clean\ntrace apart{pooled} # expected: m1+0"
    )
    cross = system.cross_toolchain()
    headers = f"-I{system.ARM64_HEADERS / 'aarch64-linux-gnu'}"
    toolchain = Toolchain(cross.compiler, (*cross.cxxflags, headers, "-O0"), cross.ldflags)
    flags = ["-idirafter", "/usr/include", "-larm_compute", "-larm_compute_core"]
    program = build(written(tmp_path, text), toolchain, flags)
    command = shlex.split(system.under_qemu(program).removeprefix("exec:"))
    assert verdicts(*command) == {"shared": True, "apart": False}


@pytest.mark.parametrize(
    ("recording", "call"),
    [("acl-aux", "CpuAuxTensorHandler>("), ("workmem-overlay", "->GetInputConnections(")],
)
def test_every_trace_of_the_families_that_debian_lacks_is_written(tmp_path, recording, call):
    text = (RECORDINGS / f"{recording}.trace").read_text()
    code = exported(tmp_path, text, "--to", "cpp")
    assert code.count("TEST_CASE(") == text.count("\ntrace ")
    assert call in code


def test_a_case_says_that_only_a_sanitizer_sees_its_leak(tmp_path):
    assert "WARN_MESSAGE(sanitized" in exported(tmp_path, LEAK, "--to", "cpp")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("map h0 -> throws X);system(0", "is not the name of a C++ class"),
        ("allocate h0 -> true", "no way to assert"),
        ("map h0 -> wild", "no way to assert"),
        ("destroy h0 -> ok\nmap h0 -> null", "h0 does not exist here"),
    ],
)
def test_what_cpp_cannot_assert_is_refused(tmp_path, line, message):
    done = export(tmp_path, NEW + line, "--to", "cpp")
    assert done.returncode == 2
    assert re.search(rf"case\.trace:[23]: .*{re.escape(message)}", done.stderr)
