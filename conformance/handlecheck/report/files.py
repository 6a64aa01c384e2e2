"""`--report FILE`: the format goes by the file's ending."""

import json
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

from handlecheck.engine.finding import Finding
from handlecheck.report.model import COULD_NOT_CHECK, Report, Run
from handlecheck.report.summary import unrun_lines
from handlecheck.report.text import group_text, labels_of, printable, side_by_side
from handlecheck.report.traces import trace_text
from handlespec.core.errors import unknown
from handlespec.core.traces import located
lazy from handlecheck.report.html import render

_SEARCH = "the search"


def as_json(report: Report) -> str:
    def entry(finding: Finding) -> dict[str, Any]:
        return {**finding.as_json(), "trace": trace_text(finding)}

    document = {
        "command": report.command,
        "verdict": report.verdict,
        "trouble": report.trouble,
        "seed": report.seed,
        "calls": sum(run.calls for run in report.runs),
        "checked_calls": sum(run.checked for run in report.runs),
        "findings": [
            {**entry(cause), "run": run.title, "consequences": list(map(entry, consequences))}
            for run in report.runs
            for cause, consequences in run.groups()
        ],
        "runs": [
            run.as_json()
            | {
                "verdict": run.verdict,
                "findings": len(run.findings),
                "rows_missed": run.rows_missed,
            }
            for run in report.runs
        ],
    }
    return json.dumps(document, indent=2) + "\n"


def escaped(text: str) -> str:
    return re.sub(r"([\\`*_\[\]<>|#&~@!])", r"\\\1", " ".join(text.split()))


def _steps(finding: Finding) -> str:
    return _fenced("\n".join(side_by_side(finding, ("before", "after"), 0)))


def _fenced(body: str) -> str:
    fence = "`" * max([3, *(len(ticks) + 1 for ticks in re.findall("`+", body))])
    return f"{fence}\n{body}\n{fence}"


def _markdown_run(run: Run) -> list[str]:
    def headline(finding: Finding) -> str:
        return "".join(f"**{label}**: " for label in labels_of(finding)) + escaped(finding.title)

    blocks = [f"### {escaped(run.title)}", *(f"**{escaped(text)}**" for text in run.complaints)]
    if run.verdict == COULD_NOT_CHECK:
        blocks += (f"**Could not check: {escaped(gap)}**" for gap in run.gaps)
    if limits := [*run.unchecked, *unrun_lines(run, verbose=True)]:
        blocks += ["Not checked:", "\n".join(f"- {escaped(line)}" for line in limits)]
    if run.findings:
        blocks.append(f"Outcomes that differ read: {' => '.join(map(escaped, run.sides))}")
    for number, (cause, consequences) in enumerate(run.groups(), 1):
        blocks += [f"#### {number}. {headline(cause)}", _steps(cause)]
        if consequences:
            breaking = sum(finding.effect == "breaks callers" for finding in consequences)
            label = f"{len(consequences)} more of this cause; {breaking} break callers"
            blocks.append(f"<details><summary>{label}</summary>")
            blocks += (block for f in consequences for block in (headline(f), _steps(f)))
            blocks.append("</details>")
    scope = [f"{run.calls:,} outcomes compared", *run.coverage, *run.notes]
    return [*blocks, "Scope:", "\n".join(f"- {escaped(line)}" for line in scope)]


def as_markdown(report: Report) -> str:
    blocks = [f"## handlecheck {report.command}: {report.verdict}"]
    if report.trouble:
        blocks.append(_fenced(report.trouble))
    return "\n\n".join(blocks + [b for run in report.runs for b in _markdown_run(run)]) + "\n"


def as_html(report: Report) -> str:
    return render(report)


def as_junit(report: Report) -> str:
    """A test case for each cause, and one for the rest of each run's verdict."""
    from xml.etree.ElementTree import Element, SubElement, indent, tostring

    root = Element("testsuites", name=f"handlecheck {report.command}")

    def add_case(suite: Element, name: str, result: str = "", text: str = "") -> None:
        case = SubElement(suite, "testcase", classname=suite.attrib["name"], name=printable(name))
        if result:
            lines = list(map(printable, text.splitlines()))  # XML cannot hold control characters.
            message = " ".join(lines) if name == _SEARCH else name
            SubElement(case, result, message=printable(message)).text = "\n".join(lines)

    for run in report.runs:
        suite = SubElement(root, "testsuite", name=printable(run.title))
        for cause, more in run.groups():
            new = [finding for finding in (cause, *more) if not finding.accepted]
            text = group_text("", new or [cause, *more], run.is_diff, verbose=True)
            add_case(suite, (new or [cause])[0].title, "failure" if new else "skipped", text)
        if run.verdict == COULD_NOT_CHECK:
            add_case(suite, _SEARCH, "error", "\n".join(run.gaps) or "nothing was checked")
        else:
            add_case(suite, _SEARCH, "failure" if run.complaints else "", "\n".join(run.complaints))
    if report.trouble or not report.runs:
        suite = SubElement(root, "testsuite", name="handlecheck")
        add_case(suite, _SEARCH, "error", report.trouble or "nothing was checked")
    counts = {"tests": "testcase", "failures": "failure", "errors": "error", "skipped": "skipped"}
    for element in (root, *root):
        element.attrib |= {key: str(len(list(element.iter(tag)))) for key, tag in counts.items()}
    indent(root)
    return tostring(root, "unicode", xml_declaration=True) + "\n"


_FORMATS = {".json": as_json, ".md": as_markdown, ".html": as_html, ".xml": as_junit}


def format_of(name: str) -> Callable[[Report], str]:
    if (ending := Path(name).suffix.lower()) not in _FORMATS:
        with located(f"--report {name}"):
            raise unknown("ending", ending, _FORMATS)
    return _FORMATS[ending]
