"""A finding step by step: each call, its outcomes, and the pictures that go beside it."""

from collections.abc import Sequence
from typing import NamedTuple

from handlecheck.engine.finding import Finding
from handlecheck.model.failure import MISUSE_MARK
from handlecheck.report.memory import Film, Frame, observed
from handlecheck.report.picture import Canvas, Picture
from handlecheck.report.unguided import tensor_sizes
from handlespec import Spec
from handlespec.core.calls import Call
from handlespec.core.family import Family
from handlespec.core.traces import Line

#: Of a longer trace, only this many of the last steps are drawn.
_MOST_PICTURES = 40


class Panel(NamedTuple):
    number: int
    call: str
    #: Expected and actual, or one if they agree.
    outcomes: list[str]
    #: Likewise. None stands for memory that the specification leaves undefined.
    pictures: list[Picture | None]


def _lines(calls: Sequence[Call], outcomes: Sequence[str]) -> list[Line]:
    plain = (outcome.removesuffix(MISUSE_MARK) for outcome in outcomes)
    return [Line(call, outcome or None) for call, outcome in zip(calls, plain, strict=True)]


def _frames(spec: Spec | None, lines: list[Line]) -> list[Frame]:
    return Film(spec, lines).frames if spec else observed(lines)


def _against(spec: Spec | None, due: list[Line], seen: list[Line]) -> list[list[Frame]]:
    """One implementation: it agrees with the specification up to the last call."""
    if spec is None:
        return [observed(seen)] * 2
    if (due[-1].outcome or "").startswith("law "):
        return [_frames(spec, seen)] * 2
    film, (call, outcome, _) = Film(spec, [*seen[:-1], due[-1]]), seen[-1]
    size = tensor_sizes([line.call for line in seen])[-1]
    if len(film.frames) == len(seen) and (last := film.departure(call, outcome or "", size)):
        return [film.frames, [*film.frames[:-1], last]]
    return [film.frames] * 2


def storyboard(finding: Finding, family: Family, specs: Sequence[Spec | None]) -> list[Panel]:
    """`specs` has one specification, or for a diff one for each side; None where there is none."""
    calls = list(map(family.call, finding.calls))
    sides = _lines(calls, finding.expected), _lines(calls, finding.actual)
    is_diff = len(specs) == 2
    films = list(map(_frames, specs, sides)) if is_diff else _against(specs[0], *sides)
    first_drawn = max(len(calls) - _MOST_PICTURES, 0)
    canvas = Canvas(frame for film in films for frame in film[first_drawn:])
    panels = []
    for at, (call, due, seen) in enumerate(
        zip(calls, finding.expected, finding.actual, strict=True)
    ):
        # Earlier lines of a counterexample agree, even where they are spelled otherwise.
        differs = at == len(calls) - 1 or (is_diff and due != seen)
        pictures: list[Picture | None] = []
        if at >= first_drawn:
            old, new = (film[at] if at < len(film) else None for film in films)
            alike = old.is_like(new) if old and new else old is new
            pictures = [frame and canvas.draw(frame) for frame in ([old] if alike else [old, new])]
        panels.append(Panel(at + 1, call.text, [due, seen] if differs else [seen], pictures))
    return panels
