"""A scope: the calls and bounds of an exhaustive search."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Scope:
    """A part of a family's behaviour that is small enough to explore exhaustively."""

    name: str
    #: The objects, sizes and addresses in scope, for reports.
    description: str
    #: Tried in every state.
    calls: Sequence[str]
    #: The search begins after each of these.
    starts: Sequence[Sequence[str]] = ((),)
    #: Names that `calls`, `starts` and the tables treat alike.
    symmetric: Sequence[str] = ()
    #: A call that would make a record for which this is false is out of scope.
    within: Callable[[Any], bool] = lambda _: True
    #: No further depth is explored once there are this many states, at default effort.
    states: int = 20_000
    #: No state is explored that is more calls than this from a start.
    depth: int | None = None


def on_each(objects: Iterable[str], *templates: str) -> list[str]:
    """For a scope: each template with each object in place of its `{}`."""
    return [template.format(each) for each in objects for template in templates]
