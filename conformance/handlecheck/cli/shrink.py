"""`handlecheck shrink`: each failing trace of a file, made as short as it can be."""

import sys
from argparse import Namespace
from collections.abc import Iterator
from contextlib import ExitStack
from itertools import zip_longest
from pathlib import Path

from handlecheck.cli import AGREES, COULD_NOT_CHECK, DIFFERS
from handlecheck.engine.campaign import Campaign
from handlecheck.engine.finding import Finding
from handlecheck.engine.oracle import Oracle
from handlecheck.engine.shrink import shrink
from handlecheck.model.anchors import anchored
from handlecheck.options import Options
from handlecheck.oracles.choice import oracle_for
from handlecheck.report.traces import save_trace, trace_text
from handlespec import InputError
from handlespec.core.calls import Call
from handlespec.core.traces import Trace, read_traces


def run(given: Namespace) -> int:
    path, traces, failing = Path(given.file), 0, 0
    options = Options(misuse=True, timeout=given.call_timeout)
    unchecked: list[str] = []
    with ExitStack() as stack:
        oracle, _ = oracle_for(given.impl, given.against, options, stack)
        replayer = Campaign(oracle, options).replayer
        for trace in read_traces(path, oracle.family):
            traces += 1
            calls = anchored(trace.lines, oracle.guides[0])
            if failure := next(replayer.failures(calls), None):
                failing += 1
                replayer.executor.expect(failure.symptom.actual)
                finding = Finding.of(shrink(replayer, failure), [])
                print(trace_text(finding))
                if given.save_traces:
                    save_trace(finding, Path(given.save_traces))
            elif oracle.trusts_guides:
                unchecked += _passed_over(path, trace, calls, oracle)
    if not traces:
        raise InputError(f"{path}: there is no call to run")
    for complaint in unchecked:
        print(complaint, file=sys.stderr)
    if unchecked and not failing:
        return COULD_NOT_CHECK
    if not failing:
        print(
            f"{path}: nothing fails on {given.impl}, so there is nothing to shrink", file=sys.stderr
        )
    return DIFFERS if failing else AGREES


def _passed_over(path: Path, trace: Trace, calls: list[Call], oracle: Oracle) -> Iterator[str]:
    """A trace that agreed only because a call was passed over has not been checked."""
    steps = oracle.plan(calls, probing=False).steps
    for line, call, step in zip_longest(trace.lines, calls, steps):
        if not step and steps and steps[-1].fatal:
            return
        if not step or step.call != call:
            reason = f"{oracle.guides[0].name} lacks this call or leaves it undefined"
            if block := line.call.shown_block:
                reason = f"no earlier outcome shows the block of {block}, or {reason}"
            yield f"{path}:{line.number}: {reason}"
            return
