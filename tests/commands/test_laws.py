import json
import re
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

import pytest

from command import ROOT, handlecheck
from commands import devices, lawbreakers
from handlecheck.engine.campaign import Campaign
from handlecheck.options import DEPTHS, Options
from handlecheck.oracles.choice import oracle_for
from handlecheck.runs import run_test
from handlecheck.sources.catalog import sources_for
from handlespec.catalog import FAMILY_NAMES, family_named
from handlespec.core.traces import read_traces
from handlespec.laws import laws_of, terms
from packages import acl_target, cpuref_target, neon_target

QUICK = Options(DEPTHS["quick"], seed=1)
ON_THE_HOST, ON_A_DEVICE = (f"python:{module.__file__}" for module in (lawbreakers, devices))
BROKEN = {
    **{f"{ON_THE_HOST}:{name}": law for name, law in lawbreakers.BROKEN.items()},
    **{f"{ON_A_DEVICE}:{name}": law for name, law in devices.BROKEN.items()},
}
LAWFUL = [
    *(
        f"{ON_THE_HOST}:{name}"
        for name in ("Arena", "AllocatesOnDemand", "HasViews", "PadsItsRows")
    ),
    *(f"{ON_A_DEVICE}:{name}" for name in devices.LAWFUL),
    *(f"ctypes:{name}" for name in ("acl-18.05", "acl-aux", "workmem-legacy")),
]


def short_name(target):
    return target.rpartition(":")[2]


def laws_broken(findings):
    return {finding.expected[-1].removeprefix("law ") for finding in findings}


def searched(
    target, sources=("scenarios", "allocation_failures", "boundaries"), until=None, options=QUICK
):
    """The findings and notes of the survey and these sources, or up to a breach of one law."""
    with ExitStack() as stack:
        oracle, _ = oracle_for(target, "laws", options, stack)
        campaign = Campaign(oracle, options)
        kept = [trace for path in options.traces for trace in read_traces(path, oracle.family)]
        known = {source.name: source for source in sources_for(oracle, options, kept)}
        for name in sources:
            if until not in laws_broken(campaign.triage.findings):
                campaign.search(*known[name])
    return campaign.triage.findings, oracle.statistics.notes


def test_every_law_has_a_broken_implementation():
    laws = (law for name in FAMILY_NAMES for law in laws_of(family_named(name)).laws)
    assert {law.name for law in laws if not law.hazard} == set(BROKEN.values())


def test_the_manual_has_every_law_and_duty_as_it_is_stated():
    stated = (t for t in vars(terms).values() if isinstance(t, terms.Law | terms.Duty))
    manual = (ROOT / "docs/laws.md").read_text()
    rows = re.findall(r"^\| `([a-z-]+)` \|(?:.*\|)? (.*) \|$", manual, re.MULTILINE)
    listed = {name: statement.replace("`", "") for name, statement in rows}
    assert {term.name: term.statement for term in stated} == listed


@pytest.mark.parametrize("target", BROKEN, ids=short_name)
def test_a_broken_implementation_is_caught_by_its_law_whatever_the_seed(target):
    findings, _ = searched(target, until=BROKEN[target])
    assert BROKEN[target] in laws_broken(findings)
    assert min(len(finding.calls) for finding in findings) <= 14


@pytest.mark.parametrize("target", LAWFUL, ids=short_name)
def test_a_lawful_implementation_raises_no_alarm(target):
    assert searched(target, ("scenarios", "allocation_failures", "wide-0"))[0] == []


def test_a_staging_buffer_that_is_kept_is_not_taken_for_the_tensors_storage():
    Path("a.trace").write_text(
        f"new h0 dtype=uint8 shape={96 << 20} kind=managed\nmanage h0\nallocate h0\nacquire\n"
        "map h0\nunmap h0\nrelease\ninspect h0+0\n"
    )
    options = replace(QUICK, traces=(Path("a.trace"),))
    assert searched(f"{ON_A_DEVICE}:OneStagingArea", ["kept_traces"], options=options)[0] == []


@pytest.mark.parametrize("name", ["DmaBuf", "BindsOnce"])
def test_a_backend_that_refuses_much_still_does_enough_to_pass(name):
    assert run_test(f"{ON_A_DEVICE}:{name}", "laws", QUICK).verdict == "agrees"


def test_debians_cpuref_is_lawful_and_refuses_with_false():
    run = run_test(cpuref_target(), "laws", QUICK)
    assert run.findings == []
    assert {
        "profile: alignment: 8",
        "profile: answer to a refused address: false",
        "profile: earlier import after a refused address: dropped",
    } <= set(run.notes)


def test_neon_refuses_by_throwing():
    _, notes = searched(neon_target(), sources=())
    assert "profile: answer to a refused address: throws MemoryImportException" in notes
    assert "profile: earlier import after a refused address: kept" in notes


def test_debians_compute_library_is_lawful():
    assert run_test(acl_target(), "laws", QUICK).findings == []


def test_a_law_that_never_applied_is_named_as_not_checked():
    impl = ("--impl", f"{ON_THE_HOST}:Bare", "--depth", "quick")
    assert handlecheck("test", *impl, "--report", "r.json").returncode == 0
    report = json.dumps(json.loads(Path("r.json").read_text()))
    assert re.search(r"laws not exercised: no-leak, [^\"]*view-aliases-parent", report)


def test_a_pinned_profile_fails_when_a_choice_changes():
    def test(name, *options):
        impl = ("--impl", f"{ON_A_DEVICE}:{name}", "--depth", "quick", "-k", "scenarios")
        return handlecheck("test", *impl, *options)

    assert test("Pooled", "--write-profile", "pinned.txt").returncode == 0
    assert "second map = refused" in Path("pinned.txt").read_text().splitlines()
    assert test("OneStagingArea", "--profile", "pinned.txt").returncode == 0
    changed = test("Counted", "--profile", "pinned.txt")
    assert changed.returncode == 1
    assert "second map: nests (pinned: refused)" in changed.stdout


def test_a_breach_is_saved_and_can_be_rerun_and_shrunk():
    impl = ("--impl", "ctypes:sample", "--against", "laws")
    assert handlecheck("test", *impl, "-x", "--save-traces", "out").returncode == 1
    (saved,) = Path("out").rglob("*.trace")
    assert "map h0 -> crash segv  # expected: law map-is-usable" in saved.read_text()
    assert handlecheck("test", *impl, "-x", saved).returncode == 1
    Path("long.trace").write_text(
        "new h0 dtype=int32 shape=3 kind=managed\nallocate h0\n"
        "new h1 dtype=uint8 shape=7 kind=managed\nunmap h0\nmap h1\n"
    )
    assert handlecheck("shrink", "long.trace", *impl).stdout.count(" -> ") == 2
