"""The project that `init cpp` writes: feedback, coverage, CTest and a quick rebuild."""

import json
import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from command import handlecheck
from packages import need
from system.wire import conversation, run, variant

NEW = "new h0 dtype=uint8 shape={} kind=managed"
RARE = 'if (size_ == 77777) throw InvalidArgumentException("rare");'


def shell(*command):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    done = subprocess.run(command, capture_output=True, text=True, env=os.environ | {"PATH": path})
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module", params=["g++", "clang++"])
def project(request, tmp_path_factory):
    """Built, then edited and built again. The folder's name has a space."""
    folder = tmp_path_factory.mktemp("project") / "my handle"
    compiler = need(request.param, request.param.replace("clang++", "clang"))
    handlecheck("init", "cpp", folder)
    options = [f"-DCMAKE_CXX_COMPILER={compiler}", "-DCOVERAGE=ON"]
    shell(need("cmake", "cmake"), "-S", folder, "-B", folder / "build", *options)
    shell("cmake", "--build", folder / "build")
    source = folder / "tensor_handle.hpp"
    source.write_text(source.read_text().replace("void manage() {", f"void manage() {{ {RARE}"))
    (folder / "rebuild.log").write_text(shell("cmake", "--build", folder / "build"))
    return folder


def target(project):
    return shlex.quote(str(project / "build" / "driver"))


def test_an_edit_of_the_class_rebuilds_only_the_driver(project):
    built = [
        line for line in (project / "rebuild.log").read_text().splitlines() if "Building" in line
    ]
    assert [Path(line.split()[-1]).name for line in built] == ["driver.cpp.o"]


def test_feedback_tells_what_is_new_to_the_process(project):
    with conversation(target(project)) as ask:

        def feedback(*calls):
            for call in ["trace", *calls, "end"]:
                ask(call)
            fields = dict(word.split("=") for word in ask("feedback").split())
            return int(fields["edges"]), int(fields["counts"]), fields["values"].split(",")

        assert "feedback" in ask.greeting["accepts"].split(",")
        assert "77777" not in feedback(NEW.format(1))[2]
        assert "77777" in feedback(NEW.format(1), "manage h0")[2]
        assert feedback(NEW.format(1), "manage h0") == (0, 0, [""])
        assert feedback(NEW.format(77777), "manage h0")[0] > 0
        feedback(NEW.format(1), *["shape h0"] * 4)
        assert feedback(NEW.format(1), *["shape h0"] * 4)[:2] == (0, 0)
        assert feedback(NEW.format(1), *["shape h0"] * 64)[1] > 0


def test_feedback_names_the_call_that_reached_a_rare_place(project):
    with conversation(target(project)) as ask:

        def rare(*calls):
            for call in ["trace", *calls, "end"]:
                ask(call)
            items = dict(word.split("=") for word in ask("feedback").split())["rare"]
            return {tuple(item.split(":")[1:]) for item in items.split(",") if item}

        for _ in range(9):
            last = rare(NEW.format(1), "manage h0")
        assert not last
        assert rare(NEW.format(77777), "shape h0", "manage h0") >= {("1", "2"), ("1", "3")}


def witnesses_of(folder, condition):
    """On three seeds, of an `allocate` that throws if the condition holds."""
    handlecheck("init", "cpp", folder)
    source = folder / "tensor_handle.hpp"
    worn = f'if ({condition}) throw std::logic_error("worn");'
    edited = f"unsigned allocations_ = 0; void allocate() {{ {worn}"
    source.write_text(source.read_text().replace("void allocate() {", edited))
    shell(need("cmake", "cmake"), "-S", folder, "-B", folder / "build")
    shell("cmake", "--build", folder / "build")
    for seed in (1, 2, 3):
        words = "--seed", seed, "-x", "-k", "wide", "--report", "r.json"
        assert handlecheck("test", "--impl", f"exec:{target(folder)}", *words).returncode == 1
        (finding,) = json.loads(Path("r.json").read_text())["findings"]
        shutil.rmtree("handlecheck-failures")
        yield finding["calls"]


def test_a_count_is_taken_to_its_limit(tmp_path):
    """No loop that is drawn by chance, and no boundary case, is this long."""
    for calls in witnesses_of(tmp_path / "p", "++allocations_ * 3 > 7000"):
        assert sum(call.startswith("allocate") for call in calls) == 2334


def test_a_size_is_corrected_until_its_remainder_is_the_one_compared(tmp_path):
    for calls in witnesses_of(tmp_path / "p", "(size_ + 7001) % 30011 == 20477"):
        assert len(calls) == 2


def test_a_build_without_instrumentation_offers_no_feedback():
    assert "feedback" not in run(variant("correct"), "end").greeting["accepts"]


def test_coverage_is_written_even_if_the_last_trace_is_abandoned(project):
    for old in project.rglob("*.gcda"):
        old.unlink()
    assert run(target(project), NEW.format(1)).returncode == 0
    assert [path.name for path in project.rglob("*.gcda")] == ["driver.cpp.gcda"]


def test_ctest_is_given_the_check_of_this_driver(project):
    listing = shell("ctest", "--test-dir", project / "build", "--show-only=json-v1")
    (test,) = json.loads(listing)["tests"]
    assert Path(test["command"][0]).name == "handlecheck"
    assert test["command"][1:3] == ["test", "--impl"]
    assert run(test["command"][3], "end").replies == ["clean"]
