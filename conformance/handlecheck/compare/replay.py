"""Written calls on an implementation, and their outcomes beside the written ones."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import takewhile
from pathlib import Path
from typing import NamedTuple

from handlecheck.compare.dialogue import Dialogue, pinned
from handlecheck.model.contents import bytes_agree
from handlecheck.model.matcher import Matcher
from handlecheck.model.recording import steps_of
from handlecheck.specs import load_spec
from handlecheck.targets.target import Target
from handlespec import InputError, Spec
from handlespec.catalog import specs_of
from handlespec.core.calls import Call
from handlespec.core.outcomes import LEAK, ends_trace
from handlespec.core.traces import Line


class Replay(NamedTuple):
    #: As far as the implementation got.
    lines: list[Line]
    #: The index of the first line whose written outcome is another.
    differs_at: int | None
    output: str


def converse(target: Target, calls: Sequence[Call], deadly: Call | None = None) -> Dialogue:
    """Sends the calls, up to one that names a block that was not shown."""

    def play(dialogue: Dialogue) -> Dialogue:
        for at, call in enumerate(calls):
            if call is deadly and at == len(calls) - 1:
                dialogue.flush()  # Saves playing it all again to find the call.
            if dialogue.over or not dialogue.add(call):
                break
        dialogue.flush()
        return dialogue

    dialogue = pinned(target, play)
    # What a library sets up once and keeps, such as a static table, is no leak.
    return pinned(target, play) if dialogue.replies[-1:] == [LEAK] else dialogue


def replay(target: Target, written: Sequence[Line], path: Path) -> Replay:
    last = written[-1]
    deadly = last.call if last.outcome and ends_trace(last.outcome) else None
    dialogue = converse(target, [line.call for line in written], deadly)
    pairs = list(zip(written, dialogue.lines, strict=False))
    unlike = [at for at, (due, seen) in enumerate(pairs) if not _alike(due.outcome, seen.outcome)]
    if unlike:
        excused = max(_agreed_length(spec, written, dialogue) for spec in _likely_specs(target))
        unlike = [at for at in unlike if at >= excused]
    if not unlike and len(pairs) < len(written) and not dialogue.over:
        call, _, number = written[len(pairs)]
        raise InputError(
            f"{path}:{number}: no earlier outcome shows the block of {call.shown_block}"
        )
    if not unlike and any(line.outcome for line in written[len(pairs) :]):
        unlike = [len(pairs) - 1]  # It died before it could give them.
    lines = [_masked(seen, due) for due, seen in pairs]
    return Replay(lines, unlike[0] if unlike else None, target.connection.output)


def _alike(written: str | None, seen: str | None) -> bool:
    if written is None:
        return True
    return written == seen or ("?" in written and bytes_agree(written, seen or ""))


def _masked(seen: Line, due: Line) -> Line:
    """Bytes that nobody wrote stay `??`, so that the output is the same on every run."""
    keep = "?" in (due.outcome or "") and _alike(due.outcome, seen.outcome)
    if seen.outcome == "skipped" and not due.outcome:
        return due
    return due if keep else seen._replace(number=due.number)


def _likely_specs(target: Target) -> Iterator[Spec]:
    if target.offer.spec:
        with suppress(InputError):
            yield load_spec(target.offer.spec)
    yield from specs_of(target.offer.family.name)


def _agreed_length(spec: Spec, written: Sequence[Line], dialogue: Dialogue) -> int:
    """For this many lines both agree with `spec`, so differ in nothing that a caller relies on."""
    steps = []
    with suppress(InputError):
        for step, _ in takewhile(lambda judged: judged[1], steps_of(spec, written, Matcher())):
            steps.append(step)
    wrong = Matcher(dialogue.target.offer.observes_heap).first_wrong(steps, dialogue.replies)
    return len(steps) if wrong is None else wrong
