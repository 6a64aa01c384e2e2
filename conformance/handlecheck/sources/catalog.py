"""The list of sources, in the order in which they run: the cheapest ways to a fault first."""

import time
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

from handlecheck.engine.campaign import Campaign
from handlecheck.engine.oracle import Oracle
from handlecheck.model.cache import explore_ahead
from handlecheck.options import Options
from handlecheck.sources import scripted
from handlecheck.sources.differences import differences
from handlecheck.sources.tour import Tours
from handlecheck.sources.wide import WideSearch
from handlespec.core.limits import STATES_IN_SCOPE
from handlespec.core.scope import Scope
from handlespec.core.traces import Trace
lazy from handlecheck.sources import stateful


class Source(NamedTuple):
    name: str
    #: Proposes calls, and returns what they covered.
    search: Callable[[Campaign], str | None]


def sources_for(oracle: Oracle, options: Options, kept: Sequence[Trace] = ()) -> list[Source]:
    """`kept` are earlier failures, recordings and other traces of the user's."""
    effort, tours = options.effort, Tours(oracle, options)
    wide = WideSearch(oracle, options, tours.samples)
    sources = []
    if kept:
        sources.append(Source("kept_traces", partial(scripted.kept_traces, kept)))
    compared = tours.scopes if len(oracle.guides) > 1 or not oracle.targets else []
    # While the other sources run, another processor explores these.
    large = [] if oracle.targets else [s for s in compared if s.states >= STATES_IN_SCOPE]
    for scope in large[:1]:
        explore_ahead(oracle.guides, scope, oracle.misuse)

    def differences_in(scope: Scope) -> Source:
        return Source(f"differences-{scope.name}", partial(differences, tours, scope))

    sources += (differences_in(scope) for scope in compared if scope not in large)
    sources.append(Source("scenarios", scripted.scenarios))
    sources.append(Source("boundaries", partial(wide.boundaries, False)))
    if not oracle.targets:  # Two tables have no hidden state, and their graph says the rest.
        return [*sources, *map(differences_in, large)]
    shards, hear = range(effort.walk_shards), wide.hear_walk if wide.instrumented else None
    walks = [Source(f"random_walks-{shard}", partial(tours.wander, shard)) for shard in shards]
    walks += (Source(f"long_walks-{shard}", partial(tours.dwell, shard, hear)) for shard in shards)
    *turns, last_turn = range(effort.wide_shards)
    wide_turns = [
        Source(f"wide-{turn}", partial(wide.search, turn, effort.wide_calls, None))
        for turn in turns
    ]
    # Feedback leads to most faults before the explored states have even been loaded.
    sources += wide_turns[:1] if wide.instrumented else []
    sources += walks
    sources.append(Source("allocation_failures", scripted.allocation_failures))
    sources.append(Source("long_runs", partial(wide.boundaries, True)))
    sources += wide_turns[1:] if wide.instrumented else wide_turns
    sources += (
        Source(f"every_transition-{scope.name}", partial(tours.cover, scope))
        for scope in tours.scopes
    )
    sources += (
        Source(f"hypothesis-{shard}", partial(_hypothesis, shard))
        for shard in range(effort.example_shards)
    )
    sources.append(Source("repetition", scripted.repetition))
    # It takes whatever is left of `--time`.
    deadline = options.time and time.monotonic() + options.time
    search = partial(wide.search, last_turn, effort.wide_calls, deadline)
    return [*sources, Source(f"wide-{last_turn}", search)]


def _hypothesis(shard: int, campaign: Campaign) -> str:
    return stateful.search(shard, campaign)
