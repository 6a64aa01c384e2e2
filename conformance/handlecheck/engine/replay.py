"""Written calls on an implementation, and their outcomes beside the written ones."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import takewhile
from pathlib import Path
from typing import NamedTuple

from handlecheck.engine.session import Session, converse
from handlecheck.model.contents import bytes_agree
from handlecheck.model.matcher import Matcher
from handlecheck.model.recording import steps_of
from handlecheck.specs import load_spec
from handlecheck.targets.target import Target
from handlespec import InputError, Spec
from handlespec.catalog import specs_for
from handlespec.core.calls import Call
from handlespec.core.outcomes import LEAK
from handlespec.core.traces import Line


class Replay(NamedTuple):
    #: As far as the implementation got.
    lines: list[Line]
    #: The index of the first line whose written outcome is another.
    differs_at: int | None
    output: str


def play(target: Target, calls: Sequence[Call]) -> Session:
    """Sends the calls, up to one that names a block that was not shown."""
    session = converse(target.connection, target.offer, calls, target.timeout)
    if session.replies[-1:] != [LEAK]:
        return session
    # What a library sets up once and keeps, such as a static table, is no leak.
    return converse(target.connection, target.offer, calls, target.timeout)


def replay(target: Target, written: Sequence[Line], path: Path) -> Replay:
    session = play(target, [line.call for line in written])
    pairs = list(zip(written, session.lines, strict=False))
    unlike = [at for at, (due, seen) in enumerate(pairs) if not _alike(due.outcome, seen.outcome)]
    if unlike:
        excused = max(
            _agreed_length(spec, written, session, target) for spec in _likely_specs(target)
        )
        unlike = [at for at in unlike if at >= excused]
    if not unlike and len(pairs) < len(written) and not session.over:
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
    yield from specs_for(target.offer.family)


def _agreed_length(spec: Spec, written: Sequence[Line], session: Session, target: Target) -> int:
    """For this many lines both agree with `spec`, so differ in nothing that a caller relies on."""
    steps = []
    with suppress(InputError):
        for step, _ in takewhile(lambda judged: judged[1], steps_of(spec, written, Matcher())):
            steps.append(step)
    return next(Matcher(target.offer.observes_heap).wrong(steps, session.replies), len(steps))
