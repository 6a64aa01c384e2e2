"""`armnn:` takes a backend's handles as the runtime does, and refuses one that does not fit."""

from pathlib import Path

import pytest

import packages
from command import handlecheck
from handlecheck.cpp import BuildError, armnn_command


@pytest.fixture
def on_23_08(monkeypatch):
    for variable, value in packages.environment_for(packages.debian13_folders()).items():
        monkeypatch.setenv(variable, value)


@pytest.fixture
def replay_on_mock(on_23_08, monkeypatch):
    def replay(behaviour, trace):
        monkeypatch.setenv("MOCK", behaviour)
        Path("a.trace").write_text(trace)
        done = handlecheck("replay", "a.trace", "--impl", f"armnn:{packages.mock_backend()}")
        assert done.returncode == 0, done.stderr

    return replay


def test_importable_handles_come_from_the_paired_factory(replay_on_mock):
    replay_on_mock(
        "paired",
        """
        new h0 dtype=int8 shape=2 kind=managed -> ok
        import_flags h0 -> 0
        new h1 dtype=int8 shape=2 kind=importable -> ok
        import_flags h1 -> 2
        factory_flags import -> 2
        factory_flags export -> 0
        buffer u0 size=64 space=dmabuf -> ok
        poke u0+0 0a0b -> ok
        import h1 u0+0 dmabuf -> true
        copy_out h1 -> 0a0b
        end -> clean
        """,
    )


def test_a_factory_is_asked_about_real_layers(replay_on_mock):
    replay_on_mock(
        "paired",
        """
        capability padding-required -> true
        capability fallback-import-disabled -> false
        capability subtensors -> false
        capability map-unmap -> true
        end -> clean
        """,
    )


def test_each_manager_serves_its_own_handles(replay_on_mock):
    replay_on_mock(
        "paired",
        """
        new h0 dtype=uint8 shape=2 kind=managed -> ok
        new h1 dtype=uint8 shape=2 kind=managed manager=1 -> ok
        acquire manager=1 -> ok
        map h0 -> null
        map h1 -> m0+0
        """,
    )


def test_a_backend_with_only_a_memory_manager_is_served(replay_on_mock):
    replay_on_mock(
        "manager",
        """
        new h0 dtype=uint8 shape=2 kind=managed -> ok
        map h0 -> null
        acquire -> ok
        map h0 -> m0+0
        end -> clean
        """,
    )


def test_a_newer_backend_under_older_headers_is_told_so():
    packages.cpuref_target()
    with pytest.raises(
        BuildError, match=r"it is linked with libarmnn\.so\.33, .* libarmnn\.so\.22"
    ):
        armnn_command(str(packages.cpuref_23_08_backend()))


def test_an_older_backend_under_newer_headers_is_told_so(on_23_08):
    with pytest.raises(
        BuildError, match=r"it is linked with libarmnn\.so\.22, .* libarmnn\.so\.33"
    ):
        armnn_command(packages.cpuref_target().removeprefix("armnn:"))


def test_a_backend_that_crashes_on_loading_gets_the_likely_cause(on_23_08, monkeypatch):
    monkeypatch.setenv("MOCK", "crash")
    with pytest.raises(BuildError, match=r"Segmentation fault.*other Arm NN headers"):
        armnn_command(str(packages.mock_backend()))
