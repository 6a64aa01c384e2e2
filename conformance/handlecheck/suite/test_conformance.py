"""An implementation against a specification or the laws. The plugin supplies the parameters."""

import pytest

from handlecheck.suite.subject import Subject


def test_accepted_deviations_remain(request: pytest.FixtureRequest, subject: Subject) -> None:
    subject.conclude(request.node, subject.check.complaints)


def test_search(request: pytest.FixtureRequest, subject: Subject, source: str) -> None:
    subject.check.search(source)
    subject.conclude(request.node)
