"""What every run tries, whatever its seed, and with no word from the target."""

from contextlib import ExitStack

import pytest

from commands import shortcuts
from handlecheck.engine.campaign import Campaign
from handlecheck.options import Options
from handlecheck.oracles.choice import oracle_for
from handlecheck.sources.catalog import sources_for


def failing_operations(name, against, source):
    options = Options(in_process=True, stop_at_first=True)
    with ExitStack() as stack:
        oracle, _ = oracle_for(f"python:{shortcuts.__file__}:{name}", against, options, stack)
        campaign = Campaign(oracle, options)
        campaign.search(*next(s for s in sources_for(oracle, options) if s.name == source))
        return {found.calls[-1].split()[0] for found in campaign.triage.findings}


@pytest.mark.parametrize("against", ["ref-overlay", "laws"])
@pytest.mark.parametrize(
    "name, shows_in",
    [
        ("PredictsTheOtherBuffer", {"map", "copy_out", "peek"}),
        ("AssumesThatImportsGoOnRising", {"map", "copy_out", "peek"}),
        ("KnowsStridesByTheOuterExtents", {"strides"}),
        ("SkipsACopyWithTheSameSum", {"copy_out", "peek"}),
        ("LosesARunOf93", {"copy_out", "peek"}),
        ("CopiesOneImageOfABatch", {"copy_out", "peek"}),
        ("DropsTheHeadOfALongCopy", {"copy_out"}),
        ("SkipsTheEndOfARunOf35", {"copy_out"}),
        ("StopsAShortCopyAtABoundary", {"copy_out"}),
    ],
)
def test_the_boundary_cases_catch_a_shortcut(name, shows_in, against):
    failing = failing_operations(name, against, "boundaries")
    assert failing and failing <= shows_in


def test_the_tour_takes_a_large_tensor_through_its_states():
    source = "every_transition-types"
    assert failing_operations("KeepsALargeImportOnRefusal", "ref-overlay", source) == {"map"}


def test_a_write_must_leave_the_rest_of_a_shared_pool_alone():
    assert failing_operations("ZeroesItsPadding", "ref-overlay", "boundaries") == {"copy_out"}


def test_every_misaligned_last_byte_is_offered():
    assert failing_operations("MistypesItsAlignmentTable", "ref-overlay", "long_runs") == {"import"}


def test_the_tour_lends_to_more_than_two_handles():
    assert failing_operations("UnpinsTwice", "ref-overlay", "every_transition-loans") == {"map"}


@pytest.mark.parametrize("name", ["KeepsAHotPointer", "PutsOffLargeStorage"])
def test_storage_shows_again_when_an_import_ends(name):
    assert "map" in failing_operations(name, "ref-overlay", "boundaries")
