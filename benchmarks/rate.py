"""Checked calls a second on `handleimpl`'s `ref-overlay`. A call and its probes count as one."""

import json
import time
from argparse import Namespace
from pathlib import Path
from tempfile import TemporaryDirectory

from handlecheck.driver.builtin.handle import RefOverlay
from handlecheck.options import DEPTHS, Options
from handlecheck.search.check import Check
from handlecheck.storage import cache_dir
from handlecheck.targets.target import Target
from handlespec import built_in

from .baselines.searches import BASELINES, search
from .measure import figure, handlecheck, table

_TARGET = "ctypes:ref-overlay"

Row = tuple[str, int, object, float, float]
"""A name, checked calls, outcomes compared, seconds, and seconds of processor time."""


def _whole_command(depth: str) -> Row:
    with TemporaryDirectory() as name:
        folder = Path(name)
        words = ["test", "--impl", _TARGET, "--depth", depth, "--seed", 1, "--report", "out.json"]
        handlecheck([*words, "-k", "every_transition"], folder, cache_dir())  # warms the cache
        timing = handlecheck(words, folder, cache_dir())
        report = json.loads((folder / "out.json").read_text())
    label = f"`handlecheck test --depth {depth}`, whole command"
    return label, report["checked_calls"], report["calls"], timing.seconds, timing.busy


def _hypothesis_phase(depth: str) -> Row:
    with Target(_TARGET) as target:
        check = Check(built_in("ref-overlay"), target, Options(DEPTHS[depth], seed=1))
        start = time.perf_counter()
        tally = check.generate(0)
        seconds = time.perf_counter() - start
    # It waits for its driver at every move, so the two never work at once.
    return "its Hypothesis phase alone", tally.checked, tally.calls, seconds, seconds


def _baseline(name: str, seconds: float) -> Row:
    result = search(name, RefOverlay, 1, seconds)
    if result.length:
        raise SystemExit(f"{name} fails on the correct implementation")
    return f"{name}, in process", result.checked_calls, "", result.seconds, result.seconds


def run(given: Namespace) -> None:
    depth, seconds = ("default", 1) if given.sample else ("deep", 4)
    baselines = [_baseline(name, seconds) for name in BASELINES]
    rates = [checked / elapsed for _, checked, _, elapsed, _ in baselines]
    heads = "checked calls", "`calls`", "seconds", "processor seconds", "checked calls a second"
    table("Rate", ("search", *heads, "against textbook / tuned"), (
        (*row, rate := row[1] / row[3], " / ".join(f"{figure(rate / other)}x" for other in rates))
        for row in (_whole_command(depth), _hypothesis_phase(depth), *baselines)
    ))  # fmt: skip
