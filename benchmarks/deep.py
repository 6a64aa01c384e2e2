"""Seconds from the start of a search to a shrunk trace, on faults that the baselines can reach."""

import multiprocessing
import sys
import time
from argparse import Namespace
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack, suppress
from importlib import import_module
from statistics import geometric_mean, median

from tests.corpus.registry import faults

from handlecheck.collector import collecting_rarely
from handlecheck.engine.campaign import Campaign
from handlecheck.options import Options
from handlecheck.oracles.choice import oracle_for
from handlecheck.sources.catalog import sources_for

from .baselines.searches import BASELINES, search
from .measure import figure, table

#: The tuned baseline's weights were set for the first five.
_FAULTS = (
    "PoolDoesNotGrow",
    "OldAddressComesBackAfterRelease",
    "ImportedHandleKeepsItsPool",
    "PoolRemembersItsFirstSize",
    "OldestOfferIsTaken",
    "RefusalDropsStorage",
    "OldImportComesBackAfterRelease",
    "ThirdTenantCannotGrowThePool",
    "FirstTenantTakesThePoolAlong",
    "DestructionUnregistersASharedBuffer",
)
_OURS = {"handlecheck": False, "handlecheck, in process": True}

Outcome = tuple[float, int | None]
"""Seconds, and the length of the shrunk trace if there is one."""


@collecting_rarely()  # as every command does; the baselines gain from it too
def _search(searcher: str, name: str, seed: int, cap: float) -> Outcome:
    fault = faults()[name]
    if searcher in BASELINES:
        _, module, adapter = fault.target().split(":")
        result = search(searcher, getattr(import_module(module), adapter), seed, cap)
        return (result.seconds, result.length) if result.length else (cap, None)
    for table_of_rows in fault.spec.tables:
        assert table_of_rows.machine  # as the baselines build theirs when they are imported
    options = Options(seed=seed, in_process=_OURS[searcher], stop_at_first=True)
    with ExitStack() as stack:
        oracle, _ = oracle_for(fault.target(), fault.spec_name, options, stack)
        start, campaign = time.perf_counter(), Campaign(oracle, options)
        for source in sources_for(oracle, options):
            if source.name != "scenarios":  # They were written knowing some of these faults.
                campaign.search(*source)
        findings = campaign.triage.findings
        return (time.perf_counter() - start, len(findings[0].calls)) if findings else (cap, None)


def _imported_by_searches() -> list[str]:
    """Also warms the cache."""
    for searcher in (*_OURS, *BASELINES):
        _search(searcher, _FAULTS[0], 0, 1 if searcher in BASELINES else 60)
    with ExitStack() as stack:
        oracle, _ = oracle_for("ctypes:ref-overlay", None, Options(), stack)
        campaign = Campaign(oracle, Options())
        for source in sources_for(oracle, Options()):
            if source.name.startswith("random_walks"):
                campaign.search(*source)
    return [name for name in sys.modules if not name.endswith("main__")]


def _import(modules: list[str]) -> None:
    for name in modules:
        with suppress(ImportError):  # Some are made by another's import.
            import_module(name)


def _cell(outcomes: list[Outcome], shortest: int) -> str:
    misses = sum(length is None for _, length in outcomes)
    short = sum(length is not None and length <= shortest for _, length in outcomes)
    middle = f"{'≥ ' * (2 * misses >= len(outcomes))}{figure(median(s for s, _ in outcomes))}"
    return f"{middle} ({misses} missed, {short} shortest)"


def run(given: Namespace) -> None:
    seeds, cap = (1, 2.0) if given.sample else (9, 60.0) if given.full else (5, 10.0)
    names = [name for name in _FAULTS if given.only in name]
    searchers = (*_OURS, *BASELINES)
    medians: dict[str, list[float]] = {searcher: [] for searcher in searchers}
    # Each search has a process to itself: imports are done, and nothing else is remembered.
    context = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(1, context) as pool:
        modules = pool.submit(_imported_by_searches).result()

    def rows(pool: ProcessPoolExecutor) -> Iterator[list[object]]:
        for name in names:
            shortest, cells = len(faults()[name].calls), []
            for searcher in searchers:
                runs = [pool.submit(_search, searcher, name, n + 1, cap) for n in range(seeds)]
                outcomes = [each.result() for each in runs]
                medians[searcher].append(median(seconds for seconds, _ in outcomes))
                cells.append(_cell(outcomes, shortest))
            yield [name, shortest, *cells]
        if names:
            means = [geometric_mean(medians[searcher]) for searcher in searchers]
            yield ["geometric mean", "", *(f"{figure(m)} ({m / means[0]:.1f}x)" for m in means)]

    title = f"Seconds to a shrunk trace: median of {seeds} seeds; a miss counts as the cap, {cap:g}"
    with ProcessPoolExecutor(1, context, _import, (modules,), max_tasks_per_child=1) as pool:
        table(title, ("fault", "calls", *searchers), rows(pool))
