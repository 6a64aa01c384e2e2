"""Findings as `.trace` files."""

import zlib
from itertools import count
from pathlib import Path

from handlecheck.engine.finding import Finding
from handlecheck.model.contents import bytes_agree
from handlecheck.model.failure import MISUSE_MARK
from handlecheck.report.text import last_output, printable
from handlecheck.storage import write_atomically

_SEAL = "# A run may replace this file until it is edited: "


def trace_text(finding: Finding) -> str:
    lines = [
        f"# {printable(finding.title)}",
        *(f"# rule: {rule}" for rule in finding.rule.split("; ") if rule),
    ]
    if finding.found_on:
        lines.append(f"# found on: {printable(finding.found_on)}")
    lines += [f"# printed: {line}" for line in last_output(finding.output)]
    lines.append(f"trace {finding.name}")
    rows = zip(finding.calls, finding.expected, finding.actual, strict=True)
    for number, (call, due, seen) in enumerate(rows, 1):
        due, seen = due.removesuffix(MISUSE_MARK), seen.removesuffix(MISUSE_MARK)
        line = call if seen in ("", "undefined", "skipped") else f"{call} -> {seen}"
        # A law that knows the right bytes gives them, since the wrong ones may differ each time.
        if finding.due and all(bytes_agree("?" * len(seen), each) for each in (seen, finding.due)):
            due = finding.due
        # Earlier lines of a counterexample agree, even where they are spelled otherwise.
        if number == len(finding.calls) or (finding.effect and due != seen):
            line += f"  # expected: {due}"
        lines.append(line)
    return "\n".join([*lines, ""])


def _sealed(text: str) -> bytes:
    return f"{text}{_SEAL}{zlib.crc32(text.encode()):08x}\n".encode()


def _is_untouched(path: Path) -> bool:
    content = path.read_bytes() if path.is_file() else b""
    return content == _sealed(content.decode(errors="replace").rpartition(_SEAL)[0])


def save_trace(finding: Finding, folder: Path) -> None:
    """Never over a file that someone has edited, or written."""
    names = (f"{finding.name}.{n}.trace" if n > 1 else f"{finding.name}.trace" for n in count(1))
    path = next(p for name in names if not (p := folder / name).exists() or _is_untouched(p))
    write_atomically(path, _sealed(trace_text(finding)))
    finding.saved_as = str(path)
