"""The long service lives of the wide search, with no other kind of trace and no feedback."""

from contextlib import ExitStack

import pytest

from commands import wear
from handlecheck.engine.campaign import Campaign
from handlecheck.options import Options
from handlecheck.oracles.choice import oracle_for
from handlecheck.sources import wide
from handlecheck.sources.guided import GuidedKinds


def search(monkeypatch, kind, name, seed=1):
    monkeypatch.setattr(wide, "_SHARES_WITHOUT_FEEDBACK", {kind: 1})
    options = Options(in_process=True, stop_at_first=True, seed=seed)
    with ExitStack() as stack:
        oracle, _ = oracle_for(f"python:{wear.__file__}:{name}", "ref-overlay", options, stack)
        campaign, memo = Campaign(oracle, options), oracle.guides[0].predict
        misses = memo.misses
        wide.WideSearch(oracle, options).search(0, 200_000, None, campaign)
        return campaign, memo.misses - misses


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    "kind, name, shows_in",
    [
        (GuidedKinds.service, "SortsItsOffers", {"map", "copy_out", "peek"}),
        (GuidedKinds.varied_service, "ForgetsTheShapesOfOldHandles", {"strides"}),
    ],
)
def test_a_fault_of_a_long_history_is_found_and_shrunk(monkeypatch, kind, name, shows_in, seed):
    campaign, _ = search(monkeypatch, kind, name, seed)
    (finding,) = campaign.triage.findings
    assert finding.calls[-1].split()[0] in shows_in
    assert len(finding.calls) < 100


def test_a_sound_handle_passes_and_the_memo_knows_most_steps_of_few_values(monkeypatch):
    campaign, misses = search(monkeypatch, GuidedKinds.service, "Worn")
    assert not campaign.triage.findings
    assert misses < campaign.spent / 2
