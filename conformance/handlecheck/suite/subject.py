"""One implementation under test, as the tests of the suite see it."""

import re
import shlex
import tempfile
from argparse import Namespace
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from handlecheck.compare.lockstep import Conformance
from handlecheck.diff.sides import Pair, Side
from handlecheck.engine.accept import Entry, read_entries
from handlecheck.engine.finding import Finding, Signature
from handlecheck.engine.triage import Tally
from handlecheck.laws.live import Lawfulness
from handlecheck.laws.search import LawCheck, lawfulness
from handlecheck.model.failure import AnyOf, Oracle
from handlecheck.options import Options
from handlecheck.report.model import Run, rank
from handlecheck.report.text import finding_text, wrap
from handlecheck.report.traces import save_trace
from handlecheck.search.check import Check, same_family
from handlecheck.specs import LAWS, load_spec
from handlecheck.targets.target import Target
from handlespec import InputError, Spec
from handlespec.core.family import Family
from handlespec.core.traces import Trace, located, read_traces

FAILURES = "handlecheck-failures"


class Subject:
    def __init__(self, name: str, against: str | None, given: Namespace, options: Options) -> None:
        self.name, self._given, self.options = name, given, options
        self._against = against
        self._printed: dict[str, tuple[Finding, str]] = {}

    @cached_property
    def target(self) -> Target:
        return Target(self.name, self.options.timeout, self._given.in_process, spare=True)

    @cached_property
    def against(self) -> str:
        """The specification as a command names it; empty for the laws."""
        named = self._against or self.target.offer.spec or LAWS
        return "" if named == LAWS else named

    @cached_property
    def spec(self) -> Spec:
        if self._against:
            return load_spec(self._against)
        with located(f"the specification that {self.name} declares"):
            return load_spec(self.against)

    @property
    def family(self) -> Family:
        return self.spec.family if self.against else self.target.offer.family

    @property
    def label(self) -> str:
        return self.spec.name if self.against else LAWS

    def connect(self) -> None:
        """Brings out any mistake in the options before the first test."""
        if self.against:
            same_family(self.spec, self.target)
        assert self.entries is not None

    @cached_property
    def entries(self) -> list[Entry]:
        return read_entries(Path(self._given.accept), self.family) if self._given.accept else []

    @cached_property
    def lawfulness(self) -> Lawfulness:
        return lawfulness(self.target)

    @cached_property
    def pair(self) -> Oracle:
        """Runs an accepted difference to its end, even where it passes through another."""
        if not self.against:
            return self.lawfulness
        sides = Side(self.against, self.spec), Side(self.name, self.spec, self.target)
        # A diff and a conformance run do not tell quite the same addresses apart.
        return AnyOf(Pair(*sides, misuse=True), Conformance(self.spec, self.target, misuse=True))

    @cached_property
    def current_entries(self) -> list[Entry]:
        return [entry for entry in self.entries if entry.still_happens(self.pair)]

    @property
    def _accepted(self) -> list[Signature] | None:
        if not (self._given.accept or self._given.write_accept):
            return None
        entries = self.current_entries
        # So that the search gets past what the file lists, and finds what the gate then would.
        if not self._given.accept and (path := Path(self._given.write_accept)).exists():
            entries = [e for e in read_entries(path, self.family) if e.still_happens(self.pair)]
        return [entry.signature for entry in entries]

    @cached_property
    def check(self) -> Check:
        return Check(self.spec, self.target, self.options, self._accepted)

    @cached_property
    def law_check(self) -> LawCheck:
        return LawCheck(self.lawfulness, self.options, self._accepted)

    @property
    def stories(self) -> Check | LawCheck:
        return self.check if self.against else self.law_check

    @cached_property
    def regressions(self) -> Check | LawCheck:
        """For a trace that a user keeps, where any misuse is meant."""
        return replace(self.stories, options=replace(self.options, misuse=True))

    def close(self) -> None:
        if vars(self).pop("check", None):
            self.spec.predict.clear()
        if "target" in vars(self):
            self.target.close()

    @property
    def failures_folder(self) -> Path:
        own = Path(FAILURES, re.sub(r"[^\w.-]+", "_", self.label))
        return Path(self._given.save_traces or own)

    def earlier_failures(self) -> Iterator[Trace]:
        for path in sorted(self.failures_folder.glob("*.trace")):
            # The folder may be shared with other families. These only speed a search up.
            with suppress(InputError):
                yield from read_traces(path, self.family)

    def share(self, tally: Tally) -> Run:
        """One test's part of the report."""
        return Run(
            f"{self.name} against {self.against or 'the laws'}", self.family.name, self.against,
            calls=tally.calls, checked=tally.checked, findings=list(tally.findings),
            coverage=tally.coverage, notes=[*self._unobserved(), *sorted(tally.notes)],
            rows_reached=sorted(tally.rows), rows_wanted=self._rows_wanted if self.against else [],
        )  # fmt: skip

    def explain(self, finding: Finding, test: str) -> str:
        """In full the first time, with its trace saved."""
        shown, first_test = self._printed.get(finding.name, (None, ""))
        if shown and rank(shown) <= rank(finding):
            finding.saved_as = shown.saved_as
            return wrap(f"{finding.title}; the trace is under {first_test}")
        self._printed[finding.name] = finding, test
        try:
            save_trace(finding, self.failures_folder)
        except InputError:
            with suppress(InputError, OSError):
                save_trace(finding, Path(tempfile.mkdtemp(prefix=f"{FAILURES}-")))
        against = ["--against", self.against or LAWS]
        repeat = ["handlecheck", "test", "--impl", self.name, *against, finding.saved_as]
        return finding_text(finding, shlex.join(repeat) if finding.saved_as else "")

    @cached_property
    def _rows_wanted(self) -> list[str]:
        ops, offered = self.family.ops, self.target.offer.ops
        left_out = {name for name, op in ops.items() if op.optional and name not in offered}
        rows = self.spec.rows_to_reach(self.options.misuse)
        return [name for name, row in rows.items() if row.op not in left_out]

    def _unobserved(self) -> Iterator[str]:
        offer = self.target.offer
        spec = self.spec if self.against else self.lawfulness.book.guide
        if not self.against:
            profile = self.lawfulness.book.describe(self.lawfulness.profile)
            yield from (f"profile: {line}" for line in profile)
        if lacking := [op for op in spec.ops if op not in offer.ops]:
            yield f"operations that the target does not offer: {', '.join(lacking)}"
        if lacking := [dtype for dtype in spec.dtypes if dtype not in offer.dtypes]:
            yield f"data types that the target does not offer: {', '.join(lacking)}"
        if not offer.observes_heap:
            yield "not observed: frees, leaks, block sizes and overruns of the target's own memory"
