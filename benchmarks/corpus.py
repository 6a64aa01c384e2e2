"""How many of the broken implementations are caught, and how short the counterexamples are."""

from argparse import Namespace
from concurrent.futures import ProcessPoolExecutor
from itertools import product

from tests.corpus.hunt import first_finding, searches
from tests.corpus.registry import faults

from handlecheck.options import Options
from handlecheck.search.check import Check
from handlecheck.targets.target import Target

from .measure import share, table


def _lengths(name: str, seed: int) -> tuple[int, int] | None:
    """Of the first counterexample, and of the shortest that a whole run reports."""
    fault = faults()[name]
    with Target(fault.target(), in_process=fault.in_python) as target:
        first = first_finding(Check(fault.spec, target, Options(seed=seed)))
        if not first or first.unstable:
            return None
        # Going on could only matter if the first is longer than the shortest known.
        rest = searches(Check(fault.spec, target, Options(seed=seed)))
        found = [first]
        while min(len(f.calls) for f in found) > len(fault.calls) and (search := next(rest, None)):
            found += search().findings
    return len(first.calls), min(len(finding.calls) for finding in found)


def run(given: Namespace) -> None:
    names = [name for name in faults() if given.only in name][:: 10 if given.sample else 1]
    seeds = range(1, 2 if given.sample else 21 if given.full else 6)
    cases = list(product(names, seeds))
    with ProcessPoolExecutor() as pool:
        lengths = dict(zip(cases, pool.map(_lengths, *zip(*cases, strict=True)), strict=True))
    shortest = {name: len(faults()[name].calls) for name in names}

    def row(label: object, chosen: list[tuple[str, int]]) -> tuple[object, ...]:
        caught = [(length, shortest[case[0]]) for case in chosen if (length := lengths[case])]
        short = (sum(length[which] <= least for length, least in caught) for which in (1, 0))
        return label, share(len(caught), len(chosen)), *(share(n, len(caught)) for n in short)

    deep = sum(faults()[name].deep for name in names)
    table(
        f"Corpus: {len(names)} faults, {deep} of them deep; default settings, no scenarios",
        ("seed", "caught", "reported with the shortest trace known", "at the first attempt"),
        [*(row(seed, list(product(names, [seed]))) for seed in seeds), row("all", cases)],
    )
    found = {name: [(lengths[name, seed] or (0, 0))[1] for seed in seeds] for name in names}
    table("Missed, longer or shorter", ("fault", "shortest known", "found, by seed"), (
        (name, shortest[name], ", ".join(str(length or "missed") for length in found[name]))
        for name in names
        if set(found[name]) != {shortest[name]}
    ))  # fmt: skip
