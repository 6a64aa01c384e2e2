"""An exported doctest case compiles against the real library, and does as its trace says."""

import os
import re
import shlex
import subprocess

import pytest

import packages
from command import RECORDINGS, ROOT
from commands.exporting import HOSTILE, LEAK, OVERLAP, TWO_POOLED, export, exported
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
IMPORTABLE = NEW.replace("managed", "importable")
#: What only a later Arm NN does, and what a trace could not always say.
NEWER = {
    "reference": OWN + "map h0\npoke h0+4 0a0b -> ok\ncopy_out h0 -> ????????0a0b????",
    "inspect": OWN + "map h0 -> m0+0\ninspect h0+4 -> m0+4",
    "managers": NEW.replace(" ->", " manager=1 ->")
    + "manage h0 -> ok\nallocate h0 -> ok\nacquire -> ok\nacquire manager=1 -> ok\nmap h0 -> m0+0",
    "types": "new h0 dtype=int8 shape=2x3 kind=managed -> ok\nstrides h0 -> 3,1\n"
    "new h1 dtype=bfloat16 shape=2 kind=managed -> ok\nstrides h1 -> 2",
    "scalar": "new h0 dtype=int16 shape=scalar kind=managed -> ok\nshape h0 -> scalar",
    "kept": NEW + "decorate h1 of=h0 dtype=float32 shape=1x2 -> ok\nkept h1 -> true",
    "factory": "factory_flags export -> 1\ncapability padding-required -> false\n"
    "capability map-unmap -> true",
    "not-that-flag": BUFFER + IMPORTABLE + "import h0 u0+0 malloc -> false  # expected: law any",
    "not-made": NEW + "subtensor h1 of=h0 shape=9 origin=0 -> ok  # expected: law any",
}
NEWER_FAILING = {
    "that-flag": BUFFER + IMPORTABLE + "import h0 u0+1 malloc -> false  # expected: law any",
    "that-exception": NEW + "map h0 -> throws NullPointerException  # expected: law any",
    "that-address": BUFFER
    + IMPORTABLE
    + "import h0 u0+4 malloc -> true\nmap h0 -> u0+4  # expected: law any",
    "made": NEW + "decorate h1 of=h0 dtype=float32 shape=9 -> ok  # expected: law any",
    "that-ok": NEW + "allocate h0 -> ok  # expected: law any",
}
ON_THE_MOCK = """
buffer u0 size=64 space=dmabuf -> ok
poke u0+0 0a0b -> ok
new h0 dtype=uint8 shape=2 kind=importable -> ok
import h0 u0+0 dmabuf -> true
copy_out h0 -> 0a0b
capability padding-required -> true
end -> clean
"""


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
    packages.need("/usr/include/doctest/doctest.h", "doctest-dev")
    code = exported(folder, text, "--to", "cpp")
    assert "handlecheck" not in code.lower()
    (folder / "test.cpp").write_text(code)
    return folder / "test.cpp"


def as_traces(cases):
    return "".join(f"trace {name}\n{lines}\n" for name, lines in cases.items())


def compiled(source, *flags):
    """By the command that the file and the manual give."""
    command = re.search(r"c\+\+ .*-larmnn .* -o test", source.read_text())[0]
    assert command in (ROOT / "docs" / "export.md").read_text()
    subprocess.run([*shlex.split(command), *flags], cwd=source.parent, check=True)
    return source.with_suffix("")


@pytest.fixture(scope="module")
def on_armnn(tmp_path_factory):
    packages.cpuref_target()
    traces = {**FAILING, HOSTILE: OWN + "copy_out h0 -> ????????????????\nmap h0 -> m0+0"}
    text = scenarios("ref-20.08", 45) + as_traces(traces)
    return compiled(written(tmp_path_factory.mktemp("armnn"), text))


@pytest.fixture(scope="module")
def on_23_08(tmp_path_factory):
    packages.cpuref_23_08_backend()
    text = scenarios("ref-overlay", 20) + as_traces(NEWER | NEWER_FAILING | {"mock": ON_THE_MOCK})
    toolchain = packages.debian13_toolchain()
    source = written(tmp_path_factory.mktemp("newer"), text)
    return compiled(source, *toolchain.cxxflags, *toolchain.ldflags)


def failed(found):
    return {name for name, passed in found.items() if not passed}


def test_cases_pass_or_fail_on_debians_arm_nn_as_their_traces_say(on_armnn):
    found = verdicts(on_armnn)
    assert len(found) == 45 + len(FAILING) + 1
    assert failed(found) == set(FAILING)


def test_cases_pass_or_fail_on_23_08_as_their_traces_say(on_23_08):
    found = verdicts(on_23_08)
    assert len(found) == 20 + len(NEWER) + len(NEWER_FAILING) + 1
    assert failed(found) == {*NEWER_FAILING, "mock"}


def test_a_descriptor_reaches_the_paired_import_factory(on_23_08, monkeypatch):
    monkeypatch.setenv("ARMNN_BACKEND", str(packages.mock_backend()))
    monkeypatch.setenv("MOCK", "paired")
    said = subprocess.check_output([on_23_08, "--test-case=mock"], text=True)
    assert re.search(r"test cases: +1 \| +1 passed", said)


def test_a_backend_of_another_release_gets_a_message(on_armnn, monkeypatch):
    monkeypatch.setenv("ARMNN_BACKEND", str(packages.cpuref_23_08_backend()))
    done = subprocess.run([on_armnn], capture_output=True, text=True)
    assert done.returncode == 1
    assert (
        "is linked with libarmnn.so.33, but the headers are those of libarmnn.so.22" in done.stdout
    )


def test_the_code_grows_in_line_with_the_trace(tmp_path):
    def lines_for(handles):
        trace = "".join(
            f"buffer u{n} size=8 -> ok\nnew h{n} dtype=uint8 shape=4 kind=managed -> ok\n"
            f"allocate h{n} -> ok\nmap h{n} -> m{n}+0\n"
            for n in range(handles)
        )
        return exported(tmp_path, trace, "--to", "cpp").count("\n")

    assert lines_for(400) < 4 * lines_for(100)


def test_a_name_stays_text(on_armnn):
    assert HOSTILE in subprocess.check_output([on_armnn, "--list-test-cases"], text=True)


def test_a_missing_backend_is_no_pass(on_armnn):
    environment = os.environ | {"ARMNN_BACKEND": str(on_armnn.with_name("missing.so"))}
    done = subprocess.run([on_armnn], env=environment, capture_output=True, text=True)
    assert done.returncode == 1
    assert "missing.so" in done.stdout


POOLED_TENSORS = """
    new t0 dtype=float32 shape=2x2 -> ok\nnew t1 dtype=uint8 shape=4 alignment=128 -> ok
    manage t0 -> ok\nallocate t0 -> ok\nmanage t1 -> ok\nallocate t1 -> ok
    populate -> ok\nacquire -> ok\nwrite t0 0a0b at=0,1 -> ok\nread t0 size=3 at=0,1 -> 0a0b00
    info t0 stride dim=1 -> 8\nlock t0 -> m0+0\nmap t1 -> m0+0"""
SHARED_OR_APART = as_traces(
    {
        "shared": POOLED_TENSORS + "\nrelease -> ok\nend -> clean",
        "apart": POOLED_TENSORS + " # expected: m1+0",
    }
)


def test_cases_pass_or_fail_on_debians_compute_library_under_qemu(tmp_path):
    packages.need(packages.ARM64_LIBRARIES / "libarm_compute.so", "libarm-compute-dev:arm64")
    cross = packages.cross_toolchain()
    headers = f"-I{packages.ARM64_HEADERS / 'aarch64-linux-gnu'}"
    toolchain = Toolchain(cross.compiler, (*cross.cxxflags, headers, "-O0"), cross.ldflags)
    flags = ["-idirafter", "/usr/include", "-larm_compute", "-larm_compute_core"]
    program = build(written(tmp_path, SHARED_OR_APART), toolchain, flags)
    command = shlex.split(packages.under_qemu(program).removeprefix("exec:"))
    assert verdicts(*command) == {"shared": True, "apart": False}


def test_cases_pass_or_fail_on_compute_library_24_11(tmp_path):
    program = packages.acl_24_11_target(written(tmp_path, SHARED_OR_APART), "-O0")
    assert verdicts(*shlex.split(program.removeprefix("exec:"))) == {"shared": True, "apart": False}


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
        ("copy_out h0 -> a5a5a5a5a5a5a5a5 # expected: law any", "needs the right outcome"),
        ("map h0 -> wild", "no way to assert"),
        ("fail size=8 -> ok\nallocate h0 -> out-of-memory", "'fail' is no call that a C++ test"),
        ("device_read h0 -> 0000000000000000", "'device_read' is no call that a C++ test"),
        ("destroy h0 -> ok\nmap h0 -> null", "h0 does not exist here"),
    ],
)
def test_what_cpp_cannot_assert_is_refused(tmp_path, line, message):
    done = export(tmp_path, NEW + line, "--to", "cpp")
    assert done.returncode == 2
    assert re.search(rf"case\.trace:[23]: .*{re.escape(message)}", done.stderr)
