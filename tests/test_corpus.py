"""Every broken implementation is broken as its entry says, and the searches alone find that out."""

import pytest

from corpus.hunt import first_finding
from corpus.registry import faults
from handlecheck.compare.lockstep import Conformance
from handlecheck.options import Options
from handlecheck.search.check import Check
from handlecheck.targets.target import Target
from handlespec.catalog import FAMILY_NAMES
from system import need


@pytest.fixture(params=faults())
def fault(request):
    return faults()[request.param]


@pytest.fixture
def target(fault):
    if not fault.in_python:
        need("c++", "g++")
    with Target(fault.target(), in_process=fault.in_python) as broken:
        yield broken


def test_the_corpus_spans_the_families_and_is_not_shallow():
    everything = faults().values()
    assert {fault.spec.family.name for fault in everything} == set(FAMILY_NAMES)
    assert 3 * sum(fault.deep for fault in everything) > len(everything) >= 220


def test_its_trace_fails_at_the_last_call_and_passes_on_the_correct_one(fault, target):
    (failure,) = Conformance(fault.spec, target).failures(fault.calls)
    assert len(failure.calls) == len(fault.calls)
    with Target(f"ctypes:{fault.spec_name}", in_process=True) as correct:
        assert not list(Conformance(fault.spec, correct).failures(fault.calls))


def test_it_is_caught_at_default_settings_without_scenarios(fault, target):
    finding = first_finding(Check(fault.spec, target, Options(seed=1)))
    assert finding and not finding.unstable
