"""The three-handle diff of `ref-legacy` and `ref-overlay`, beside SPIN."""

import re
from argparse import Namespace
from dataclasses import replace
from operator import itemgetter
from pathlib import Path
from tempfile import TemporaryDirectory

from handlecheck.model.explorer import explore
from handlespec import built_in

from .measure import figure, handlecheck, table, timed

_MODEL = Path(__file__).parent / "baselines" / "sharing.pml"

Row = tuple[str, float, float, int]
"""A name, seconds, megabytes and states."""


def _count(pattern: str, output: str) -> int:
    (digits,) = re.findall(pattern, " ".join(output.split()))
    return int(digits.replace(",", ""))


def _spin(handles: int, level: str, folder: Path, *defines: str) -> Row:
    steps = [
        timed(["spin", f"-DN={handles}", *defines, "-a", _MODEL], folder),
        timed(["gcc", level, "-DSAFETY", "-DNOREDUCE", "-w", "-o", "pan", "pan.c"], folder),
        timed(["./pan", "-c0", "-E", "-n", "-m100000", "-w20"], folder),
    ]
    output = steps[-1].output
    if "too small" in output or not _count(r"errors: (\d+)", output):
        raise SystemExit(f"SPIN did not finish, or found no difference:\n{output[-1500:]}")
    return (
        f"SPIN with `gcc {level}`, of which {figure(steps[-1].seconds)} s is the search",
        sum(step.seconds for step in steps),
        max(step.megabytes for step in steps),
        _count(r"(\d+) states, stored", output),
    )


def _check_scope(folder: Path) -> None:
    """With no reduction on either side, the model and the scope must have the same states."""
    specs = built_in("ref-legacy"), built_in("ref-overlay")
    (sharing,) = (scope for scope in specs[0].family.scopes(2) if scope.name == "sharing")
    graph = explore(specs, replace(sharing, symmetric=()), misuse=False)
    ours = len(graph.next) if graph else 0
    spins = _spin(2, "-O0", folder, "-DANY_ORDER")[-1] - 1  # one is before the processes start
    if ours != spins:
        raise SystemExit(f"at 2 handles the scope has {ours} states, and {_MODEL.name} {spins}")
    print(f"\nAt 2 handles and with no symmetry, the scope and SPIN both have {ours:,} states.")


def _ours(handles: int, label: str, folder: Path) -> Row:
    words = ["diff", "ref-legacy", "ref-overlay", "--objects", handles, "-v"]
    timing = handlecheck(words, folder, folder / "cache", statuses=[1])
    states = _count(r"sharing: .*?; ([\d,]+) states, complete", timing.output)
    return f"`handlecheck diff`, {label} cache", timing.seconds, timing.megabytes, states


def _round(handles: int, folder: Path) -> list[Row]:
    """Each tool in turn, so that a busy moment is less likely to fall on one alone."""
    folder.mkdir()
    ours = [_ours(handles, label, folder) for label in ("cold", "warm")]
    return ours + [_spin(handles, level, folder) for level in ("-O0", "-O1", "-O2")]


def run(given: Namespace) -> None:
    handles = 2 if given.sample else 3
    with TemporaryDirectory() as name:
        _check_scope(Path(name))
        rounds = [_round(handles, Path(name, str(n))) for n in range(1 if given.sample else 5)]
    medians = [
        sorted(each, key=itemgetter(1))[len(each) // 2] for each in zip(*rounds, strict=True)
    ]
    rows, spins = medians[:2], medians[2:]
    best = min(seconds for _, seconds, _, _ in spins)
    table(
        f"Diff at {handles} handles, the median of whole commands",
        ("tool", "seconds", "peak MB", "states of `sharing`", "speed against SPIN's best"),
        [(*row, f"{figure(best / row[1])}x") for row in rows + spins],
    )
    print("\nhandlecheck also searches its other scopes, and shrinks and groups what it finds.")
