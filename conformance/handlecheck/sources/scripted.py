"""Sources whose calls are written down: by the user, or by the family."""

from collections.abc import Iterable, Sequence
from functools import partial

from handlecheck.engine.campaign import Campaign
from handlecheck.engine.plan import Verdict
from handlecheck.engine.steering import Steering
from handlecheck.model.anchors import anchored
from handlespec.core.caller import END
from handlespec.core.calls import Call
from handlespec.core.traces import Line, Trace, scenarios_of

#: Allocations are made to fail this many at a time, until a trace has no more.
_FAILURES_AT_ONCE, _MOST_FAILURES = 4, 400
#: Probing every object after every call would make a longer trace's cost quadratic.
_LONGEST_PROBED = 200
_PUT_IN = 16


def kept_traces(traces: Sequence[Trace], campaign: Campaign) -> str:
    for trace in traces:
        calls = anchored(trace.lines, campaign.oracle.guides[0])
        campaign.run(calls, probing=False)
        _account_for(trace, calls, campaign)
        if len(calls) <= _LONGEST_PROBED:
            campaign.run(calls, probing=True)
    return f"kept traces: {campaign.spent:,} calls"


def _account_for(trace: Trace, calls: list[Call], campaign: Campaign) -> None:
    """Or a pass could mean that half of an application never ran."""
    oracle, statistics = campaign.oracle, campaign.statistics
    ((plan, replies),) = campaign.replayer.run([oracle.plan(calls, False, Steering())])
    #: The line of each step so far. Under the laws a few steps, such as `unmap`, are put in.
    numbers: list[int] = []
    left_out = []
    for line, call in zip(trace.lines, calls, strict=True):
        ahead = [step.call for step in plan.steps[len(numbers) : len(numbers) + _PUT_IN + 1]]
        if call in ahead[: 1 if oracle.trusts_guides else None]:
            numbers += [line.number] * (ahead.index(call) + 1)
        elif call is not END:
            left_out.append(line.number)
    if left_out:
        calls_of = f"{len(left_out):,} calls of the trace {trace.name}"
        statistics.unchecked.add(f"{calls_of}, the first on line {left_out[0]}")
    if oracle.is_diff:
        met = "meets no change"
        for at, symptom, *_ in oracle.judge(plan, replies, whole=True).deviations[:1]:
            change = f"{symptom.op} gives {symptom.actual} (before: {symptom.expected})"
            met = f"meets a change on line {(numbers[at:] or numbers)[0]}: {change}"
        statistics.remarks.append(f"the trace {trace.name} {met}")


def scenarios(campaign: Campaign) -> str:
    oracle = campaign.oracle
    for trace in scenarios_of(oracle.family):
        campaign.run(anchored(trace.lines, oracle.guides[0]))
    if oracle.contract:
        for calls in _read(campaign, oracle.contract.scenarios()):
            campaign.run(calls)
    return f"scenarios: {campaign.spent:,} calls"


def allocation_failures(campaign: Campaign) -> str | None:
    """Each allocation of a tensor's storage fails in turn, or at depth each allocation at all."""
    oracle, refused = campaign.oracle, 0
    if not all("failures" in target.offer.accepts for target in oracle.targets):
        return None

    def fail_from(first: int, size: int, life: list[Call]) -> None:
        for nth in range(first, first + _FAILURES_AT_ONCE):
            fail = oracle.family.call(f"fail size={size} nth={nth}")
            campaign.run([fail, *life], then=partial(note, nth, size, life))

    def note(nth: int, size: int, life: list[Call], verdict: Verdict) -> None:
        nonlocal refused
        refused += verdict.out_of_memory
        if verdict.out_of_memory:
            further[size, tuple(life)] = (nth - 1) // _FAILURES_AT_ONCE * _FAILURES_AT_ONCE + 1

    further: dict[tuple[int, tuple[Call, ...]], int] = {}
    for life in _read(campaign, oracle.family.lives()):
        sizes = [call.described_bytes for call in life if call.described_bytes]
        for size in {min(sizes, default=1), *([1] if campaign.options.effort.fails_all else [])}:
            fail_from(1, size, life)
    campaign.settle()
    while further and not campaign.stopped:
        rounds, further = further, {}
        for (size, calls), first in rounds.items():
            if first < _MOST_FAILURES:
                fail_from(first + _FAILURES_AT_ONCE, size, list(calls))
        campaign.settle()
    if not refused:
        campaign.statistics.unchecked.add("allocation failure, as no allocation could be refused")
    return f"allocations made to fail, each in turn: {refused:,}"


def repetition(campaign: Campaign) -> str | None:
    """Ordinary lives again and again, for a leak too rare to be told from a cache elsewhere."""
    lives = list(_read(campaign, campaign.oracle.family.lives()))
    if not lives or campaign.triage.failed:
        return None
    count = campaign.options.effort.repeats // len(lives)
    for life in lives:
        campaign.triage.soak([*(call for call in life if not call.op.access), END], count)
    return f"ordinary lives, repeated for rare leaks: {len(lives)}, up to {count:,} times each"


def _read(campaign: Campaign, traces: Iterable[Sequence[str]]) -> Iterable[list[Call]]:
    oracle = campaign.oracle
    for texts in traces:
        if campaign.stopped:
            return
        yield anchored([Line(oracle.family.call(text)) for text in texts], oracle.guides[0])
