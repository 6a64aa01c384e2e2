"""Findings and summaries as plain text, for a terminal of 80 columns or a CI log."""

import re
from collections.abc import Callable, Sequence
from pathlib import Path
from textwrap import fill
from typing import Protocol

from handlecheck.engine.finding import Finding
from handlecheck.model.failure import LAW
from handlecheck.report.folding import Fold, folded
from handlecheck.report.model import Run
from handlespec.core.traces import Line, Trace

CALLERS_FAULT = "the caller is at fault"

_WIDTH = 79
_OUTPUT_LINES, _BRIEF_OUTPUT_LINES = 12, 4
_LONGEST_TRACE = 30
_MOST_CONSEQUENCES = 3


class _Replayed(Protocol):
    @property
    def lines(self) -> list[Line]: ...
    @property
    def differs_at(self) -> int | None: ...
    @property
    def output(self) -> str: ...


def wrap(text: str, indent: int = 0, hang: int = 2) -> str:
    return fill(
        text, _WIDTH, initial_indent=" " * indent, subsequent_indent=" " * (indent + hang),
        break_long_words=False, break_on_hyphens=False,
    )  # fmt: skip


def abridged(text: str) -> str:
    """With long runs of bytes cut; a saved trace has them whole."""
    return re.sub(r"([0-9a-f?]{32})[0-9a-f?]{4,}", r"\1...", text)


def printable(text: str) -> str:
    return "".join(char if char.isprintable() else "?" for char in text.expandtabs())


def last_output(output: str, count: int = _OUTPUT_LINES) -> list[str]:
    lines = output.strip().splitlines()
    # A sanitizer says what matters first, and ends with a map of memory.
    report = [at for at, line in enumerate(lines) if re.search("ERROR: .*Sanitizer", line)]
    lines = lines[report[-1] :][:count] if report else lines[-count:]
    return [printable(line[:200]) for line in lines]


def outcomes_text(finding: Finding, indent: int = 2) -> list[str]:
    due, seen = abridged(finding.expected[-1]), abridged(finding.actual[-1])
    lines = [f"expected  {due}", f"actual    {seen}"]
    lines += [f"because   {finding.why}"] if finding.why else []
    rules = finding.rule.split("; ") if finding.rule else []
    lines += [f"{'rule' if at == 0 else '':10}{rule}" for at, rule in enumerate(rules)]
    return [wrap(line, indent, 10) for line in lines]


def _folded_text(
    keys: Sequence[str], text_of: Callable[[int], list[str]], indent: int
) -> list[str]:
    """`keys` has a line for each step, to tell repeats by."""
    shown, lines = folded(keys), []
    if len(shown) > _LONGEST_TRACE:
        shown = shown[-_LONGEST_TRACE:]
        while not isinstance(shown[0], int):
            del shown[0]
        lines.append(wrap(f"... {plural(shown[0], 'earlier call')}", indent))
    for each in shown:
        lines += [wrap(str(each), indent)] if isinstance(each, Fold) else text_of(each)
    return lines


def _numbered_steps(finding: Finding, indent: int) -> list[str]:
    rows = zip(finding.calls, finding.actual, strict=True)
    steps = [f"{call} -> {outcome}" if outcome else call for call, outcome in rows]
    width = len(str(len(steps)))

    def text_of(at: int) -> list[str]:
        number = str(at + 1)
        return [wrap(abridged(f"{number}  {steps[at]}"), indent + width - len(number), 8)]

    return _folded_text(steps, text_of, indent + width + 2)


def _facts(finding: Finding, indent: int, verbose: bool) -> list[str]:
    """What the title and the steps leave unsaid."""
    facts = []
    if finding.expected[-1].startswith(LAW):
        if finding.due:
            facts.append(("expected", abridged(finding.due)))
        facts.append(("law", finding.rule))
    else:
        facts.append(("expected", abridged(finding.expected[-1])))
        rules = list(filter(None, finding.rule.split("; ")))
        if verbose:
            facts += (("rule", rule) for rule in rules)
        elif rules:
            facts.append(("rule", ", ".join(rule.partition(":")[0] for rule in rules)))
    return [wrap(f"{label:10}{text}", indent, 10) for label, text in facts]


def steps_text(
    finding: Finding, is_diff: bool, indent: int = 0, verbose: bool = False
) -> list[str]:
    """All of a finding but its title."""
    if is_diff:
        lines = side_by_side(finding, ("OLD", "NEW"), indent + 2)
    else:
        lines = _numbered_steps(finding, indent + 2) + _facts(finding, indent, verbose)
    margin = " " * indent
    output = last_output(finding.output, _OUTPUT_LINES if verbose else _BRIEF_OUTPUT_LINES)
    lines += (f"{margin}{'' if at else 'printed':10}| {line}" for at, line in enumerate(output))
    if finding.saved_as:
        lines.append(f"{margin}saved as {finding.saved_as}")
    return lines


def finding_text(finding: Finding, repeat: str = "") -> str:
    lines = [wrap(finding.title), *steps_text(finding, False, 2)]
    if repeat:
        lines.append(f"  repeat with: {repeat}")
    return "\n".join(lines)


def group_text(label: str, findings: Sequence[Finding], is_diff: bool, verbose: bool) -> str:
    """The first finding in full. Of the others, which share its cause, the titles."""
    head, *others = findings
    lines = [wrap(label + _headline(head), 0, 3), *steps_text(head, is_diff, 3, verbose)]
    if not verbose:
        others.sort(key=lambda finding: not finding.effect.startswith("breaks"))
    for finding in others if verbose else others[:_MOST_CONSEQUENCES]:
        lines.append(wrap(f"- {_headline(finding)}", 3))
        if verbose:
            lines += steps_text(finding, is_diff, 5, verbose)
    if not verbose and len(others) > _MOST_CONSEQUENCES:
        lines.append(f"   - and {len(others) - _MOST_CONSEQUENCES} more, which -v shows")
    return "\n".join(lines)


def replay_text(path: Path, written: Trace, result: _Replayed) -> str:
    assert result.differs_at is not None
    call, due, number = written.lines[result.differs_at]
    both = f"expected {due or 'the trace to go on'}, got {result.lines[result.differs_at].outcome}"
    output = (f"  | {line}" for line in last_output(result.output))
    return "\n".join([abridged(f"{path}:{number}: {call}: {both}"), *output])


def side_by_side(finding: Finding, sides: tuple[str, str], indent: int = 2) -> list[str]:
    """The calls, with both outcomes wherever they differ."""
    rows = list(zip(finding.calls, finding.expected, finding.actual, strict=True))
    width = max(map(len, sides))

    def text_of(at: int) -> list[str]:
        call, old, new = rows[at]
        if old == new and at < len(rows) - 1:
            return [wrap(abridged(call if old == "ok" else f"{call} -> {old}"), indent, 4)]
        both = abridged(f"{call} -> {old}  =>  {new}")
        if indent + len(both) <= _WIDTH:
            return [" " * indent + both]
        outcomes = zip(sides, (old, new), strict=True)
        return [
            wrap(abridged(call), indent, 4),
            *(wrap(f"{side:{width}}  {abridged(text)}", indent + 4) for side, text in outcomes),
        ]

    keys = [f"{call} {old} {new} {old == new}" for call, old, new in rows]
    return _folded_text(keys, text_of, indent)


def findings_text(run: Run, verbose: bool = False) -> str:
    """Numbered by cause. Those that are accepted show only if `verbose`."""
    groups = run.groups() if verbose else run.unaccepted_groups()
    blocks = [
        group_text(f"{number}. ", [head, *more], run.is_diff, verbose)
        for number, (head, more) in enumerate(groups, 1)
    ]
    if blocks and run.is_diff:
        blocks.insert(0, f"{wrap(run.title)}\nOutcomes that differ read: OLD  =>  NEW")
    return "\n\n".join(blocks)


def labels_of(finding: Finding) -> list[str]:
    return list(filter(None, [finding.effect, "accepted" if finding.accepted else ""]))


def _headline(finding: Finding) -> str:
    labels = labels_of(finding)
    return f"[{', '.join(labels)}] {finding.title}" if labels else finding.title


def plural(count: int, noun: str) -> str:
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"
