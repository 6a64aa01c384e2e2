"""An implementation against its family's laws. The plugin supplies the parameters."""

from dataclasses import replace

import pytest

from handlecheck.engine.triage import Tally
from handlecheck.model.lawful import LAW
from handlecheck.suite.subject import Subject
from handlecheck.suite.verdict import conclude
from handlespec.laws.terms import Law


def test_law(request: pytest.FixtureRequest, subject: Subject, law: Law) -> None:
    hunt = subject.law_check.hunt
    findings = [f for f in hunt.tally.findings if f.expected[-1] == LAW + law.name]
    count = hunt.applied[law.name]
    if not findings and (not count or (law.needs_heap and not subject.target.offer.observes_heap)):
        conclude(request.node, subject, Tally(coverage=[f"{law.name}: not exercised"]))
        pytest.skip(f"not exercised: no call put {law.name} to the test")
    # All laws share one search, whose totals go with the first of them to be judged.
    totals, hunt.tally = hunt.tally, Tally(findings=hunt.tally.findings)
    coverage = [*totals.coverage, f"{law.name}: applied {count:,} times"]
    conclude(request.node, subject, replace(totals, findings=findings, coverage=coverage))
