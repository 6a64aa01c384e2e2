"""The edges as a diagram, in Mermaid or DOT. Nodes have ids of ours, so names are only labels."""

import re
from collections.abc import Iterator
from textwrap import wrap
from typing import NamedTuple

from handlecheck.report.rows import ADDED, CHANGED, REMOVED, Machine, outcome_of
from handlecheck.report.text import printable

_COLOURS = {ADDED: "#1a7f37", REMOVED: "#cf222e", CHANGED: "#bf8700"}


class Arrow(NamedTuple):
    source: int
    target: int
    mark: str
    label: list[str]


def _arrows(machine: Machine) -> Iterator[Arrow]:
    """One for all edges with the same ends and mark. A loop lists only its calls."""
    bundles: dict[tuple[int, int, str], dict[str, None]] = {}
    states = machine.states
    for mark, row, source, target in machine.edges:
        guards = f" [{', '.join(map(str, row.guards))}]" if row.guards else ""
        text = row.op if source == target else f"{row.op}{guards} / {outcome_of(row)}"
        bundles.setdefault((states.index(source), states.index(target), mark), {})[text] = None
    for (start, end, mark), texts in bundles.items():
        label = wrap(", ".join(texts), 36) if start == end else list(texts)
        yield Arrow(start, end, mark, [f"({mark})", *label] if mark else label)


def _mermaid(*lines: str) -> str:
    def escaped(line: str) -> str:
        return re.sub(r"[^\w ,./()\[\]-]", lambda found: f"#{ord(found[0])};", printable(line))

    return f'"{"<br>".join(map(escaped, lines))}"'


def as_mermaid(machines: list[Machine]) -> str:
    lines = ["flowchart LR"]
    marks: list[str] = []
    for at, machine in enumerate(machines):
        lines.append(f"  subgraph t{at} [{_mermaid(machine.name)}]")
        lines += (f"    t{at}s{n}([{_mermaid(state)}])" for n, state in enumerate(machine.states))
        for source, target, mark, label in _arrows(machine):
            line = {"": "-->", REMOVED: "-.->"}.get(mark, "==>")
            lines.append(f"    t{at}s{source} {line}|{_mermaid(*label)}| t{at}s{target}")
            marks.append(mark)
        lines.append("  end")
    # No semicolon: Mermaid would take it and the colour for an entity.
    lines += (f"  linkStyle {n} stroke:{_COLOURS[mark]}" for n, mark in enumerate(marks) if mark)
    return "\n".join(lines)


def _dot(*lines: str) -> str:
    escaped = (
        re.sub(r'["\\]', r"\\\g<0>", printable(line)).replace("&", "&amp;") for line in lines
    )
    return '"' + "\\n".join(escaped) + '"'


def as_dot(machines: list[Machine]) -> str:
    lines = [
        "digraph {",
        "  rankdir=LR",
        "  node [shape=box, style=rounded]",
        "  edge [fontsize=10]",
    ]
    for at, machine in enumerate(machines):
        lines += [f"  subgraph cluster_{at} {{", f"    label={_dot(machine.name)}"]
        lines += (f"    t{at}s{n} [label={_dot(state)}]" for n, state in enumerate(machine.states))
        for source, target, mark, label in _arrows(machine):
            style = ""
            if mark:
                colour, stroke = _COLOURS[mark], "dashed" if mark == REMOVED else "bold"
                style = f', color="{colour}", fontcolor="{colour}", style={stroke}'
            lines.append(f"    t{at}s{source} -> t{at}s{target} [label={_dot(*label)}{style}]")
        lines.append("  }")
    return "\n".join([*lines, "}"])
