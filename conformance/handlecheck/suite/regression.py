"""A folder of `.trace` files as regression tests, one test a trace."""

from collections.abc import Iterator
from typing import Any

import pytest

from handlecheck.engine.replay import replay
from handlecheck.engine.replayer import Replayer
from handlecheck.model.anchors import anchored
from handlecheck.report.text import replay_text
from handlecheck.suite.subject import Subject
from handlespec import InputError
from handlespec.core.caller import END
from handlespec.core.traces import Trace, read_traces


class TraceFile(pytest.File):
    def __init__(self, *, subject: Subject, **more: Any) -> None:
        super().__init__(**more)
        self.subject = subject

    def collect(self) -> Iterator[TraceItem]:
        try:
            traces = list(read_traces(self.path, self.subject.check.oracle.family, corrected=True))
        except InputError as error:
            raise self.CollectError(str(error)) from None
        if not traces:
            raise self.CollectError(f"{self.path}: there is no call to run")
        for trace in traces:
            yield TraceItem.from_parent(self, name=trace.name, subject=self.subject, trace=trace)


class TraceItem(pytest.Item):
    def __init__(self, *, subject: Subject, trace: Trace, **more: Any) -> None:
        super().__init__(**more)
        self.subject, self.trace = subject, trace

    def runtest(self) -> None:
        """The calls must meet the specification, and then give the outcomes that are written."""
        check, trace = self.subject.check, self.trace
        campaign, oracle = check.campaign, check.oracle.with_misuse()
        replayer = Replayer(oracle, campaign.replayer.executor)
        calls = [*anchored(trace.lines, oracle.guides[0]), END]
        failure = next(replayer.failures(calls), None)
        finding = failure and campaign.triage.using(replayer).add(failure)
        oracle.statistics.calls += len(trace.lines)
        oracle.statistics.checked += len(trace.lines)
        complaints = []
        if not finding and any(line.outcome for line in trace.lines):
            result = replay(oracle.targets[-1], trace.lines, self.path)
            if result.differs_at is not None:
                complaints.append(replay_text(self.path, trace, result))
        self.subject.conclude(self, complaints)
        if finding and not finding.accepted:  # Even if an earlier trace met the same cause.
            pytest.fail(finding.title, pytrace=False)

    def reportinfo(self) -> tuple[Any, int, str]:
        return self.path, self.trace.lines[0].number - 1, self.name
