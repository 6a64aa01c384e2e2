from pathlib import Path

import pytest

from command import RECORDINGS, handlecheck
from handlecheck.families import families_in
from handlecheck.validate.laws import Audit
from handlespec.core.traces import read_traces

NEW = "new h0 dtype=float32 shape=2 kind=managed -> ok\n"
TWO = f"{NEW}{NEW.replace('h0', 'h1')}allocate h0 -> ok\nallocate h1 -> ok\nmap h0 -> m0+0\n"


def validate(text):
    Path("a.trace").write_text(text)
    return handlecheck("validate", "a.trace")


def test_tensors_side_by_side_in_an_arena_are_lawful():
    done = validate(f"{TWO}map h1 -> m0+8\n")
    assert done.returncode == 0
    assert "not exercised" in done.stdout


def test_tensors_that_overlap_are_the_implementations_fault():
    done = validate(f"{TWO}map h1 -> m0+4\n")
    assert done.returncode == 1
    assert "a.trace:6: map h1 -> m0+4: the implementation is at fault" in done.stdout
    assert "live-tensors-are-disjoint" in done.stdout


def test_a_second_manage_is_the_callers_fault():
    done = validate(f"{NEW}manage h0 -> ok\nmanage h0 -> crash abort\n")
    assert done.returncode == 1
    assert "a.trace:3: manage h0 -> crash abort: the caller is at fault" in done.stdout
    assert "manage-once" in done.stdout


def test_a_risk_is_held_against_the_caller_only_if_harm_follows():
    assert validate(f"{NEW}copy_out h0 -> throws NullPointerException\n").returncode == 0
    assert "the caller is at fault" in validate(f"{NEW}copy_out h0 -> crash segv\n").stdout


@pytest.mark.parametrize("text", ["", "map h0\n", "alocate h0 -> ok\n", f"{NEW}populate -> ok\n"])
def test_a_file_that_cannot_be_checked_is_refused(text):
    done = validate(text)
    assert done.returncode == 2
    assert "a.trace" in done.stderr


@pytest.mark.parametrize("path", sorted(RECORDINGS.glob("*.trace")), ids=lambda path: path.stem)
def test_real_code_is_blamed_only_for_its_known_breaches(path):
    known = {
        "sample": {"map-is-usable"},
        "ref-24": {"view-stays-inside", "bytes-round-trip", "flags-tell-the-truth"},
    }
    family = families_in(path)[0]
    audit = Audit(family)
    faults = filter(None, map(audit.describe_fault, read_traces(path, family)))
    blamed = {fault[1].split()[1][:-1] for fault in faults if "the implementation" in fault[0]}
    assert blamed == known.get(path.stem, set())
