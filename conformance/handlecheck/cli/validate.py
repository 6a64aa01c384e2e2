"""`handlecheck validate`: recorded traces against a specification, or against the laws."""

from argparse import Namespace
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path

from handlecheck.cli import AGREES, DIFFERS
from handlecheck.families import families_in
from handlecheck.report.text import CALLERS_FAULT, abridged, plural, wrap
from handlecheck.specs import LAWS, load_spec
from handlecheck.validate.parts import Part, on_every_core, parts_of
from handlecheck.validate.standards import Laws, Specified, Standard
from handlespec import InputError, Spec
from handlespec.core.traces import Trace, parse_traces
lazy from handlecheck.validate.replies import Replies

#: Counts of traces, outcomes and wrong traces, and what to print.
Result = tuple[Counter[str], list[str]]


def run(given: Namespace) -> int:
    spec = None if given.against in (None, LAWS) else load_spec(given.against)
    if given.replies and len(given.files) > 1:
        raise InputError("--replies answers one file of traces; give only that one")
    counts = Counter[str]()
    for path in map(Path, given.files):
        results = _of_replies(path, Path(given.replies), spec) if given.replies else _of(path, spec)
        counts += _report(path, results)
    standard = given.against if spec else "the laws"
    summary = f"{plural(counts['traces'], 'trace')}, {plural(counts['outcomes'], 'outcome')}: "
    if counts["wrong"]:
        summary += f"{counts['wrong']} disagree with {standard}"
    else:
        summary += f"all agree with {standard}"
    if counts["caller"]:
        summary += f"; in {counts['caller']} of them the caller is at fault"
    print(wrap(summary))
    return DIFFERS if counts["wrong"] else AGREES


def _of(path: Path, spec: Spec | None) -> Iterator[Result]:
    family = spec.family if spec else families_in(path)[0]
    standard = Specified(spec) if spec else Laws(family)

    def check(part: Part) -> Result:
        return _check(path, parse_traces(part.lines(), family, path), standard)

    # The laws take one process, since they learn a backend's choices as they read.
    yield from (on_every_core if spec else map)(check, parts_of(path))
    yield _notes(path, standard.notes())


def _of_replies(path: Path, output: Path, spec: Spec | None) -> Iterator[Result]:
    replies = Replies(output, spec)
    offer = replies.offer
    standard = Specified(spec, offer.observes_heap) if spec else Laws(offer.family)
    yield _check(path, replies.traces(path), standard)
    if replies.unanswered:
        trace, (call, _, number) = replies.unanswered
        headline = f"{path}:{number}: {call}: no reply; the driver died or hung in this trace"
        yield Counter(wrong=1), [abridged(headline), f"  trace     {trace.name}"]
    yield _notes(path, [*replies.notes(), *standard.notes()])


def _check(path: Path, traces: Iterable[Trace], standard: Standard) -> Result:
    counts, messages = Counter[str](), []
    for trace in traces:
        counts["traces"] += 1
        counts["outcomes"] += len([line for line in trace.lines if line.outcome])
        try:
            headline, *details = standard.describe_fault(trace) or [""]
        except InputError as error:
            raise InputError(f"{path}:{error}") from None
        if headline:
            counts["wrong"] += 1
            counts["caller"] += headline.endswith(CALLERS_FAULT)
            messages += [abridged(f"{path}:{headline}"), f"  trace     {trace.name}", *details]
    return counts, messages


def _notes(path: Path, notes: Iterable[str]) -> Result:
    return Counter(), [wrap(f"{path}: {note}") for note in notes]


def _report(path: Path, results: Iterable[Result]) -> Counter[str]:
    total = Counter[str]()
    for counts, messages in results:
        total += counts
        for message in messages if total["outcomes"] or total["wrong"] else ():
            print(message)
    if not (total["outcomes"] or total["wrong"]):
        raise InputError(f"{path}: there is no outcome to check; write 'call -> outcome'")
    return total
