"""A report as one HTML file, with no script and nothing to fetch."""

from contextlib import suppress
from functools import reduce
from pathlib import Path
from typing import NamedTuple

from jinja2 import Environment, PackageLoader, StrictUndefined

from handlecheck.engine.finding import Finding
from handlecheck.report.model import Report, Run
from handlecheck.report.rows import Machine, machines
from handlecheck.report.storyboard import Panel, storyboard, unpictured
from handlecheck.report.summary import unrun_lines
from handlecheck.report.text import abridged, last_output, plural
from handlecheck.report.traces import trace_text
from handlecheck.specs import common_family, load_spec
from handlecheck.targets.schemes import is_target
from handlespec import InputError, Spec
from handlespec.catalog import family_named

_CONTEXT_LINES = 2


class Excerpt(NamedTuple):
    name: str
    missed: list[int]
    total: int
    #: Each line that is shown: its number, its text, and "ran", "missed" or nothing.
    lines: list[tuple[int, str, str]]


def _excerpt(name: str, ran: list[int], missed: list[int]) -> Excerpt:
    try:
        texts = Path(name).read_text(errors="replace").split("\n")
    except OSError:
        texts = []
    fates = dict.fromkeys(ran, "ran") | dict.fromkeys(missed, "missed")
    near = {n + step for n in missed for step in range(-_CONTEXT_LINES, _CONTEXT_LINES + 1)}
    lines = [(n, text, fates.get(n, "")) for n, text in enumerate(texts, 1) if n in near]
    return Excerpt(name, missed, len(fates), lines)


class Section(NamedTuple):
    """A run, with the specification behind it, or behind each side of a diff."""

    run: Run
    specs: list[Spec | None]

    def panels(self, finding: Finding) -> list[Panel]:
        """Of a family whose definition is not at hand, there are steps and no pictures."""
        with suppress(InputError):
            named = [spec.family for spec in self.specs if spec]
            family = reduce(common_family, named) if named else family_named(self.run.family)
            return storyboard(finding, family, self.specs)
        return unpictured(finding, self.run.is_diff)

    @property
    def sources(self) -> list[Excerpt]:
        """The user's files in which some line never ran."""
        files = self.run.source_lines.items()
        return [_excerpt(name, **lines) for name, lines in files if lines["missed"]]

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
        abridged=abridged,
        last_output=last_output,
        plural=plural,
        trace_text=trace_text,
        unrun_lines=unrun_lines,
    )
    sections = [
        Section(run, list(map(_spec, run.sides if report.command == "diff" else [run.spec])))
        for run in report.runs
    ]
    return environment.get_template("report.html.jinja").render(report=report, sections=sections)
