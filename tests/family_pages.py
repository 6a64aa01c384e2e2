"""The tables of rows and of operations in the manual. Run this file to write them anew."""

import re

from command import ROOT
from handlecheck.report.rows import FORMER, REMOVED, Entry, machines
from handlecheck.show.operations import described
from handlecheck.show.tables import as_markdown, operations_as_markdown
from handlespec import built_in, family_named
from handlespec.core.caller import BUFFER, CALLER, COMMON_OPS

PAGES = [ROOT / "docs" / "protocol.md", *sorted((ROOT / "docs" / "families").glob("*.md"))]
#: The marker names a specification, and for changed rows only, the one to compare it with.
TABLES = re.compile(r"(<!-- rows of (\S+)(?: since (\S+))? -->\n).*?(<!-- end -->)", re.DOTALL)
CALLS = re.compile(r"(<!-- calls of (\S+) family -->\n).*?(<!-- end -->)", re.DOTALL)


def _brief(entry):
    if entry.mark != REMOVED:
        return entry
    return Entry(entry.mark, entry.key, entry.name, entry.call, *[""] * 5)


def _tables(found):
    opening, name, older, closing = found.groups()
    shown = []
    for machine in machines(built_in(name), older and built_in(older)):
        rows = [_brief(e) for e in machine.entries if not older or e.mark not in ("", FORMER)]
        if rows and machine.name not in (BUFFER.name, CALLER.name):
            shown.append(machine._replace(entries=rows))
    title = f"{name}: changes from {older}" if older else name
    return f"{opening}{as_markdown(title, shown, level=3)}\n{closing}"


def _calls(found):
    opening, name, closing = found.groups()
    ops = COMMON_OPS if name == "every" else family_named(name).own_ops
    return f"{opening}{operations_as_markdown(described(ops))}\n{closing}"


def refreshed(text):
    return CALLS.sub(_calls, TABLES.sub(_tables, text))


if __name__ == "__main__":
    for page in PAGES:
        page.write_text(refreshed(page.read_text()))
