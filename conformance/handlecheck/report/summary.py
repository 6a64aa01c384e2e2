"""All that `test` and `diff` print: the findings, then the verdict and what it leaves out."""

import shlex
from collections.abc import Iterable

from handlecheck.engine.finding import Finding
from handlecheck.report.model import AGREES, COULD_NOT_CHECK, Report, Run
from handlecheck.report.text import findings_text, plural, wrap
from handlecheck.specs import LAWS

#: The most that a pass takes, without `-v`.
_PASS_LINES = 12
_MOST_REMARKS = 3
_MOST_FILES = 3
_CUT = " ... (-v)"


def report_text(report: Report, verbose: bool = False) -> str:
    blocks = [text for run in report.runs if (text := findings_text(run, verbose))]
    runs = report.runs
    if len(runs) > 1 and not verbose:
        passed = [run for run in runs if run.verdict == AGREES]
        runs = [run for run in runs if run.verdict != AGREES] + (
            [_merged(passed)] if passed else []
        )
    summaries = (summary_text(run, verbose, report.seed, bool(report.trouble)) for run in runs)
    return "\n\n".join(filter(None, [*blocks, "\n".join(summaries)]))


def _merged(runs: list[Run]) -> Run:
    if len(runs) == 1:
        return runs[0]
    merged = Run(f"{len(runs)} implementations, each against its specification", "")
    merged.calls = sum(run.calls for run in runs)
    merged.checked = sum(run.checked for run in runs)
    merged.unchecked = [f"{run.spec}: {line}" for run in runs for line in run.unchecked]
    return merged


def summary_text(
    run: Run, verbose: bool = False, seed: int | None = None, cut_short: bool = False
) -> str:
    verdict = COULD_NOT_CHECK if cut_short and run.verdict == AGREES else run.verdict
    head = _wrapped([_headline(run, verdict)], 0) + _wrapped(
        [*run.complaints, *run.remarks[: _MOST_REMARKS if not verbose else None]]
    )
    if verdict == COULD_NOT_CHECK or verbose:
        head += _wrapped(run.gaps if run.gaps or run.calls else ["nothing was checked"])
    limits = [f"not checked: {line}" for line in run.unchecked] + unrun_lines(run, verbose)
    counts = f"{plural(run.checked, 'call')} checked"
    if run.calls != run.checked:
        counts += f", {plural(run.calls, 'outcome')} compared"
    if seed is not None:
        counts += f"; seed {seed}"
    tail = _wrapped([counts])
    if verbose:
        tail += _wrapped([*run.coverage, *_rows(run), *run.notes])
    elif verdict == AGREES:
        limits = _fitted(limits, _PASS_LINES - len(head) - len(tail))
    else:
        limits = []
    return "\n".join(head + _wrapped(limits) + tail + _repeat_command(run))


def _fitted(texts: list[str], room: int) -> list[str]:
    """Within so many lines. The longest is cut first, so that each is at least mentioned."""
    texts = list(texts)
    if len(texts) > room:
        texts[max(room - 1, 0) :] = ["not checked: more, which -v lists"]
    while texts and len(_wrapped(texts)) > room:
        longest = max(range(len(texts)), key=lambda at: len(_wrapped([texts[at]])))
        if len(_wrapped([texts[longest]])) == 1:
            break
        texts[longest] = texts[longest].removesuffix(_CUT).rpartition(" ")[0] + _CUT
    return texts


def _wrapped(texts: Iterable[str], indent: int = 2) -> list[str]:
    parts = (part for text in texts for part in text.splitlines())
    return [line for part in parts for line in wrap(part, indent).splitlines()]


def _headline(run: Run, verdict: str) -> str:
    groups, new = run.groups(), run.unaccepted_groups()
    accepted = len(groups) - len(new)
    if verdict == COULD_NOT_CHECK:
        return f"{run.title}: {verdict}"
    if run.is_diff and groups:
        breaking = sum(_breaks([head, *more]) for head, more in groups)
        line = f"{plural(len(groups), 'change')}, {breaking} of which can break callers"
    elif verdict != AGREES:
        line = f"{run.title}: " + (f"DIFFERS, {plural(len(new), 'finding')}" if new else "FAILS")
    else:
        line = f"No difference: {run.title}" if run.is_diff else f"{run.title}: {verdict}"
    return f"{line}, {accepted} accepted" if accepted else line


def _breaks(findings: list[Finding]) -> bool:
    return any(finding.effect == "breaks callers" for finding in findings)


def _rows(run: Run) -> list[str]:
    if not run.rows_wanted:
        return []
    return [f"rows never reached: {', '.join(run.rows_missed) or 'none'}"]


def unrun_lines(run: Run, verbose: bool) -> list[str]:
    if not run.source_lines:
        return []
    total = sum(len(lines["ran"]) + len(lines["missed"]) for lines in run.source_lines.values())
    missed = {name: lines["missed"] for name, lines in run.source_lines.items() if lines["missed"]}
    count = sum(map(len, missed.values()))
    if not count:
        return [f"all {plural(total, 'line')} of your code ran"]
    names = sorted(missed, key=lambda name: -len(missed[name]))
    places = [f"{name}:{line_ranges(missed[name])}" for name in names]
    if not verbose and len(places) > _MOST_FILES:
        places[_MOST_FILES:] = [f"{plural(len(places) - _MOST_FILES, 'more file')}"]
    return [f"{count:,} of {plural(total, 'line')} of your code never ran: {'; '.join(places)}"]


def line_ranges(numbers: list[int]) -> str:
    """Such as `3-5, 9`."""
    present = set(numbers)
    firsts = (number for number in numbers if number - 1 not in present)
    lasts = (number for number in numbers if number + 1 not in present)
    return ", ".join(str(a) if a == b else f"{a}-{b}" for a, b in zip(firsts, lasts, strict=True))


def _repeat_command(run: Run) -> list[str]:
    saved = [head for head, _ in run.unaccepted_groups() if head.saved_as and head.found_on]
    if run.is_diff or not saved:
        return []
    words = ["handlecheck", "test", "--impl", saved[0].found_on, "--against", run.spec or LAWS]
    return [f"  repeat with: {shlex.join([*words, saved[0].saved_as])}"]
