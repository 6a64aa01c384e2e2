"""`handlecheck diff`."""

from argparse import Namespace
from pathlib import Path

from handlecheck.cli import AGREES, DIFFERS
from handlecheck.diff.changes import BREAKS
from handlecheck.diff.run import run_diff
from handlecheck.options import Options
from handlecheck.report.files import report_path, write_report
from handlecheck.report.model import Report, Run
from handlecheck.report.text import changes_text, plural, wrap
from handlecheck.report.traces import save_trace
from handlecheck.targets.schemes import is_target
from handlespec import InputError


def run(given: Namespace) -> int:
    options, report = Options.of(given), given.report and report_path(given.report)
    accept, write = (name and Path(name) for name in (given.accept, given.write_accept))
    result = run_diff(given.old, given.new, options, accept, write)
    if not result.calls:
        raise InputError(f"{given.old} and {given.new} have no call in common to compare")
    seed = options.seed if is_target(given.old) or is_target(given.new) else None
    if result.findings:
        print(changes_text(result), end="\n\n")
    print(_verdict(result))
    for line in (*result.coverage, *result.notes, *[f"seed {seed}"] * (seed is not None)):
        print(wrap(line, 2))
    for complaint in result.complaints:
        print(complaint)
    for finding in result.findings if given.save_traces else ():
        save_trace(finding, Path(given.save_traces))
    if report:
        write_report(report, Report("diff", [result], seed))
    return DIFFERS if result.failed else AGREES


def _verdict(result: Run) -> str:
    if not (groups := result.groups()):
        return "No difference within this scope:"
    breaking = sum(any(f.effect == BREAKS for f in (cause, *more)) for cause, more in groups)
    accepted = sum(all(f.accepted for f in (cause, *more)) for cause, more in groups)
    counts = f"{breaking} of which can break callers" + f", {accepted} accepted" * bool(accepted)
    return f"{plural(len(groups), 'change')}, {counts}. Scope:"
