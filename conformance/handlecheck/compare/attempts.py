"""The many short traces that shrinking proposes, tried a batch at a time.

They differ in a call or two, and nearly all pass. So they form a tree, in which the specification
takes each step once, and no trace is sent again once it is known how it goes.
"""

from collections.abc import Callable, Iterable, Iterator
from itertools import accumulate, chain, islice

from handlecheck.compare.batch import failure_seen, verdicts
from handlecheck.model.failure import Failure, Oracle
from handlecheck.targets.target import Chore, Target
from handlespec import Spec
from handlespec.core.caller import END
from handlespec.core.calls import Call
from handlespec.core.outcomes import LEAK, OK
from handlespec.core.step import Step
from handlespec.core.table import DEFINED
from handlespec.core.world import World, Writes, commit

Plan = Callable[[World, Call], tuple[Step, Writes] | None]
"""The step that a call takes, or None if it is passed over."""

#: Each step keeps a world, which would make a long trace dear.
_LONGEST = 80
_MOST_STEPS = 20_000
_FIRST_BATCH, _LARGEST_BATCH = 4, 32
_OPENING = Step(END, OK, DEFINED, ())


class _Trace:
    __slots__ = ("before", "failure", "longer", "passes", "steps", "text", "world")

    def __init__(
        self, before: "_Trace | None", steps: tuple[Step, ...], text: str, world: World
    ) -> None:
        self.before, self.steps, self.text, self.world = before, steps, text, world
        self.longer: dict[str, _Trace] = {}
        self.passes = False
        self.failure: Failure | None = before.failure if before else None


class Attempts:
    def __init__(self, oracle: Oracle, spec: Spec, target: Target, plan: Plan) -> None:
        """`oracle` runs, one at a time, the traces that cannot go in a batch."""
        self._oracle, self._spec, self._target, self._plan = oracle, spec, target, plan
        self._forget()

    def __call__(self, candidates: Iterable[list[Call]]) -> Iterator[tuple[list[Call], Failure]]:
        rest, size = iter(candidates), _FIRST_BATCH
        waiting: list[tuple[list[Call], _Trace | None]] = []

        def plan_more() -> bool:
            if self._steps > _MOST_STEPS:
                self._forget()
            waiting.extend((calls, self._trace(calls)) for calls in islice(rest, size))
            return bool(waiting)

        while not self._target.dies and (waiting or plan_more()):
            batch, waiting[:] = waiting[:], ()
            traces = [trace for _, trace in batch]
            size = min(2 * size, _LARGEST_BATCH) if all(traces) else 1
            # The longer all has passed, the less likely it is that looking ahead is wasted.
            self._run(traces, plan_more if size > 2 * _FIRST_BATCH else None)
            for calls, trace in batch:
                if trace and trace.failure:
                    yield calls, trace.failure
                elif not (trace and trace.passes):
                    yield from Oracle.attempts(self._oracle, [calls])
        yield from Oracle.attempts(self._oracle, chain((calls for calls, _ in waiting), rest))

    def _forget(self) -> None:
        self._empty, self._steps = _Trace(None, (_OPENING,), "trace\n", {}), 0
        self._empty.passes = True

    def _trace(self, calls: list[Call]) -> _Trace | None:
        if len(calls) > _LONGEST:
            return None
        before = trace = self._empty
        for call in calls:
            if not (longer := trace.longer.get(call.text) or self._extended(trace, call)):
                return None
            before, trace = trace, longer
            if call is END:
                break
        # The last call is the one that shows the fault. Without it there is nothing to try.
        return self._empty if trace is before else trace

    def _extended(self, trace: _Trace, call: Call) -> _Trace | None:
        """None for a call that depends on the replies, or that would cost a process."""
        if call.shown_block:
            return None
        longer, world = trace, trace.world
        if planned := self._plan(world, call):
            step, writes = planned
            if step.fatal:
                return None
            if writes:
                commit(world := world.copy(), writes)
            longer = _Trace(trace, (*trace.steps, step), f"{trace.text}{call.text}\n", world)
        self._steps += 1
        trace.longer[call.text] = longer
        return longer

    def _run(self, batch: list[_Trace | None], meanwhile: Chore) -> None:
        traces = [
            each for each in dict.fromkeys(batch) if each and not (each.passes or each.failure)
        ]
        if not traces:
            return
        target, text = self._target, "".join([trace.text for trace in traces])
        steps = [step for trace in traces for step in trace.steps]
        replies, death = target.connection.ask(text, len(steps), target.patience, meanwhile)
        target.dies |= bool(death)
        bounds = accumulate((len(trace.steps) for trace in traces), initial=0)
        judged = verdicts(steps, replies, bounds, target.offer.observes_heap)
        for trace, (start, stop, agreed, judge) in zip(traces, judged, strict=False):
            if agreed:
                while trace.before and not trace.passes:
                    trace.passes, trace = True, trace.before
            elif replies[stop - 1] != LEAK:  # That takes a second run to tell.
                seen = steps[start:stop], replies[start:stop]
                trace.failure = failure_seen(self._spec, *seen, judge.why)
