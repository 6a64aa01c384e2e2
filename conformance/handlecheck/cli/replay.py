"""`handlecheck replay`: the traces, with an implementation's outcomes, on standard output."""

import sys
from argparse import Namespace
from pathlib import Path

from handlecheck.cli import AGREES, DIFFERS
from handlecheck.engine.replay import replay
from handlecheck.report.text import plural, replay_text
from handlecheck.targets.target import Target
from handlespec import InputError
from handlespec.core.traces import Trace, read_traces


def run(given: Namespace) -> int:
    traces = wrong = outcomes = 0
    with Target(given.impl, given.call_timeout, given.in_process) as target:
        for path in map(Path, given.files):
            before = traces
            for trace in read_traces(path, target.offer.family):
                traces += 1
                outcomes += sum(line.outcome is not None for line in trace.lines)
                result = replay(target, trace.lines, path)
                print(Trace(trace.name, result.lines))
                if result.differs_at is not None:
                    wrong += 1
                    print(replay_text(path, trace, result), file=sys.stderr)
            if traces == before:
                raise InputError(f"{path}: there is no call to run")
    verdict = f"{wrong} differing" if outcomes else "with no written outcome to compare"
    print(f"{plural(traces, 'trace')} replayed, {verdict}", file=sys.stderr)
    return DIFFERS if wrong else AGREES
