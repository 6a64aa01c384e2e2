"""`handlecheck verify`."""

from argparse import Namespace

from handlecheck.options import Options
from handlecheck.report.deliver import deliver
from handlecheck.report.model import Report
from handlecheck.report.text import finding_text, plural, wrap
from handlecheck.specs import load_spec
from handlecheck.verify.search import verify


def run(given: Namespace) -> int:
    spec = load_spec(given.spec)
    result = verify(given.spec, spec, Options.of(given))
    status = deliver(Report("verify", [result]), given)
    for finding in result.findings:
        print(finding_text(finding), end="\n\n")
    print(f"{given.spec}: {plural(len(result.findings), 'refutation')}")
    # A table that is incomplete or ambiguous is refused when it is loaded.
    dead = plural(len(result.rows_missed), "dead row") if result.rows_missed else "no dead rows"
    tables = f"tables: complete and deterministic, {plural(len(spec.rows), 'row')}, {dead}"
    print(*(wrap(line, 2) for line in (tables, *result.complaints, *result.notes)), sep="\n")
    print("Scope:", *(wrap(line, 2) for line in result.coverage), sep="\n")
    return status
