"""`--report FILE`: the format goes by the file's ending."""

import json
import re
from pathlib import Path
from typing import Any

from handlecheck.engine.finding import Finding
from handlecheck.report.model import Report, Run
from handlecheck.report.text import side_by_side
from handlecheck.report.traces import trace_text
from handlecheck.storage import write_atomically
from handlespec.core.errors import unknown
from handlespec.core.traces import located


def as_json(report: Report) -> str:
    def entry(finding: Finding) -> dict[str, Any]:
        return {**finding.as_json(), "trace": trace_text(finding)}

    document = {
        "command": report.command,
        "verdict": report.verdict,
        "seed": report.seed,
        "calls": sum(run.calls for run in report.runs),
        "checked_calls": sum(run.checked for run in report.runs),
        "findings": [
            {**entry(cause), "run": run.title, "consequences": list(map(entry, consequences))}
            for run in report.runs
            for cause, consequences in run.groups()
        ],
        "runs": [
            {**run.as_json(), "findings": len(run.findings), "rows_missed": run.rows_missed}
            for run in report.runs
        ],
    }
    return json.dumps(document, indent=2) + "\n"


def escaped(text: str) -> str:
    return re.sub(r"([\\`*_\[\]<>|#&~@!])", r"\\\1", " ".join(text.split()))


def _fenced(finding: Finding) -> str:
    body = "\n".join(side_by_side(finding, ("before", "after"), 0))
    fence = "`" * max([3, *(len(ticks) + 1 for ticks in re.findall("`+", body))])
    return f"{fence}\n{body}\n{fence}"


def _markdown_run(run: Run) -> list[str]:
    def headline(finding: Finding) -> str:
        labels = [finding.effect, "accepted" * finding.accepted]
        return "".join(f"**{label}**: " for label in labels if label) + escaped(finding.title)

    blocks = [f"### {escaped(run.title)}", *(f"**{escaped(text)}**" for text in run.complaints)]
    if run.findings:
        blocks.append(f"Outcomes that differ read: {' => '.join(map(escaped, run.sides))}")
    for number, (cause, consequences) in enumerate(run.groups(), 1):
        blocks += [f"#### {number}. {headline(cause)}", _fenced(cause)]
        if consequences:
            breaking = sum(finding.effect == "breaks callers" for finding in consequences)
            label = f"{len(consequences)} more of this cause; {breaking} break callers"
            blocks.append(f"<details><summary>{label}</summary>")
            blocks += (block for f in consequences for block in (headline(f), _fenced(f)))
            blocks.append("</details>")
    scope = [f"{run.calls:,} outcomes compared", *run.coverage, *run.notes]
    return [*blocks, "Scope:", "\n".join(f"- {escaped(line)}" for line in scope)]


def as_markdown(report: Report) -> str:
    blocks = [f"## handlecheck {report.command}: {report.verdict}"]
    return "\n\n".join(blocks + [b for run in report.runs for b in _markdown_run(run)]) + "\n"


def as_html(report: Report) -> str:
    from handlecheck.report.html import render

    return render(report)


_FORMATS = {".json": as_json, ".md": as_markdown, ".html": as_html}


def report_path(name: str) -> Path:
    """Checked before the work is done."""
    if (ending := Path(name).suffix.lower()) not in _FORMATS:
        with located(f"--report {name}"):
            raise unknown("ending", ending, _FORMATS)
    return Path(name)


def write_report(path: Path, report: Report) -> None:
    write_atomically(path, _FORMATS[path.suffix.lower()](report))
