"""`handlecheck shrink`: each failing trace of a file, made as short as it can be."""

import sys
from argparse import Namespace
from collections.abc import Iterator
from itertools import zip_longest
from pathlib import Path

from handlecheck.cli import AGREES, COULD_NOT_CHECK, DIFFERS
from handlecheck.compare.lockstep import Conformance, Lockstep
from handlecheck.engine.finding import Finding
from handlecheck.engine.shrink import shrink
from handlecheck.laws.search import lawfulness
from handlecheck.model.failure import Oracle
from handlecheck.report.traces import save_trace, trace_text
from handlecheck.search.check import same_family
from handlecheck.specs import LAWS, load_spec
from handlecheck.targets.target import Target
from handlespec import InputError
from handlespec.core.traces import Trace, read_traces


def _oracle(against: str, target: Target) -> Oracle:
    if against == LAWS:
        return lawfulness(target)
    same_family(spec := load_spec(against), target)
    return Conformance(spec, target, misuse=True)


def _passed_over(path: Path, trace: Trace, run: Lockstep) -> Iterator[str]:
    """A trace that agreed only because a call was passed over has not been checked."""
    for line, made in zip_longest(trace.lines, run.dialogue.calls):
        if line.call != made and (made or not run.over):
            reason = f"{run.spec.name} lacks this call or leaves it undefined"
            if line.call.shown_block:
                reason = (
                    f"no earlier outcome shows the block of {line.call.shown_block}, or {reason}"
                )
            yield f"{path}:{line.number}: {reason}"
            return


def run(given: Namespace) -> int:
    path, traces, failing = Path(given.file), 0, 0
    unchecked: list[str] = []
    with Target(given.impl, given.call_timeout) as target:
        oracle = _oracle(given.against or target.offer.spec or LAWS, target)
        for trace in read_traces(path, target.offer.family):
            traces += 1
            if failure := next(oracle.failures(trace.calls), None):
                failing += 1
                target.expect(failure.symptom.actual)
                finding = Finding.of(shrink(oracle, failure), [])
                print(trace_text(finding))
                if given.save_traces:
                    save_trace(finding, Path(given.save_traces))
            elif isinstance(oracle, Conformance):
                unchecked += _passed_over(path, trace, oracle.last)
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
