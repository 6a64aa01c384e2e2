"""The suite's searches, in the suite's order, without its named scenarios."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from unittest.mock import patch

from handlecheck.engine.finding import Finding
from handlecheck.engine.triage import Tally
from handlecheck.search.check import Check

Search = Callable[[], Tally]


class Caught(BaseException):
    """Not an `Exception`, which Hypothesis would take for a failure of its own and replay."""


def searches(check: Check) -> Iterator[Search]:
    effort = check.options.effort
    yield from (partial(check.wander, shard) for shard in range(effort.walk_shards))
    yield check.sweep
    yield from (partial(check.cover, scope) for scope in check.scopes)
    yield from (partial(check.blend, shard) for shard in range(effort.example_shards))
    yield from (partial(check.generate, shard) for shard in range(effort.example_shards))


def first_finding(check: Check) -> Finding | None:
    """Stops as soon as one failure has been shrunk."""
    found: list[Finding] = []

    def stop(_: Tally, finding: Finding) -> None:
        found.append(finding)
        raise Caught

    with patch.object(Tally, "found", stop), suppress(Caught):
        for search in searches(check):
            search()
    return found[0] if found else None
