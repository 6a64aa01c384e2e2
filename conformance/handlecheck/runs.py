"""A check from the names that a user gives to its verdict."""

from collections.abc import Iterable
from contextlib import ExitStack
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

from handlecheck.collector import collecting_rarely
from handlecheck.engine.accept import AcceptFile, Entry, read_accept_file, update_file
from handlecheck.engine.campaign import Campaign
from handlecheck.engine.causes import grouped
from handlecheck.engine.finding import Finding
from handlecheck.engine.oracle import Oracle
from handlecheck.engine.replayer import Replayer
from handlecheck.engine.statistics import Statistics
from handlecheck.options import Options
from handlecheck.oracles.choice import diff_oracle, oracle_for
from handlecheck.oracles.laws import Laws
from handlecheck.report.model import Run
from handlecheck.shortfalls import gaps_in, unchecked_by
from handlecheck.sources.catalog import sources_for
from handlecheck.specs import LAWS
from handlecheck.storage import write_atomically
from handlespec import InputError, laws
from handlespec.core.traces import Trace, read_traces
from handlespec.laws.contract import Profile


class Check:
    """One oracle's campaign, with the accept file that its findings are held against."""

    def __init__(
        self,
        blank: Run,
        oracle: Oracle,
        options: Options,
        accept: Path | None = None,
        write: Path | None = None,
        kept: Iterable[Trace] = (),
    ) -> None:
        self.blank, self.oracle, self.options = blank, oracle, options
        self._accept, self._write = accept, write
        # A mistake in a file should not wait for the search.
        self._file = self._read(accept or write)
        self._read(write)
        given = (trace for path in options.traces for trace in read_traces(path, oracle.family))
        self._kept = [*kept, *given]
        self.sources = sources_for(oracle, options, self._kept)
        self._pinned = laws.read_profile(options.profile) if options.profile else None
        if (options.profile or options.write_profile) and not isinstance(oracle, Laws):
            raise InputError("only the laws leave choices, so a profile needs --against laws")

    @cached_property
    def campaign(self) -> Campaign:
        gating = bool(self._accept or self._write)
        accepted = [entry.signature for entry in self._file.entries] if gating else None
        # A gate must search just as the run that wrote its file did. A diff lists all anyway.
        listing = bool(self._write) or (gating and self.oracle.is_diff)
        return Campaign(self.oracle, self.options, accepted, listing)

    @property
    def is_gated(self) -> bool:
        return bool(self._accept or self.options.profile)

    @collecting_rarely()
    def search(self, name: str) -> None:
        self.campaign.search(*next(source for source in self.sources if source.name == name))

    def run(self) -> Run:
        """All the sources, one after another."""
        for source in self.sources:
            self.search(source.name)
        findings, statistics = self.campaign.triage.findings, self.oracle.statistics
        self.write_files(findings, statistics)
        run = self.conclude(findings, statistics, whole=True)
        if self._write and not self._accept:
            run.findings = [replace(each, accepted=not each.unstable) for each in run.findings]
        return run

    def forget(self) -> None:
        """Frees the explored states, which are most of a run's memory."""
        self.sources = sources_for(self.oracle, self.options, self._kept)
        self.oracle.guides[0].predict.clear()

    @property
    def complaints(self) -> list[str]:
        """About entries that no longer happen, and choices that are not those pinned."""
        gone = self._gone(self._file) if self._accept else []
        if self.oracle.is_diff:
            gone = [entry for entry in gone if not entry.is_finished(self._replayer)]
        changed = [] if self._pinned is None else laws.changes(self._pinned, self._profile)
        return [*(entry.complaint for entry in gone), *changed]

    def conclude(self, findings: Iterable[Finding], statistics: Statistics, whole: bool) -> Run:
        """Only of a `whole` run is it asked that every operation did its work."""
        oracle, run = self.oracle, replace(self.blank)
        run.findings = self._held_against(self._file, findings)
        run.calls, run.checked = statistics.calls, statistics.checked
        run.complaints = self.complaints
        run.coverage = [*statistics.coverage, *self._laws_applied(statistics)]
        run.notes = sorted(statistics.notes)
        run.remarks = sorted(statistics.remarks, key=lambda remark: remark.endswith("no change"))
        if oracle.is_diff and oracle.targets:
            guides = " and ".join(guide.name for guide in oracle.guides)
            chooser = guides if oracle.trusts_guides else "the caller's duties"
            run.notes.append(f"calls were chosen by {chooser}")
        run.unchecked = list(unchecked_by(oracle, statistics))
        run.gaps = sorted(statistics.gaps)
        if whole:
            run.gaps += gaps_in(oracle, statistics)
        if run.spec:
            run.rows_wanted, run.rows_reached = self._rows_wanted(), sorted(statistics.rows)
        if run.findings and not run.unaccepted and (behind := self._behind(statistics)):
            run.unchecked.insert(0, f"rows behind accepted deviations: {', '.join(behind)}")
            if unlisted := [row for row in behind if row not in self._file.unreached]:
                run.gaps.append(
                    f"accepted deviations cut off {', '.join(unlisted)}; "
                    "--write-accept lists those rows too"
                )
        return run

    def write_files(self, findings: Iterable[Finding], statistics: Statistics) -> None:
        if path := self.options.write_profile:
            write_atomically(path, laws.write_profile(self._profile))
        if not self._write:
            return
        file = self._read(self._write)
        listed = self._held_against(file, findings)
        new = [finding for finding in listed if not (finding.accepted or finding.unstable)]
        rows = [row for row in self._behind(statistics) if listed and row not in file.unreached]
        update_file(self._write, self.oracle.family, self._gone(file), new, rows)

    @property
    def _profile(self) -> Profile:
        assert isinstance(self.campaign.oracle, Laws)
        return self.campaign.oracle.profile

    @cached_property
    def _replayer(self) -> Replayer:
        """Runs an accepted difference to its end, even where it passes through another."""
        oracle = self.oracle if self.oracle.is_diff else self.oracle.with_misuse()
        return Replayer(oracle, self.campaign.replayer.executor, whole=True)

    def _gone(self, file: AcceptFile) -> list[Entry]:
        for entry in file.entries:
            if entry.happens is None:
                entry.happens = entry.still_happens(self._replayer)
        return [entry for entry in file.entries if not entry.happens]

    def _read(self, path: Path | None) -> AcceptFile:
        if not path or (path == self._write and not path.is_file()):
            return AcceptFile()
        return read_accept_file(path, self.oracle.guides[0], self.oracle.family)

    def _held_against(self, file: AcceptFile, findings: Iterable[Finding]) -> list[Finding]:
        gone, family, marked = self._gone(file), self.oracle.family, []
        signatures = [entry.signature for entry in file.entries if entry not in gone]
        for finding in findings:
            signature = finding.signature(family)
            covered = any(each.covers(signature) for each in signatures)
            marked.append(replace(finding, accepted=covered and not finding.unstable))
        return grouped(marked, family)

    def _behind(self, statistics: Statistics) -> list[str]:
        return [] if self.oracle.is_diff else sorted(statistics.cut_off - statistics.rows)

    def _rows_wanted(self) -> list[str]:
        oracle = self.oracle
        offered = [target.offer.ops for target in oracle.targets]
        optional = {name for name, op in oracle.family.ops.items() if op.optional or op.needs}
        left_out = {name for name in optional if not all(name in ops for ops in offered)}
        rows = oracle.guides[-1].rows_to_reach(oracle.misuse)
        return [name for name, row in rows.items() if row.op not in left_out]

    def _laws_applied(self, statistics: Statistics) -> list[str]:
        return [f"{law}: applied {count:,} times" for law, count in statistics.applied.items()]


def blank_run(oracle: Oracle, subject: str, against: str) -> Run:
    """`against` is what a command names: a specification, the laws, or a diff's old side."""
    if oracle.is_diff:
        spec = "" if oracle.sides[1] else subject
        return Run(f"{against} => {subject}", oracle.family.name, spec, (against, subject))
    spec = "" if against == LAWS else against
    return Run(f"{subject} against {spec or 'the laws'}", oracle.family.name, spec)


def run_test(impl: str | type[Any], against: str | None, options: Options) -> Run:
    with ExitStack() as stack:
        oracle, against = oracle_for(impl, against, options, stack)
        return Check(blank_run(oracle, oracle.targets[-1].name, against), oracle, options).run()


def run_diff(
    old: str, new: str, options: Options, accept: Path | None = None, write: Path | None = None
) -> Run:
    with ExitStack() as stack:
        oracle = diff_oracle(old, new, options, stack)
        return Check(blank_run(oracle, new, old), oracle, options, accept, write).run()
