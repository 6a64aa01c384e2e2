"""Every broken implementation is broken as its entry says, and the searches alone find that out."""

import pytest

from corpus.hunt import by_diff, by_test
from corpus.registry import faults
from handlecheck.engine.campaign import Campaign
from handlecheck.model.anchors import anchored
from handlecheck.options import Options
from handlecheck.oracles.specification import Specification
from handlecheck.targets.target import Target
from handlespec.catalog import FAMILY_NAMES
from handlespec.core.traces import Line
from packages import need


@pytest.fixture(params=faults())
def fault(request):
    fault = faults()[request.param]
    if not fault.in_python:
        need("c++", "g++")
    return fault


def failures(fault, name, in_process):
    calls = anchored([Line(call) for call in fault.calls], fault.spec)
    with Target(name, in_process=in_process) as target:
        campaign = Campaign(Specification(fault.spec, target, misuse=False), Options())
        return list(campaign.replayer.failures(calls))


def test_the_corpus_spans_the_families_and_is_not_shallow():
    everything = faults().values()
    assert {fault.spec.family.name for fault in everything} == set(FAMILY_NAMES)
    assert 3 * sum(fault.deep for fault in everything) > len(everything) >= 220


def test_its_trace_fails_at_the_last_call_and_passes_on_the_correct_one(fault):
    (failure,) = failures(fault, fault.target(), fault.in_python)
    assert len(failure.calls) == len(fault.calls)
    assert not failures(fault, f"ctypes:{fault.spec_name}", True)


@pytest.mark.parametrize("findings", [by_test, by_diff])
def test_it_is_caught_at_default_settings_without_scenarios(fault, findings):
    found = findings(fault, Options(seed=1, stop_at_first=True))
    assert found
    assert not found[0].unstable
