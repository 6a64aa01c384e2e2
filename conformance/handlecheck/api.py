"""What the functions at the top of the package do."""

import atexit
import os
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any

lazy from hypothesis.stateful import RuleBasedStateMachine

from handlecheck.engine.campaign import Campaign
from handlecheck.engine.finding import Finding
from handlecheck.engine.planner import Planner
from handlecheck.options import DEPTHS, Options
from handlecheck.oracles.choice import oracle_for
from handlecheck.report.model import AGREES, Report
from handlecheck.report.summary import report_text
from handlecheck.report.text import finding_text
from handlecheck.runs import run_diff, run_test
from handlespec.core.caller import END
from handlespec.core.errors import unknown
lazy from handlecheck.sources.stateful import machine_for


@dataclass(frozen=True)
class Result:
    #: "agrees", "differs" or "could not check".
    verdict: str
    #: One for each cause.
    findings: list[Finding]
    #: What a pass says nothing about.
    unchecked: list[str]
    seed: int
    #: As the command prints it.
    text: str

    def __bool__(self) -> bool:
        """So that `assert check(...)` cannot pass by mistake."""
        return self.verdict == AGREES

    def __str__(self) -> str:
        return self.text


def check(impl: str | type[Any], against: str | None, depth: str, seed: int | None) -> Result:
    if depth not in DEPTHS:
        raise unknown("depth", depth, DEPTHS)
    seed = int.from_bytes(os.urandom(3)) if seed is None else seed
    run = run_test(impl, against, Options(DEPTHS[depth], seed=seed))
    findings, text = [head for head, _ in run.groups()], report_text(Report("test", [run], seed))
    return Result(run.verdict, findings, run.unchecked, seed, text)


def state_machine(impl: str | type[Any], against: str | None) -> type[RuleBasedStateMachine]:
    stack = ExitStack()
    atexit.register(stack.close)
    campaign = Campaign(oracle_for(impl, against, Options(), stack)[0], Options())

    def check_trace(trace: Planner) -> None:
        __tracebackhide__ = True
        failure = next(campaign.replayer.failures([*trace.proposed, END], probing=True), None)
        if finding := failure and campaign.triage.add(failure):
            raise AssertionError(finding_text(finding))

    return machine_for(campaign, check_trace)


def unaccepted_changes(
    old: str, new: str, accept: str | os.PathLike[str] | None, objects: int
) -> str:
    run = run_diff(old, new, Options(objects=objects), Path(accept) if accept else None)
    return "" if run.verdict == AGREES else report_text(Report("diff", [run]))
