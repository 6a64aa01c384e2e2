"""Checked calls a second on `handleimpl`'s `ref-overlay`. A call and its probes count as one."""

import time
from argparse import Namespace

from handlecheck.driver.builtin.handle import RefOverlay

from .baselines.searches import BASELINES, search
from .measure import figure, table
from .native import run_handlecheck

_TARGET = "ctypes:ref-overlay"

Row = tuple[str, int, float]
"""A name, checked calls, and seconds of processor time."""


def _whole_command(*options: str) -> Row:
    _, timing, checked_calls, _ = run_handlecheck(_TARGET, 1, *options)
    return f"`{' '.join(['handlecheck test', *options])}`", checked_calls, timing.busy


def _baseline(name: str, seconds: float) -> Row:
    start = time.process_time()
    result = search(name, RefOverlay, 1, seconds)
    if result.length:
        raise SystemExit(f"{name} fails on the correct implementation")
    return f"{name}, in process", result.checked_calls, time.process_time() - start


def run(given: Namespace) -> None:
    depth = "default" if given.sample else "deep"
    baselines = [_baseline(name, 1 if given.sample else 4) for name in BASELINES]
    rates = [checked / seconds for _, checked, seconds in baselines]
    _whole_command("--depth", depth, "-k", "every_transition")  # Warms the cache.
    runs = [(), ("-k", "wide")] + ([] if given.sample else [("--depth", depth)])
    heads = "checked calls", "processor seconds", "calls a second", "against textbook / tuned"
    table("Rate, of whole commands", ("search", *heads), (
        (*row, rate := row[1] / row[2], " / ".join(f"{figure(rate / other)}x" for other in rates))
        for row in (*(_whole_command(*options) for options in runs), *baselines)
    ))  # fmt: skip
