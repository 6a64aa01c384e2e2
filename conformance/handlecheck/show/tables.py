"""The rows as a table: for a terminal, or in Markdown."""

from itertools import groupby

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from handlecheck.report.files import escaped
from handlecheck.report.rows import ADDED, CHANGED, FORMER, REMOVED, SIGNS, Entry, Machine
from handlecheck.report.text import printable
from handlecheck.show.operations import Described

_STYLES = {ADDED: "green", REMOVED: "red", CHANGED: "yellow", FORMER: "dim"}
_LEGEND = "+ added   - removed   < as it was   ~ as it is now"


def _phrases(*parts: tuple[str, str]) -> Text:
    lines = (Text.assemble((word, "dim"), printable(text)) for word, text in parts if text)
    return Text("\n").join(lines)


def print_tables(title: str, machines: list[Machine], operations: list[Described]) -> None:
    console = Console(highlight=False)
    console.print(Text(printable(title), "bold"))
    if any(entry.mark for machine in machines for entry in machine.entries):
        console.print(Text(_LEGEND))
    for machine in machines:
        heading = Text(printable(f"{machine.name}: {', '.join(machine.states)}"), "bold")
        table = Table(box=box.HORIZONTALS, pad_edge=False, collapse_padding=True, expand=True)
        table.add_column(width=1)
        longest = max((len(entry.name) for entry in machine.entries), default=0)
        table.add_column("call, and its rows", overflow="fold", width=min(max(longest + 1, 18), 28))
        for column in ("applies", "result"):
            table.add_column(column, overflow="fold", ratio=1)
        for call, entries in groupby(machine.entries, lambda entry: entry.call):
            table.add_row("", Text(printable(call), "bold cyan"))
            for e in entries:
                table.add_row(
                    SIGNS[e.mark],
                    Text(printable(f" {e.name}")),
                    _phrases(("in ", e.states), ("if ", e.when)),
                    _phrases(("do ", e.does), ("gives ", e.gives), ("then ", e.then)),
                    style=_STYLES.get(e.mark),
                )
            table.add_section()
        console.print("", heading, table, sep="\n")
    if operations:
        table = Table(box=box.HORIZONTALS, pad_edge=False, collapse_padding=True, expand=True)
        for column, ratio in zip(Described._fields, (3, 1, 2), strict=True):
            table.add_column(column, overflow="fold", ratio=ratio)
        for operation in operations:
            table.add_row(*(Text(printable(cell)) for cell in operation))
        console.print("", Text("operations", "bold"), table, sep="\n")


def _plain(text: str) -> str:
    return printable(escaped(text))


def _markdown_row(entry: Entry, marked: bool) -> str:
    cells = [_plain(cell) for cell in entry[2:]]
    if marked:
        cells.insert(0, entry.mark and f"**{entry.mark}**")
    return f"| {' | '.join(cells)} |"


def as_markdown(title: str, machines: list[Machine], level: int = 1) -> str:
    marked = any(entry.mark for machine in machines for entry in machine.entries)
    columns = ["row", "call", "in state", "if", "does", "gives", "then"]
    if marked:
        columns.insert(0, "change")
    head = [f"| {' | '.join(columns)} |", f"|{' --- |' * len(columns)}"]
    blocks = [f"{'#' * level} {_plain(title)}"]
    for machine in machines:
        rows = (_markdown_row(entry, marked) for entry in machine.entries)
        blocks += [f"{'#' * level}# {_plain(machine.name)}", "\n".join([*head, *rows])]
    return "\n\n".join(blocks)


def _code(text: str) -> str:
    return "`" + printable(text).replace("`", "'").replace("|", "\\|") + "`"


def operations_as_markdown(operations: list[Described]) -> str:
    rows = (
        f"| {_code(call)} | {_code(gives)} | {_plain(means)} |" for call, gives, means in operations
    )
    return "\n".join(["| call | gives | means |", "| --- | --- | --- |", *rows])
