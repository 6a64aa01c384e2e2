"""Annotations and the job summary, as GitHub Actions' workflow commands define them."""

import os
from collections.abc import Iterator
from pathlib import Path

from handlecheck.report.files import as_markdown
from handlecheck.report.model import Report
from handlecheck.report.text import steps_text
from handlespec import InputError

#: GitHub drops a step's summary of more than 1 MiB.
_SUMMARY_BYTES = 1_000_000


def publish(report: Report) -> None:
    for annotation in annotations(report):
        print(annotation)
    if name := os.environ.get("GITHUB_STEP_SUMMARY"):
        try:
            with Path(name).open("ab") as summary:
                summary.write(as_markdown(report).encode(errors="replace")[:_SUMMARY_BYTES])
        except OSError as error:
            raise InputError(f"cannot write {name}: {error.strerror}") from None


def annotations(report: Report) -> Iterator[str]:
    for run in report.runs:
        for finding, _ in run.unaccepted_groups():
            yield _error(finding.title, "\n".join(steps_text(finding, run.is_diff)))
        for complaint in run.complaints:
            yield _error(f"handlecheck {report.command}", complaint)
        for gap in run.gaps if not run.failed else ():
            yield _error("handlecheck could not check", gap)
    if report.trouble:
        yield _error("handlecheck could not check", report.trouble)


def _error(title: str, message: str) -> str:
    title = _escaped(title).replace(":", "%3A").replace(",", "%2C")
    return f"::error title={title}::{_escaped(message)}"


def _escaped(text: str) -> str:
    return text.replace("%", "%25").replace("\r", "%0D").replace("\n", "%0A")
