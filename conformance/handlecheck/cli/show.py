"""`handlecheck show`."""

from argparse import Namespace

from handlecheck.cli import AGREES
from handlecheck.report.rows import machines
from handlecheck.show.diagrams import as_dot, as_mermaid
from handlecheck.show.operations import described
from handlecheck.show.tables import as_markdown, operations_as_markdown, print_tables
from handlecheck.specs import load_spec


def run(given: Namespace) -> int:
    first = load_spec(given.spec)
    if given.newer:
        newer = load_spec(given.newer)
        title, shown = f"{first.name} => {newer.name}", machines(newer, first)
        operations = described(newer.family.ops[op] for op in newer.ops if op not in first.ops)
    else:
        title = f"{first.name}: {first.summary}" if first.summary else first.name
        shown, operations = machines(first), described(first.family.ops[op] for op in first.ops)
    if given.format == "table":
        print_tables(title, shown, operations)
    elif given.format == "markdown":
        print(as_markdown(title, shown))
        if operations:
            print(f"\n## operations\n\n{operations_as_markdown(operations)}")
    else:
        print(as_mermaid(shown) if given.format == "mermaid" else as_dot(shown))
    return AGREES
