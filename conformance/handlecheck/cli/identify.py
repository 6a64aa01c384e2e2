"""`handlecheck identify`."""

import sys
from argparse import Namespace
from contextlib import ExitStack
from pathlib import Path

from handlecheck.identify import Identity, identify_recording, identify_target
from handlecheck.options import Options
from handlecheck.report.deliver import deliver
from handlecheck.report.model import Report, Run
from handlecheck.report.text import finding_text, wrap
from handlecheck.targets.schemes import is_target
from handlecheck.targets.target import Target


def run(given: Namespace) -> int:
    options = Options.of(given)
    with ExitStack() as stack:
        if is_target(given.subject):
            target = stack.enter_context(Target(given.subject, options.timeout))
            identity = identify_target(target, options)
        else:
            identity = identify_recording(Path(given.subject))
        runs = _runs(given.subject, identity)
    status = deliver(Report("identify", runs, options.seed), given)
    for result in runs:
        if identity.matches:
            print(result.spec)
        blocks = [*result.complaints, *map(finding_text, result.findings), *map(wrap, result.notes)]
        if blocks:
            print(*blocks, sep="\n\n" if result.findings else "\n", file=sys.stderr)
    if identity.lacks_assertions:
        note = "no misuse was caught, as in a build without assertions, so misuse was not compared"
        print(wrap(note), file=sys.stderr)
    return status


def _runs(subject: str, identity: Identity) -> list[Run]:
    runs = []
    for evidence in identity.matches or [identity.nearest]:
        spec = evidence.spec
        result = Run(f"{subject} against {spec.name}", spec.family.name, spec.name)
        result.calls = result.checked = evidence.compared
        result.notes = evidence.notes
        if not identity.matches:
            result.findings = evidence.departures()
            result.complaints = [f"no specification matches; the nearest is {spec.name}"]
        runs.append(result)
    return runs
