"""How many of the broken implementations are caught, and how short the counterexamples are."""

from argparse import Namespace
from concurrent.futures import ProcessPoolExecutor
from itertools import product

from tests.corpus.hunt import by_test
from tests.corpus.registry import faults

from handlecheck.options import Options

from .measure import share, table


def _length(name: str, seed: int) -> int | None:
    """Of the first counterexample."""
    findings = by_test(faults()[name], Options(seed=seed, stop_at_first=True))
    return min((len(finding.calls) for finding in findings if not finding.unstable), default=None)


def run(given: Namespace) -> None:
    names = [name for name in faults() if given.only in name][:: 10 if given.sample else 1]
    seeds = range(1, 6 if given.full else 2)
    cases = list(product(names, seeds))
    with ProcessPoolExecutor() as pool:
        lengths = dict(zip(cases, pool.map(_length, *zip(*cases, strict=True)), strict=True))
    shortest = {name: len(faults()[name].calls) for name in names}

    def row(label: object, chosen: list[tuple[str, int]]) -> tuple[object, ...]:
        caught = [(length, shortest[case[0]]) for case in chosen if (length := lengths[case])]
        short = sum(length <= least for length, least in caught)
        return label, share(len(caught), len(chosen)), share(short, len(caught))

    deep = sum(faults()[name].deep for name in names)
    table(
        f"Corpus: {len(names)} faults, {deep} of them deep; default settings, no scenarios",
        ("seed", "caught", "with the shortest trace known"),
        [*(row(seed, list(product(names, [seed]))) for seed in seeds), row("all", cases)],
    )
    found = {name: [lengths[name, seed] for seed in seeds] for name in names}
    table("Missed, longer or shorter", ("fault", "shortest known", "found, by seed"), (
        (name, shortest[name], ", ".join(str(length or "missed") for length in found[name]))
        for name in names
        if set(found[name]) != {shortest[name]}
    ))  # fmt: skip
