import json
import re
from pathlib import Path

import pytest

from command import ROOT, handlecheck
from handlecheck.laws.search import LawCheck, lawfulness
from handlecheck.options import DEPTHS, Options
from handlecheck.targets.target import Target
from handlespec.catalog import FAMILY_NAMES, family_named
from handlespec.laws import laws_of, terms
from laws.lawbreakers import BROKEN
from system import acl_target, cpuref_target, neon_target

ADAPTERS = f"python:{Path(__file__).with_name('lawbreakers.py')}"
QUICK = ("--depth", "quick", "--seed", "1")


def hunt(name):
    """The findings, and the profile in words."""
    with Target(name, in_process=name.startswith(("ctypes:", "python:"))) as target:
        oracle = lawfulness(target)
        findings = LawCheck(oracle, Options(DEPTHS["quick"], seed=1)).hunt.tally.findings
        return findings, list(oracle.book.describe(oracle.profile))


def laws_broken(findings):
    return {finding.expected[-1].removeprefix("law ") for finding in findings}


def test_every_law_has_a_broken_implementation():
    laws = (law for name in FAMILY_NAMES for law in laws_of(family_named(name)).laws)
    assert {law.name for law in laws if not law.hazard} == set(BROKEN.values())


def test_the_manual_has_every_law_and_duty():
    terms_named = (t for t in vars(terms).values() if isinstance(t, terms.Law | terms.Duty))
    listed = re.findall(r"^\| `([a-z-]+)` \|", (ROOT / "docs/laws.md").read_text(), re.MULTILINE)
    assert {term.name for term in terms_named} == set(listed)


@pytest.mark.parametrize(("adapter", "law"), BROKEN.items())
def test_a_broken_implementation_is_caught_by_its_law(adapter, law):
    findings, _ = hunt(f"{ADAPTERS}:{adapter}")
    assert law in laws_broken(findings)
    assert min(len(finding.calls) for finding in findings) <= 9


@pytest.mark.parametrize(
    "target",
    [
        *(
            f"{ADAPTERS}:{name}"
            for name in ("Arena", "AllocatesOnDemand", "HasViews", "PadsItsRows")
        ),
        *(f"ctypes:{name}" for name in ("ref-legacy", "acl-18.05", "acl-aux", "workmem-legacy")),
    ],
    ids=lambda target: target.rpartition(":")[2],
)
def test_a_lawful_implementation_raises_no_alarm(target):
    assert hunt(target)[0] == []


def test_the_known_breaches_of_ref_24_are_all_found():
    broken = laws_broken(hunt("ctypes:ref-24")[0])
    assert broken == {"view-stays-inside", "bytes-round-trip", "flags-tell-the-truth"}


def test_debians_cpuref_is_lawful_and_refuses_with_false():
    findings, profile = hunt(cpuref_target())
    assert findings == []
    assert {"alignment: 8", "answer to a refused address: false"} <= set(profile)
    assert "earlier import after a refused address: dropped" in profile


def test_neon_refuses_by_throwing_and_fails_only_to_copy_a_float16_view():
    findings, profile = hunt(neon_target())
    assert "answer to a refused address: throws MemoryImportException" in profile
    assert "earlier import after a refused address: kept" in profile
    assert laws_broken(findings) == {"bytes-round-trip"}
    for finding in findings:
        assert "float16" in finding.calls[0]
        assert finding.actual[-1] == "throws UnimplementedException"
        assert any(call.startswith("subtensor") for call in finding.calls)


def test_debians_compute_library_is_lawful():
    assert hunt(acl_target())[0] == []


def test_a_law_that_never_applied_is_skipped_and_not_passed():
    done = handlecheck("test", "--impl", f"{ADAPTERS}:Bare", *QUICK, "--report", "r.json")
    assert done.returncode == 0
    assert "no-leak: not exercised" in done.stdout
    assert "view-aliases-parent: not exercised" in done.stdout
    assert "profile: import over own storage: accepted" in done.stdout
    assert re.search(r"14 passed, 4 skipped", done.stdout)
    assert json.loads(Path("r.json").read_text())["calls"] > 1000


def test_a_run_of_nothing_but_an_unexercised_law_does_not_succeed():
    done = handlecheck("test", "--impl", f"{ADAPTERS}:Bare", *QUICK, "-k", "no-leak")
    assert done.returncode == 2


def test_a_breach_is_saved_can_be_rerun_and_shrunk_and_accepted():
    impl = ("--impl", "ctypes:sample", "--against", "laws")
    done = handlecheck("test", *impl, *QUICK, "--save-traces", "out", "--write-accept", "ok.txt")
    assert done.returncode == 1
    (saved,) = Path("out").iterdir()
    assert "map h0 -> crash segv  # expected: law map-is-usable" in saved.read_text()
    assert handlecheck("test", *impl, "out").returncode == 1
    assert handlecheck("test", *impl, *QUICK, "--accept", "ok.txt", "-n", "2").returncode == 0
    Path("long.trace").write_text(
        "new h0 dtype=int32 shape=3 kind=managed\nallocate h0\n"
        "new h1 dtype=uint8 shape=7 kind=managed\nunmap h0\nmap h1\n"
    )
    assert handlecheck("shrink", "long.trace", *impl).stdout.count(" -> ") == 2
