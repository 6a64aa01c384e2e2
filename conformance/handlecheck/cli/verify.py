"""`handlecheck verify`."""

from argparse import Namespace
from pathlib import Path

from handlecheck.cli import AGREES, DIFFERS
from handlecheck.options import Options
from handlecheck.report.files import report_path, write_report
from handlecheck.report.model import Report
from handlecheck.report.text import finding_text, plural, wrap
from handlecheck.report.traces import save_trace
from handlecheck.specs import load_spec
from handlecheck.verify.search import verify


def run(given: Namespace) -> int:
    report = given.report and report_path(given.report)
    spec = load_spec(given.spec)
    result = verify(given.spec, spec, Options.of(given))
    for finding in result.findings:
        if given.save_traces:
            save_trace(finding, Path(given.save_traces))
        print(finding_text(finding), end="\n\n")
    print(f"{given.spec}: {plural(len(result.findings), 'refutation')}")
    # A table that is incomplete or ambiguous is refused when it is loaded.
    dead = plural(len(result.rows_missed), "dead row") if result.rows_missed else "no dead rows"
    tables = f"tables: complete and deterministic, {plural(len(spec.rows), 'row')}, {dead}"
    print(*(wrap(line, 2) for line in (tables, *result.complaints, *result.notes)), sep="\n")
    print("Scope:", *(wrap(line, 2) for line in result.coverage), sep="\n")
    if report:
        write_report(report, Report("verify", [result]))
    return DIFFERS if result.failed else AGREES
