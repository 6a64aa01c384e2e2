"""`handlecheck validate`: recorded traces against a specification, or against the laws."""

from argparse import Namespace
from collections import Counter
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path

from handlecheck.cli import AGREES, DIFFERS
from handlecheck.engine.finding import Finding
from handlecheck.model.recording import validate
from handlecheck.report.text import CALLERS_FAULT, abridged, outcomes_text, plural, wrap
from handlecheck.specs import LAWS, load_spec
from handlecheck.validate.parts import Lines, on_every_core, parts_of
from handlespec import InputError, Spec
from handlespec.core.family import Family
from handlespec.core.traces import Trace, parse_traces

#: Says what is wrong with a trace, beginning with the number of the line.
Checker = Callable[[Trace], list[str]]
#: Counts of traces, outcomes and wrong traces, and what to print.
Result = tuple[Counter[str], list[str]]


def run(given: Namespace) -> int:
    paths, counts = map(Path, given.files), Counter[str]()
    if given.against in (None, LAWS):
        from handlecheck.validate.laws import Audit

        for path in paths:
            audit = Audit.of(path)
            # One process, since an audit learns the backend's choices as it reads.
            work = partial(_check_traces, path, audit.family, audit.describe_fault)
            counts += _report(path, map(work, parts_of(path)))
            for note in audit.notes():
                print(wrap(f"{path}: {note}"))
        standard = "the laws"
    else:
        spec, standard = load_spec(given.against), given.against
        for path in paths:
            work = partial(_check_traces, path, spec.family, partial(_describe_disagreement, spec))
            counts += _report(path, on_every_core(work, parts_of(path)))
    wrong = counts["wrong"]
    total = f"{plural(counts['traces'], 'trace')}, {plural(counts['outcomes'], 'outcome')}"
    blame = f"; in {counts['caller']} of them the caller is at fault" * bool(counts["caller"])
    print(wrap(f"{total}: {wrong or 'all'} {'dis' * bool(wrong)}agree with {standard}{blame}"))
    return DIFFERS if wrong else AGREES


def _check_traces(path: Path, family: Family, check: Checker, lines: Lines) -> Result:
    counts, messages = Counter[str](), []
    for trace in parse_traces(lines, family, path):
        counts["traces"] += 1
        counts["outcomes"] += len([line for line in trace.lines if line.outcome])
        try:
            headline, *details = check(trace) or [""]
        except InputError as error:
            raise InputError(f"{path}:{error}") from None
        if headline:
            counts["wrong"] += 1
            counts["caller"] += headline.endswith(CALLERS_FAULT)
            messages += [abridged(f"{path}:{headline}"), f"  trace     {trace.name}", *details]
    return counts, messages


def _report(path: Path, results: Iterable[Result]) -> Counter[str]:
    total = Counter[str]()
    for counts, messages in results:
        total += counts
        for message in messages:
            print(message)
    if not total["outcomes"]:
        raise InputError(f"{path}: there is no outcome to check; write 'call -> outcome'")
    return total


def _describe_disagreement(spec: Spec, trace: Trace) -> list[str]:
    if not (disagreement := validate(spec, trace.lines)):
        return []
    failure = disagreement.failure
    call, seen, number = failure.lines[-1]
    both = f"expected {failure.expected[-1]}, recorded {seen or 'nothing'}"
    lines = [f"{number}: {call}: {both}", *outcomes_text(Finding.of(failure, []))[2:]]
    if disagreement.callers_fault:
        kind = "undefined" if failure.expected[-1] == "undefined" else "misuse"
        lines[0] += f": {CALLERS_FAULT}"
        lines.append(f"  this call is {kind}, so it is blamed on the caller")
    return lines
