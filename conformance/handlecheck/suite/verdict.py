"""From what a search found to a test's result."""

from collections.abc import Sequence

import pytest

from handlecheck.engine.triage import Tally
from handlecheck.report.model import Run, rank
from handlecheck.suite.subject import Subject

SHARE = pytest.StashKey[Run]()


def conclude(
    item: pytest.Item, subject: Subject, tally: Tally, complaints: Sequence[str] = ()
) -> None:
    share = item.stash[SHARE] = subject.share(tally)
    share.complaints = list(complaints)
    shortest = {f.name: f for f in sorted(tally.findings, key=rank, reverse=True)}
    new = sorted((f for f in shortest.values() if not f.accepted), key=rank)
    if problems := [*complaints, *(subject.explain(finding, item.name) for finding in new)]:
        pytest.fail("\n\n".join(problems), pytrace=False)
