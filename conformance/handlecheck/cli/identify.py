"""`handlecheck identify`."""

import sys
from argparse import Namespace
from pathlib import Path

from handlecheck.cli import AGREES, DIFFERS
from handlecheck.identify import Identity, identify_recording, identify_target
from handlecheck.options import Options
from handlecheck.report.files import report_path, write_report
from handlecheck.report.model import Report, Run
from handlecheck.report.text import finding_text, wrap
from handlecheck.report.traces import save_trace
from handlecheck.targets.schemes import is_target
from handlecheck.targets.target import Target


def run(given: Namespace) -> int:
    options, report = Options.of(given), given.report and report_path(given.report)
    if is_target(given.subject):
        with Target(given.subject, options.timeout) as target:
            runs = _tell(given, identify_target(target, options))
    else:
        runs = _tell(given, identify_recording(Path(given.subject)))
    if report:
        write_report(report, Report("identify", runs, options.seed))
    return DIFFERS if any(each.failed for each in runs) else AGREES


def _tell(given: Namespace, identity: Identity) -> list[Run]:
    runs = []
    for evidence in identity.matches or [identity.nearest]:
        spec = evidence.spec
        result = Run(f"{given.subject} against {spec.name}", spec.family.name, spec.name)
        result.calls = result.checked = evidence.compared
        result.notes = evidence.notes
        if identity.matches:
            print(spec.name)
        else:
            result.findings = evidence.departures()
            result.complaints = [f"no specification matches; the nearest is {spec.name}"]
        for finding in result.findings if given.save_traces else ():
            save_trace(finding, Path(given.save_traces))
        blocks = [*result.complaints, *map(finding_text, result.findings), *map(wrap, result.notes)]
        print(
            *blocks,
            sep="\n\n" if result.findings else "\n",
            end="\n" * bool(blocks),
            file=sys.stderr,
        )
        runs.append(result)
    if identity.lacks_assertions:
        note = "no misuse was caught, as in a build without assertions, so misuse was not compared"
        print(wrap(note), file=sys.stderr)
    return runs
