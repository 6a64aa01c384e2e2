"""`handlecheck record` on programs that use Debian's Arm NN."""

import os
import re
import signal
import subprocess
import sys
from functools import cache
from pathlib import Path
from typing import NamedTuple

import pytest

import packages
from command import ROOT, handlecheck
from handlecheck.cpp import Toolchain, build

INFERENCE = ROOT / "examples/record/inference.cpp"
OWN_BACKEND = Path(__file__).with_name("own_backend.cpp")


class ArmNN(NamedTuple):
    inference: list
    environment: dict
    spec: str


@cache
def armnn(version):
    if version == "20.08":
        toolchain, spec = Toolchain(), "ref-20.08"
        backend = Path(packages.cpuref_target().removeprefix("armnn:"))
    else:
        toolchain, spec = packages.debian13_toolchain(), "ref-23.08"
        backend = packages.cpuref_23_08_backend()
    program = build(INFERENCE, toolchain, ["-O0", "-larmnn"])
    return ArmNN([program, backend.parent], os.environ | packages.environment_for(toolchain), spec)


@cache
def own_backend(*flags):
    packages.cpuref_target()
    return build(OWN_BACKEND, Toolchain(), ["-O0", *flags, "-larmnn"])


@pytest.fixture
def trace(tmp_path):
    return tmp_path / "app.trace"


def record(trace, *command, **options):
    return handlecheck("record", "-o", trace, "--", *command, **options)


def record_inference(trace, version, options):
    command, environment, _ = armnn(version)
    return record(trace, *command, *options.split(), env=environment)


def calls_in(trace):
    lines = (line.partition("#")[0].strip() for line in trace.read_text().splitlines())
    return [line for line in lines if line]


each_version = pytest.mark.parametrize("version", ["20.08", "23.08"])


@each_version
@pytest.mark.parametrize("options", ["", "import", "import threads", "import fork"])
def test_an_inference_runs_as_before_and_its_recording_passes(trace, version, options):
    alone = subprocess.run(
        [*armnn(version).inference, *options.split()], capture_output=True, text=True
    )
    recorded = record_inference(trace, version, options)
    assert (recorded.returncode, recorded.stdout) == (0, alone.stdout)
    assert recorded.stderr.startswith(f"{alone.stderr}handlecheck: recorded ")
    calls = calls_in(trace)
    assert {"acquire -> ok", "acquire manager=1 -> ok", "destroy h0 -> ok"} <= set(calls)
    assert ("drop u0 -> ok" in calls) == ("import" in options)
    assert sum(call.startswith("trace ") for call in calls) == (2 if "fork" in options else 1)
    for standard in ("laws", armnn(version).spec):
        verdict = handlecheck("validate", trace, "--against", standard)
        assert verdict.returncode == 0, verdict.stdout


@each_version
def test_importing_too_small_a_buffer_is_blamed_on_the_caller(trace, version):
    assert record_inference(trace, version, "import short").returncode == 0
    assert "# 28 bytes from the heap" in trace.read_text()
    verdict = handlecheck("validate", trace)
    assert verdict.returncode == 1
    assert re.search(r"import h0 u0\+\d+ malloc -> true.*caller is at fault", verdict.stdout)
    assert "lend-a-fit-buffer" in verdict.stdout


def test_a_buffer_of_unknown_size_is_said_to_be_one(trace):
    assert "as on a stack (1)" in " ".join(
        record_inference(trace, "20.08", "import stack").stderr.split()
    )
    assert "as on a stack (1)" in trace.read_text()
    assert handlecheck("validate", trace).returncode == 0


def test_the_programs_status_and_input_are_its_own(trace):
    script = 'cat; "$@"'
    done = record(trace, "sh", "-c", script, "sh", *armnn("20.08").inference, "fail", input="hi\n")
    assert (done.returncode, done.stdout) == (7, "hi\n48 240\n")


def test_a_crash_between_calls_keeps_them_all_and_blames_none(trace):
    assert record_inference(trace, "20.08", "import crash").returncode == -signal.SIGSEGV
    assert re.fullmatch(r"map h0 -> u0\+0", calls_in(trace)[-1])
    assert "killed by signal 11" in trace.read_text()


def test_a_fatal_call_is_the_last_line(trace):
    assert record(trace, own_backend(), "abort").returncode == -signal.SIGABRT
    assert calls_in(trace)[-1] == "allocate h0 -> crash abort"


def test_a_call_on_another_thread_is_not_blamed_for_a_crash(trace):
    done = record(trace, own_backend(), "stuck")
    assert calls_in(trace)[-1].startswith("new h0")
    assert "calls that had not returned" in done.stderr


EVERY_CALL = """\
new h0 dtype=uint8 shape=4 kind=managed -> ok
allocate h0 -> ok
allocate h0 -> throws InvalidArgumentException
acquire -> ok
copy_in h0 01020304 -> ok
copy_out h0 -> 01020304
map h0 -> m0+0
copy_out h0 -> ????????
subtensor h1 of=h0 shape=2 origin=1 -> ok
parent h1 -> h0
shape h1 -> 2
strides h1 -> 1
map h1 -> m0+1
unmap h1 -> ok
destroy h1 -> ok
destroy h0 -> ok""".splitlines()


def test_each_call_is_written_once_with_its_outcome(trace):
    assert record(trace, own_backend(), "all").returncode == 0
    assert calls_in(trace)[1:] == EVERY_CALL


def test_a_sanitized_program_is_recorded(trace):
    environment = os.environ | {"ASAN_OPTIONS": "detect_leaks=0"}
    assert record(trace, own_backend("-fsanitize=address"), "all", env=environment).returncode == 0
    assert calls_in(trace)[1:] == EVERY_CALL


def test_arm_nn_may_be_loaded_late_and_locally(trace):
    script = f"import ctypes; ctypes.CDLL('{own_backend('-shared', '-fPIC')}').run(b'all')"
    assert record(trace, sys.executable, "-c", script).returncode == 0
    assert calls_in(trace)[1:] == EVERY_CALL


@pytest.mark.parametrize(
    ("scenario", "line", "duty"),
    [
        ("freed", r"import h0 u0\+\d+ malloc", "lend-a-fit-buffer"),
        ("stale", r"map h0 -> u0\+\d+ freed", "buffer"),
    ],
)
def test_the_use_of_a_freed_buffer_is_blamed_on_the_caller(trace, scenario, line, duty):
    record(trace, own_backend(), scenario)
    verdict = handlecheck("validate", trace)
    assert verdict.returncode == 1
    assert re.search(rf"{line}.*caller is at fault.*{duty}", verdict.stdout, re.DOTALL)


def test_storage_that_is_too_small_is_marked(trace):
    record(trace, own_backend(), "short")
    assert "map h0 -> m0+0 short" in calls_in(trace)


def test_a_descriptor_is_a_buffer_of_its_files_size(trace):
    record(trace, own_backend(), "dmabuf")
    assert calls_in(trace)[2:4] == [
        "buffer u0 size=4096 space=dmabuf -> ok",
        "import h0 u0+0 dmabuf -> true",
    ]


def test_each_factory_has_a_trace_of_its_own(trace):
    record(trace, own_backend(), "two")
    names = [line.split()[-1] for line in calls_in(trace) if line.startswith("trace ")]
    assert names == ["backend=Own", "backend=Other__2"]


def test_an_empty_recording_is_status_2_and_replaces_nothing(trace):
    packages.cpuref_target()
    trace.write_text("kept")
    done = record(trace, "echo", "hello")
    assert (done.returncode, done.stdout, trace.read_text()) == (2, "hello\n", "kept")
    assert "nothing was recorded" in done.stderr


def test_the_headers_of_another_version_are_named_and_do_no_harm(trace):
    done = record(trace, *armnn("23.08").inference)
    assert (done.returncode, done.stdout) == (2, "48 240\n")
    assert "libarmnn.so.33, but the compiler found the headers of libarmnn.so.22" in done.stderr


def test_nothing_runs_if_the_file_cannot_be_written(tmp_path):
    done = record(tmp_path, "echo", "ran")
    assert (done.returncode, done.stdout) == (2, "")
    assert f"cannot write {tmp_path}" in done.stderr
