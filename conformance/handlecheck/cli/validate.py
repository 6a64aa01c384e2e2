"""`handlecheck validate`: recorded traces against a specification."""

from argparse import Namespace
from pathlib import Path

from handlecheck.cli import AGREES, DIFFERS
from handlecheck.compare.recording import Disagreement, validate
from handlecheck.report.text import abridged, outcomes_text, plural, wrap
from handlecheck.search.finding import Finding
from handlecheck.specs import load_spec
from handlespec import InputError
from handlespec.core.traces import Trace, read_traces


def run(given: Namespace) -> int:
    spec = load_spec(given.against)
    traces = outcomes = wrong = 0
    for path in map(Path, given.files):
        before = outcomes
        for trace in read_traces(path, spec.family):
            traces += 1
            outcomes += sum(line.outcome is not None for line in trace.lines)
            try:
                disagreement = validate(spec, trace.lines)
            except InputError as error:
                raise InputError(f"{path}:{error}") from None
            if disagreement:
                wrong += 1
                print(_describe(path, trace, disagreement))
        if outcomes == before:
            raise InputError(f"{path}: there is no outcome to check; write 'call -> outcome'")
    total = f"{plural(traces, 'trace')}, {plural(outcomes, 'outcome')}"
    print(f"{total}: {wrong or 'all'} {'dis' * bool(wrong)}agree with {given.against}")
    return DIFFERS if wrong else AGREES


def _describe(path: Path, trace: Trace, disagreement: Disagreement) -> str:
    failure = disagreement.failure
    call, seen, number = failure.lines[-1]
    both = f"expected {failure.expected[-1]}, recorded {seen or 'nothing'}"
    lines = [abridged(f"{path}:{number}: {call}: {both}"), f"  trace     {trace.name}"]
    lines += outcomes_text(Finding.of(failure, []))[2:]
    if disagreement.callers_fault:
        kind = "undefined" if failure.expected[-1] == "undefined" else "misuse"
        lines.append(
            wrap(f"this call is {kind}, so it is blamed on the caller: the caller is at fault", 2)
        )
    return "\n".join(lines)
