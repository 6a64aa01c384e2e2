"""The end of every checking command: its files, and its exit status."""

import os
import sys
from argparse import Namespace
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from handlecheck.progress import clear_progress
from handlecheck.report import github
from handlecheck.report.files import as_junit, format_of
from handlecheck.report.model import Report
from handlecheck.report.traces import save_trace
from handlecheck.storage import write_atomically
from handlecheck.trouble import describe_trouble
from handlespec import InputError

Format = Callable[[Report], str]


def reports_asked_for(command: str, given: Namespace) -> dict[Path, Format]:
    reports = {Path(name): format_of(name) for name in given.report or ()}
    if command == "diff" and given.junitxml:
        reports[Path(given.junitxml)] = as_junit
    return reports


def deliver(report: Report, given: Namespace) -> int:
    """Saves the traces and writes the reports. One that cannot be written stops no other."""
    clear_progress()
    chores: list[Callable[[], None]] = []
    if given.save_traces:
        unsaved = (found for run in report.runs for found in run.findings if not found.saved_as)
        chores += (partial(save_trace, finding, Path(given.save_traces)) for finding in unsaved)
    for path, render in reports_asked_for(report.command, given).items():
        chores.append(partial(_write, path, render, report))
    if os.environ.get("GITHUB_ACTIONS") == "true" and report.command in ("test", "diff"):
        chores.append(partial(github.publish, report))
    for chore in chores:
        try:
            chore()
        except InputError as error:
            if not report.trouble:
                report.trouble = str(error)
                print(f"handlecheck: {error}", file=sys.stderr)
    given.delivered = True
    return report.status


def _write(path: Path, render: Format, report: Report) -> None:
    write_atomically(path, render(report))


@contextmanager
def reporting_trouble(command: str, given: Namespace) -> Iterator[None]:
    """A command that stops still writes its reports, lest an earlier "agrees" be left to read."""
    reports_asked_for(command, given)  # A wrong ending should not wait for the search.
    try:
        yield
    except (Exception, KeyboardInterrupt) as error:
        if not getattr(given, "delivered", False):
            deliver(Report(command, [], trouble=describe_trouble(error)), given)
        raise
