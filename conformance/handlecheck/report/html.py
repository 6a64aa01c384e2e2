"""A report as one HTML file, with no script and nothing to fetch."""

from typing import NamedTuple

from jinja2 import Environment, PackageLoader, StrictUndefined

from handlecheck.engine.finding import Finding
from handlecheck.report.model import Report, Run
from handlecheck.report.rows import Machine, machines
from handlecheck.report.storyboard import Panel, storyboard
from handlecheck.report.text import abridged, last_output, plural
from handlecheck.report.traces import trace_text
from handlecheck.specs import load_spec
from handlecheck.targets.schemes import is_target
from handlespec import InputError, Spec
from handlespec.catalog import family_named


class Section(NamedTuple):
    """A run, with the specification behind it, or behind each side of a diff."""

    run: Run
    specs: list[Spec | None]

    def panels(self, finding: Finding) -> list[Panel]:
        return storyboard(finding, family_named(self.run.family), self.specs)

    @property
    def machines(self) -> list[Machine]:
        known = [spec for spec in self.specs if spec]
        return machines(known[-1], known[0]) if known else []

    @property
    def coverage(self) -> dict[str, str]:
        """What became of each row. One that is not here was no part of the search."""
        run = self.run
        rules = (rule for finding in run.findings for rule in finding.rule.split("; "))
        return (
            dict.fromkeys(run.rows_wanted, "missed")
            | dict.fromkeys(run.rows_reached, "reached")
            | dict.fromkeys((rule.partition(":")[0] for rule in rules), "finding")
        )


def _spec(name: str) -> Spec | None:
    try:
        return load_spec(name) if name and not is_target(name) else None
    except InputError:
        return None  # The findings are worth showing without it.


def render(report: Report) -> str:
    environment = Environment(
        loader=PackageLoader("handlecheck.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(
        abridged=abridged, last_output=last_output, plural=plural, trace_text=trace_text
    )
    sections = [
        Section(run, list(map(_spec, run.sides if report.command == "diff" else [run.spec])))
        for run in report.runs
    ]
    return environment.get_template("report.html.jinja").render(report=report, sections=sections)
