from pathlib import Path

import pytest

from command import RECORDED, RECORDINGS, handlecheck
from handlecheck.identify import identify_recording, identify_target
from handlecheck.options import Options
from handlecheck.targets.target import Target
from handlespec.catalog import SPEC_NAMES
from packages import cpuref_target, neon_target

ADAPTERS = f"python:{Path(__file__).with_name('lawbreakers.py')}"


def names(identity):
    return [evidence.spec.name for evidence in identity.matches]


def identified(name):
    with Target(name) as target:
        return names(identify_target(target, Options()))


@pytest.mark.parametrize("name", SPEC_NAMES)
def test_an_implementation_is_named(name):
    assert identified(f"ctypes:{name}") == [name]


@pytest.mark.parametrize("name", RECORDED)
def test_a_recording_is_named(name):
    # What 23.08 added is nowhere in a recording of the commit before.
    also = ["ref-23.08"] if name == "ref-overlay" else []
    assert names(identify_recording(RECORDINGS / f"{name}.trace")) == [name, *also]


def test_what_a_target_declares_plays_no_part():
    done = handlecheck("identify", f"{ADAPTERS}:Impostor")
    assert (done.returncode, done.stdout) == (0, "ref-overlay\n")


def test_a_build_without_assertions_gets_both_names():
    assert identified(f"{ADAPTERS}:ReleaseBuild") == ["ref-overlay", "ref-23.08", "ref-24"]


def test_a_changed_version_gets_no_name_but_the_nearest():
    done = handlecheck("identify", f"{ADAPTERS}:LeaksCoveredStorage")
    assert (done.returncode, done.stdout) == (1, "")
    assert "the nearest is ref-overlay" in done.stderr
    assert "end -> leak" in done.stderr


def test_debians_cpuref_is_ref_20_08():
    assert identified(cpuref_target()) == ["ref-20.08"]


def test_neon_gets_no_name_and_its_departures_are_shown():
    done = handlecheck("identify", neon_target())
    assert (done.returncode, done.stdout) == (1, "")
    assert "throws MemoryImportException" in done.stderr


def test_a_diff_of_backends_that_copy_nobody_keeps_the_duties():
    on_demand = f"{ADAPTERS}:AllocatesOnDemand"
    same = handlecheck("diff", on_demand, on_demand, "--depth", "quick", "-v")
    assert same.returncode == 0
    assert "the caller's duties" in " ".join(same.stdout.split())
