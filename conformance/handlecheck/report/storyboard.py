"""A finding step by step: each call, its outcomes, and the pictures that go beside it."""

from collections.abc import Sequence
from typing import NamedTuple

from handlecheck.engine.finding import Finding
from handlecheck.model.failure import LAW, MISUSE_MARK
from handlecheck.report.folding import folded
from handlecheck.report.memory import Film, Frame, observed
from handlecheck.report.picture import Canvas, Picture
from handlecheck.report.unguided import tensor_sizes
from handlespec import Spec
from handlespec.core.calls import Call
from handlespec.core.family import Family
from handlespec.core.traces import Line

#: Of a longer trace, only this many of the last steps are drawn.
_MOST_PICTURES = 40
#: A picture of more objects and blocks than this could not be read.
_MOST_THINGS = 40


class Panel(NamedTuple):
    #: 0 for a line that stands for many steps.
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
    if (due[-1].outcome or "").startswith(LAW):
        return [_frames(spec, seen)] * 2
    film, (call, outcome, _) = Film(spec, [*seen[:-1], due[-1]]), seen[-1]
    size = tensor_sizes([line.call for line in seen])[-1]
    if len(film.frames) == len(seen) and (last := film.departure(call, outcome or "", size)):
        return [film.frames, [*film.frames[:-1], last]]
    return [film.frames] * 2


def _steps(finding: Finding, is_diff: bool) -> list[Panel]:
    panels = []
    rows = zip(finding.calls, finding.expected, finding.actual, strict=True)
    for number, (call, due, seen) in enumerate(rows, 1):
        # Earlier lines of a counterexample agree, even where they are spelled otherwise.
        differs = number == len(finding.calls) or (is_diff and due != seen)
        panels.append(Panel(number, call, [due, seen] if differs else [seen], []))
    return panels


def unpictured(finding: Finding, is_diff: bool) -> list[Panel]:
    steps = _steps(finding, is_diff)
    keys = [f"{step.call} {step.outcomes}" for step in steps]
    return [
        steps[each] if isinstance(each, int) else Panel(0, str(each), [""], [])
        for each in folded(keys)
    ]


def storyboard(finding: Finding, family: Family, specs: Sequence[Spec | None]) -> list[Panel]:
    """`specs` has one specification, or for a diff one for each side; None where there is none."""
    calls = list(map(family.call, finding.calls))
    sides = _lines(calls, finding.expected), _lines(calls, finding.actual)
    is_diff = len(specs) == 2
    panels = unpictured(finding, is_diff)
    drawn = [panel for panel in panels if panel.number][-_MOST_PICTURES:]
    films = (
        list(map(_frames, specs, sides, strict=False)) if is_diff else _against(specs[0], *sides)
    )
    pairs = [
        [film[p.number - 1] if p.number <= len(film) else None for film in films] for p in drawn
    ]
    frames = [frame for pair in pairs for frame in pair if frame]
    if max((len(frame.holders) + len(frame.blocks) for frame in frames), default=0) > _MOST_THINGS:
        return panels
    canvas = Canvas(frames)
    for panel, (old, new) in zip(drawn, pairs, strict=True):
        alike = old.is_like(new) if old and new else old is new
        panel.pictures.extend(
            frame and canvas.draw(frame) for frame in ([old] if alike else [old, new])
        )
    return panels
