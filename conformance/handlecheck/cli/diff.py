"""`handlecheck diff`."""

from argparse import Namespace
from pathlib import Path

from handlecheck.options import Options
from handlecheck.report.deliver import deliver
from handlecheck.report.model import Report
from handlecheck.report.summary import report_text
from handlecheck.runs import run_diff
from handlecheck.targets.schemes import built, is_target
from handlecheck.targets.source_coverage import measuring


def run(given: Namespace) -> int:
    old, new, options = given.old or given.base or "git:HEAD", given.new, Options.of(given)
    accept, write = (name and Path(name) for name in (given.accept, given.write_accept))
    with built(old, new), measuring(new, given.coverage if is_target(new) else False) as measured:
        result = run_diff(old, new, options, accept, write)
    result.source_lines = measured.lines
    result.unchecked += measured.unchecked
    report = Report("diff", [result], options.seed if is_target(old) or is_target(new) else None)
    status = deliver(report, given)
    print(report_text(report, given.verbose))
    return status
