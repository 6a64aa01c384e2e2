"""The Hypothesis machine: a rule for each operation, with arguments drawn from its strategy."""

import warnings
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from hypothesis import HealthCheck, Phase, Verbosity, seed, settings, strategies
from hypothesis.configuration import set_hypothesis_home_dir, storage_directory
from hypothesis.errors import Flaky
from hypothesis.stateful import (
    RuleBasedStateMachine,
    precondition,
    rule,
    run_state_machine_as_test,
)

from handlecheck.collector import sparing_the_old
from handlecheck.engine.campaign import Campaign
from handlecheck.engine.plan import Verdict
from handlecheck.engine.planner import Planner
from handlecheck.storage import cache_dir
from handlespec.core.calls import Call, Op
from handlespec.core.strategies import CallMaker

_CALLS_IN_A_TRACE = 40
#: Sound only in the cases that are written for them.
_NOT_DRAWN = ("end", "fail", "inspect")
_MACHINE = strategies.runner()


def machine_for(
    campaign: Campaign, check: Callable[[Planner], None]
) -> type[RuleBasedStateMachine]:
    """`check` is given each trace at its end, and raises `AssertionError` if that fails."""
    oracle = campaign.oracle
    offers = [target.offer for target in oracle.targets]
    dtypes = set(oracle.guides[0].dtypes).intersection(*(offer.dtypes for offer in offers))
    accepts = frozenset.intersection(*(offer.accepts for offer in offers))
    offered = {op for offer in offers for op in offer.ops}

    class Lockstep(RuleBasedStateMachine):
        def __init__(self) -> None:
            super().__init__()
            self.trace = campaign.begin()

        def teardown(self) -> None:
            check(self.trace)

    def rule_for(op: Op) -> Any:
        def maker(machine: Lockstep) -> CallMaker:
            return CallMaker(op, machine.trace.world, dtypes, accepts)

        def make(machine: Lockstep, call: Call) -> None:
            if machine.trace.add(call):
                machine.trace.probe()

        make.__name__ = make.__qualname__ = f"call_{op.name}"
        made = rule(call=_calls(maker))(make)
        return precondition(lambda machine: maker(machine).can_call)(made)

    family = oracle.guides[0].family
    ops = [op for op in family.ops.values() if op.name in offered or op not in family.own_ops]
    rules = {f"call_{op.name}": rule_for(op) for op in ops if op.name not in _NOT_DRAWN}
    return type("Lockstep", (Lockstep,), rules)


@strategies.composite
def _calls(draw: strategies.DrawFn, maker: Callable[[Any], CallMaker]) -> Call:
    return maker(draw(_MACHINE)).call(draw)


def search(shard: int, campaign: Campaign) -> str:
    """Until Hypothesis has seen a failure that is new. Replay has shrunk it by then."""
    known = len(campaign.triage.failed)

    def check(trace: Planner) -> None:
        verdicts: list[Verdict] = []
        campaign.submit(trace, verdicts.append)
        campaign.settle()
        if len(campaign.triage.failed) > known and not all(each.passed for each in verdicts):
            raise _Found

    machine = machine_for(campaign, check)
    options = settings(
        settings.get_profile("default"),
        max_examples=campaign.options.effort.examples,
        stateful_step_count=_CALLS_IN_A_TRACE,
        phases=[Phase.generate],
        database=None,
        deadline=None,
        derandomize=False,
        verbosity=Verbosity.quiet,
        report_multiple_bugs=False,
        suppress_health_check=list(HealthCheck),
    )
    before = storage_directory(intent_to_write=False)
    set_hypothesis_home_dir(cache_dir() / "hypothesis")  # And not the user's folder.
    try:
        factory: Any = seed(campaign.options.seed * 1000 + shard)(lambda: machine())
        # A failure may not come again, now that the search steers round it.
        with suppress(_Found), sparing_the_old(), warnings.catch_warnings():
            # Hypothesis asks the collector who holds its generator, and that holder is now hidden.
            warnings.filterwarnings("ignore", "It looks like `register_random`")
            run_state_machine_as_test(factory, settings=options)
    except Flaky as error:
        # Hypothesis takes an error that does not come again for a flaky test.
        for cause in getattr(error, "exceptions", ()):
            if not isinstance(cause, _Found):
                raise cause from None
    finally:
        set_hypothesis_home_dir(str(getattr(before, "path", before)))
    return f"Hypothesis, any shape, type and content: {campaign.spent:,} calls"


class _Found(AssertionError):
    """The triage has the finding."""
