"""Findings and summaries as plain text, for a terminal of 80 columns or a CI log."""

import re
from pathlib import Path
from textwrap import fill

from handlecheck.compare.replay import Replay
from handlecheck.engine.finding import Finding
from handlecheck.report.model import Run
from handlespec.core.traces import Trace

CALLERS_FAULT = "the caller is at fault"

_WIDTH = 79
_OUTPUT_LINES = 12
_LONGEST_TRACE = 60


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


def last_output(output: str) -> list[str]:
    lines = output.strip().splitlines()
    # A sanitizer says what matters first, and ends with a map of memory.
    report = [at for at, line in enumerate(lines) if re.search("ERROR: .*Sanitizer", line)]
    lines = lines[report[-1] :][:_OUTPUT_LINES] if report else lines[-_OUTPUT_LINES:]
    return [printable(line[:200]) for line in lines]


def outcomes_text(finding: Finding, indent: int = 2) -> list[str]:
    due, seen = abridged(finding.expected[-1]), abridged(finding.actual[-1])
    lines = [f"expected  {due}", f"actual    {seen}"]
    lines += [f"because   {finding.why}"] if finding.why else []
    rules = finding.rule.split("; ") if finding.rule else []
    lines += [f"{'rule' if at == 0 else '':10}{rule}" for at, rule in enumerate(rules)]
    return [wrap(line, indent, 10) for line in lines]


def finding_text(finding: Finding, repeat: str = "") -> str:
    lines = [wrap(finding.title)]
    steps = list(enumerate(zip(finding.calls, finding.actual, strict=True), 1))
    if len(steps) > _LONGEST_TRACE:
        lines.append(f"  ... {len(steps) - _LONGEST_TRACE} earlier calls")
    for number, (call, outcome) in steps[-_LONGEST_TRACE:]:
        lines.append(
            wrap(abridged(f"{number:>2}  {call}" + f" -> {outcome}" * bool(outcome)), 1, 8)
        )
    lines += [f"  at step {len(steps)}:", *outcomes_text(finding, 4)]
    if output := last_output(finding.output):
        lines += ["  the implementation printed:", *(f"    | {line}" for line in output)]
    if finding.saved_as:
        lines.append(f"  saved as {finding.saved_as}")
    if repeat:
        lines.append(f"  repeat with: {repeat}")
    return "\n".join(lines)


def replay_text(path: Path, written: Trace, result: Replay) -> str:
    assert result.differs_at is not None
    call, due, number = written.lines[result.differs_at]
    both = f"expected {due or 'the trace to go on'}, got {result.lines[result.differs_at].outcome}"
    output = (f"  | {line}" for line in last_output(result.output))
    return "\n".join([abridged(f"{path}:{number}: {call}: {both}"), *output])


def side_by_side(finding: Finding, sides: tuple[str, str], indent: int = 2) -> list[str]:
    """The calls, with both outcomes wherever they differ."""
    lines, width = [], max(map(len, sides))
    rows = zip(finding.calls, finding.expected, finding.actual, strict=True)
    for number, (call, old, new) in enumerate(rows, 1):
        if old == new and number < len(finding.calls):
            lines.append(wrap(abridged(call + f" -> {old}" * (old != "ok")), indent, 4))
            continue
        both = abridged(f"{call} -> {old}  =>  {new}")
        if indent + len(both) <= _WIDTH:
            lines.append(" " * indent + both)
        else:
            lines.append(wrap(abridged(call), indent, 4))
            for side, outcome in zip(sides, (old, new), strict=True):
                lines.append(wrap(f"{side:{width}}  {abridged(outcome)}", indent + 4, 2))
    return lines


def changes_text(run: Run) -> str:
    lines = [wrap(run.title), "Outcomes that differ read: OLD  =>  NEW"] if run.findings else []
    for number, (cause, consequences) in enumerate(run.groups(), 1):
        lines += ["", wrap(f"{number}. {_headline(cause)}", 0, 3)]
        lines += side_by_side(cause, ("OLD", "NEW"), 5)
        for finding in consequences:
            lines.append(wrap(f"- {_headline(finding)}", 3))
            lines += side_by_side(finding, ("OLD", "NEW"), 7)
    return "\n".join(lines)


def _headline(finding: Finding) -> str:
    return f"[{finding.effect}{', accepted' * finding.accepted}] {finding.title}"


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def summary_text(run: Run) -> str:
    new = [finding for finding in run.findings if not finding.accepted]
    verdict = "agrees" if run.calls else "nothing was checked"
    if run.failed:
        verdict = f"DIFFERS, {plural(len(new), 'finding')}" if new else "FAILS"
    lines = [wrap(f"{run.title}: {verdict}")]
    details = [f"{run.checked:,} calls checked, {run.calls:,} outcomes compared", *run.coverage]
    if run.rows_wanted:
        # Faults cut a search short, and the rows beyond them would drown the findings.
        missed = run.rows_missed
        named = f"{len(missed)}" if run.failed and len(missed) > 6 else ", ".join(missed)
        details.append(f"rows never reached: {named or 'none'}")
    details += run.notes + run.complaints
    details += (f"{'accepted' if f.accepted else 'FOUND'}: {f.title}" for f in run.findings)
    return "\n".join(lines + [wrap(detail, 2) for detail in details])
