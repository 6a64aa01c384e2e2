"""An implementation against a specification. The plugin supplies each test's parameters."""

import pytest

from handlecheck.engine.accept import Entry
from handlecheck.engine.triage import Tally
from handlecheck.suite.subject import Subject
from handlecheck.suite.verdict import conclude
from handlespec.core.family import Scope
from handlespec.core.traces import Trace


def test_accepted_deviation_remains(
    request: pytest.FixtureRequest, subject: Subject, entry: Entry
) -> None:
    gone = entry not in subject.current_entries
    conclude(request.node, subject, Tally(), [entry.complaint] * gone)


def test_earlier_failure(request: pytest.FixtureRequest, subject: Subject, earlier: Trace) -> None:
    conclude(request.node, subject, subject.stories.story(earlier.calls, probing=False))


def test_scenario(request: pytest.FixtureRequest, subject: Subject, scenario: Trace) -> None:
    conclude(request.node, subject, subject.check.story(scenario.calls))


def test_random_walks(request: pytest.FixtureRequest, subject: Subject, walks: int) -> None:
    conclude(request.node, subject, subject.check.wander(walks))


def test_boundaries(request: pytest.FixtureRequest, subject: Subject, sweep: None) -> None:
    conclude(request.node, subject, subject.check.sweep())


def test_every_transition(request: pytest.FixtureRequest, subject: Subject, scope: Scope) -> None:
    conclude(request.node, subject, subject.check.cover(scope))


def test_blended_walks(request: pytest.FixtureRequest, subject: Subject, blends: int) -> None:
    conclude(request.node, subject, subject.check.blend(blends))


def test_hypothesis(request: pytest.FixtureRequest, subject: Subject, examples: int) -> None:
    conclude(request.node, subject, subject.check.generate(examples))
