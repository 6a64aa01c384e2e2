"""One implementation under test, as the tests of the suite see it."""

import re
import tempfile
import zlib
from argparse import Namespace
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import pytest

from handlecheck.engine.causes import grouped
from handlecheck.engine.finding import Finding
from handlecheck.engine.statistics import Statistics
from handlecheck.options import Options
from handlecheck.oracles.choice import oracle_for
from handlecheck.report.text import finding_text
from handlecheck.report.traces import save_trace
from handlecheck.runs import Check, blank_run
from handlecheck.specs import LAWS
from handlespec import InputError
from handlespec.core.family import Family
from handlespec.core.traces import Trace, read_traces

FAILURES = "handlecheck-failures"


@dataclass
class Share:
    """What some tests on one subject did and found. It travels from an xdist worker as JSON."""

    statistics: Statistics = field(default_factory=Statistics)
    findings: list[Finding] = field(default_factory=list)
    complaints: list[str] = field(default_factory=list)

    def absorb(self, other: Share) -> None:
        self.statistics.absorb(other.statistics)
        self.findings += other.findings
        self.complaints += other.complaints

    def as_json(self) -> dict[str, Any]:
        findings = [finding.as_json() for finding in self.findings]
        return {**vars(self), "statistics": self.statistics.as_json(), "findings": findings}

    @classmethod
    def from_json(cls, plain: dict[str, Any]) -> Self:
        findings = [Finding(**finding) for finding in plain["findings"]]
        return cls(Statistics.from_json(plain["statistics"]), findings, plain["complaints"])


SHARE = pytest.StashKey[Share]()


class Subject:
    def __init__(self, name: str, against: str | None, given: Namespace, options: Options) -> None:
        self.name, self._against, self._given, self._options = name, against, given, options
        self._stack = ExitStack()
        self._findings_shared = 0
        self._causes_shown: set[str] = set()

    @cached_property
    def check(self) -> Check:
        given = self._given
        oracle, self._against = oracle_for(self.name, self._against, self._options, self._stack)
        self.label = LAWS if self._against == LAWS else oracle.guides[0].name
        if oracle.is_diff:
            self.label = "diff"
        accept, write = (name and Path(name) for name in (given.accept, given.write_accept))
        earlier = self._earlier_failures(oracle.family)
        return Check(
            blank_run(oracle, self.name, self._against),
            oracle,
            self._options,
            accept,
            write,
            earlier,
        )

    def close(self) -> None:
        self._stack.close()

    def conclude(self, item: pytest.Item, complaints: Sequence[str] = ()) -> None:
        """Ends a test. It fails if it is the first to meet a cause."""
        oracle, findings = self.check.oracle, self.check.campaign.triage.findings
        new, self._findings_shared = findings[self._findings_shared :], len(findings)
        item.stash[SHARE] = Share(oracle.statistics, new, list(complaints))
        oracle.statistics = Statistics()
        problems = list(complaints)
        unaccepted = (finding for finding in new if not finding.accepted)
        for finding in grouped(unaccepted, oracle.family):
            if finding.culprit not in self._causes_shown:
                self._causes_shown.add(finding.culprit)
                # The summary has it in full, but a JUnit file has no summary.
                in_full = getattr(self._given, "xmlpath", None)
                problems.append(finding_text(finding) if in_full else finding.title)
        if problems:
            pytest.fail("\n\n".join(problems), pytrace=False)

    def save(self, finding: Finding) -> None:
        # The accept file keeps it. Replayed first, it would send the gate's search another way.
        if self._given.write_accept and not (finding.unstable or self._given.save_traces):
            return
        try:
            save_trace(finding, self._failures_folder)
        except InputError:
            with suppress(InputError, OSError):
                save_trace(finding, Path(tempfile.mkdtemp(prefix=f"{FAILURES}-")))

    @property
    def _failures_folder(self) -> Path:
        """One for each target, so that no adapter replays another's."""
        if self._given.save_traces:
            return Path(self._given.save_traces)
        target = f"{_as_file_name(self.name)[-32:]}-{zlib.crc32(self.name.encode()):08x}"
        return Path(FAILURES, _as_file_name(self.label), target.lstrip("._-"))

    def _earlier_failures(self, family: Family) -> Iterator[Trace]:
        for path in sorted(self._failures_folder.glob("*.trace")):
            # The folder may be shared with other families. These only speed a search up.
            with suppress(InputError):
                yield from read_traces(path, family)


def _as_file_name(text: str) -> str:
    return re.sub(r"[^\w.-]+", "_", text)
