"""`handlecheck show`."""

from argparse import Namespace

from handlecheck.cli import AGREES
from handlecheck.report.rows import machines
from handlecheck.show.diagrams import as_dot, as_mermaid
from handlecheck.show.tables import as_markdown, print_tables
from handlecheck.specs import load_spec


def run(given: Namespace) -> int:
    first = load_spec(given.spec)
    if given.newer:
        newer = load_spec(given.newer)
        title, shown = f"{first.name} => {newer.name}", machines(newer, first)
    else:
        title, shown = first.name + f": {first.summary}" * bool(first.summary), machines(first)
    if given.format == "table":
        print_tables(title, shown)
    elif given.format == "markdown":
        print(as_markdown(title, shown))
    else:
        print(as_mermaid(shown) if given.format == "mermaid" else as_dot(shown))
    return AGREES
