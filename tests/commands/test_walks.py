"""Where the random searches spend their calls, and what they do with a failure."""

from pathlib import Path

import numpy as np
import pytest

from commands.variants import target
from handlecheck.engine.campaign import Campaign
from handlecheck.model.cache import graph_of, scopes_of
from handlecheck.model.graph import NO_EDGE
from handlecheck.model.odds import odds_of
from handlecheck.options import DEPTHS, Options
from handlecheck.oracles.specification import Specification
from handlecheck.sources import walks
from handlecheck.sources.catalog import sources_for
from handlecheck.sources.walks import Walker
from handlecheck.targets.target import Target
from handlespec import InputError, built_in
from handlespec.catalog import SPEC_NAMES

OVERLAY = built_in("ref-overlay")
QUICK = Options(DEPTHS["quick"], seed=1)


def searched(spec, target, options, name):
    campaign = Campaign(Specification(spec, target, misuse=False), options)
    campaign.search(*next(s for s in sources_for(campaign.oracle, options) if s.name == name))
    return campaign


@pytest.mark.parametrize("name", SPEC_NAMES)
def test_every_edge_has_a_chance_and_nothing_else_has(name):
    spec = built_in(name)
    for scope in scopes_of(spec.family, 2, reach=0.1):
        if graph := graph_of([spec], scope, misuse=False):
            assert np.array_equal(odds_of(graph) > 0, graph.next != NO_EDGE)


def test_fitted_odds_reuse_a_pool_far_more_often_than_even_ones(monkeypatch):
    (sharing,) = (scope for scope in scopes_of(OVERLAY.family, 2) if scope.name == "sharing")
    graph = graph_of([OVERLAY], sharing, misuse=False)
    reuses = [n for n, step in enumerate(graph.steps) if "pool.reuse" in step.rows]

    def count():
        return np.isin(
            Walker(graph, lambda _: True, misuse=False).dive(2000).steps[0], reuses
        ).sum()

    fitted = count()
    monkeypatch.setattr(walks, "odds_for", lambda _: np.ones(graph.next.shape, np.float32))
    assert fitted > 10 * count()


def test_a_failure_in_the_first_walks_that_never_comes_again_is_still_reported():
    with Target(target("Unstable")) as flaky:
        findings = searched(OVERLAY, flaky, QUICK, "random_walks-0").triage.findings
    assert [finding.unstable for finding in findings] == [True]


def test_no_walk_of_a_users_specification_is_kept(monkeypatch, tmp_path):
    monkeypatch.setenv("HANDLECHECK_CACHE", str(tmp_path / "cache"))
    with Target("ctypes:ref-overlay", in_process=True) as correct:
        campaign = searched(OVERLAY.derive("ref-overlay"), correct, QUICK, "random_walks-0")
    assert campaign.statistics.checked > 5_000
    assert not list(Path().rglob("graphs"))


def test_a_bad_reply_late_in_the_hypothesis_phase_is_reported_as_such():
    complaint = pytest.raises(InputError, match="returned str where None was due")
    with Target(target("Tires"), in_process=True) as tired, complaint:
        searched(OVERLAY, tired, Options(seed=1), "hypothesis-0")


def test_hypothesis_draws_the_calls_and_stops_at_the_failure_that_it_sees():
    with Target("ctypes:ref-overlay", in_process=True) as correct:
        whole = searched(OVERLAY, correct, Options(seed=1), "hypothesis-0")
    with Target(target("Shallow"), in_process=True) as broken:
        cut = searched(OVERLAY, broken, Options(seed=1), "hypothesis-0")
    assert {"new", "allocate", "import", "buffer", "destroy"} <= whole.statistics.worked
    assert [finding.calls[-1] for finding in cut.triage.findings] == ["import_flags h0"]
    assert cut.statistics.checked < whole.statistics.checked
