"""Drivers are built once, and a build that cannot work says what to do."""

import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from handlecheck.cpp import BuildError, Toolchain, armnn_command, build, include_dir
from packages import cpuref_target, need
from system.wire import run


@pytest.fixture
def source(tmp_path, monkeypatch):
    need("c++", "g++")
    monkeypatch.setenv("HANDLECHECK_CACHE", str(tmp_path / "cache"))
    (tmp_path / "status.h").write_text("#define STATUS 3\n")
    (tmp_path / "main.cpp").write_text('#include "status.h"\nint main() { return STATUS; }\n')
    return tmp_path / "main.cpp"


@pytest.fixture
def backend():
    return cpuref_target().removeprefix("armnn:")


def test_a_second_build_reuses_the_first(source):
    first = build(source, Toolchain()).stat()
    assert build(source, Toolchain()).stat().st_ino == first.st_ino


def test_a_changed_header_or_flag_builds_again(source):
    before = build(source, Toolchain())
    assert build(source, Toolchain(ldflags=("-lm",))) != before
    source.with_name("status.h").write_text("#define STATUS 4\n")
    assert subprocess.run([build(source, Toolchain())]).returncode == 4


@pytest.mark.parametrize(
    "damage",
    [
        lambda built: built.write_bytes(b""),
        lambda built: built.write_bytes(built.read_bytes()[:5000]),
        lambda built: built.write_bytes(built.read_bytes().replace(b"ELF", b"ELK")),
        lambda built: built.chmod(0o644),
    ],
    ids=["empty", "cut", "changed", "not-executable"],
)
def test_a_damaged_driver_is_built_again(source, damage):
    damage(build(source, Toolchain()))
    assert subprocess.run([build(source, Toolchain())]).returncode == 3


def test_a_program_finds_its_library_where_the_linker_did(source):
    folder = source.with_name("my libraries, etc")
    folder.mkdir()
    source.write_text("int status() { return 5; }\n")
    shutil.copy(build(source, Toolchain(), ["-shared", "-fPIC"]), folder / "libstatus.so")
    source.write_text("int status();\nint main() { return status(); }\n")
    toolchain = Toolchain(ldflags=("-L", str(folder))).running_in_place()
    assert subprocess.run([build(source, toolchain, ["-lstatus"])]).returncode == 5


def test_concurrent_builds_leave_one_whole_executable(source):
    with ThreadPoolExecutor(3) as pool:
        (built,) = set(pool.map(lambda _: build(source, Toolchain()), range(3)))
    assert list(built.parent.iterdir()) == [built]
    assert subprocess.run([built]).returncode == 3


def test_a_cache_that_cannot_be_written_is_done_without(source, monkeypatch):
    monkeypatch.setenv("HANDLECHECK_CACHE", str(source / "under-a-file"))
    assert subprocess.run([build(source, Toolchain())]).returncode == 3


@pytest.mark.parametrize(
    "variable, value, advice",
    [
        ("CXX", "no-such-compiler", r"apt install g\+\+"),
        ("CXXFLAGS", "-nostdinc -isystem {empty}", "apt install libarmnn-dev"),
        ("CXXFLAGS", "'unclosed", "cannot read CXXFLAGS"),
    ],
)
def test_a_broken_toolchain_gets_advice(backend, tmp_path, monkeypatch, variable, value, advice):
    (tmp_path / "dlfcn.h").touch()
    monkeypatch.setenv(variable, value.format(empty=tmp_path))
    with pytest.raises(BuildError, match=advice):
        armnn_command(backend)


def test_a_missing_backend_is_named(tmp_path):
    with pytest.raises(BuildError, match=r"no Arm NN backend at .*absent\.so"):
        armnn_command(str(tmp_path / "absent.so"))


def test_a_file_that_is_no_backend_is_refused(backend):
    with pytest.raises(BuildError, match="does not export BackendFactory"):
        armnn_command(str(Path(backend).parents[1] / "libarmnn.so"))
    with pytest.raises(BuildError, match="not a usable Arm NN backend"):
        armnn_command(__file__)


def test_the_template_builds_with_cmake_alone(tmp_path):
    cmake = need("cmake", "cmake")
    need("c++", "g++")
    project = shutil.copytree(include_dir().parents[1] / "templates" / "cpp", tmp_path / "project")
    shutil.copytree(include_dir(), project / "include")
    subprocess.run([cmake, "-S", project, "-B", tmp_path / "build"], check=True)
    subprocess.run([cmake, "--build", tmp_path / "build"], check=True)
    assert run(f"exec:{tmp_path / 'build' / 'driver'}", "end").greeting["spec"] == "ref-overlay"
