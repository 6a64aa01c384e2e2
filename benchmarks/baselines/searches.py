"""Two ways to drive the lockstep from Hypothesis: as its manual teaches, and tuned by hand."""

import time
from collections.abc import Callable
from functools import cache
from itertools import product
from typing import Any, NamedTuple

from hypothesis import HealthCheck, Phase, Verbosity, given, seed, settings
from hypothesis import strategies as st
from hypothesis.errors import Flaky
from hypothesis.stateful import (
    Bundle,
    RuleBasedStateMachine,
    consumes,
    precondition,
    rule,
    run_state_machine_as_test,
)

from .lockstep import (
    HANDLES,
    INFOS,
    KINDS,
    OFFERS,
    Call,
    Disagreement,
    Lockstep,
    Model,
    System,
    is_allowed,
)

Begin = Callable[[], Lockstep]

#: The search goes on until time is up, and spends none on explaining or on a second fault.
_SETTINGS = settings(
    max_examples=10**9,
    phases=[Phase.generate, Phase.shrink],
    report_multiple_bugs=False,
    database=None,
    deadline=None,
    derandomize=False,
    verbosity=Verbosity.quiet,
    suppress_health_check=list(HealthCheck),
)
_MADE = list(product(KINDS, INFOS))


def _takers(model: Model, op: str) -> list[int]:
    handles = enumerate(model.handles)
    return [at for at, h in handles if is_allowed(op, h.state, h.is_managed, model.acquired)]


class _Textbook(RuleBasedStateMachine):
    """A bundle of handles, one rule for each call, and preconditions."""

    handles: Bundle[int] = Bundle("handles")

    def __init__(self, run: Lockstep) -> None:
        super().__init__()
        self.step, self.model = run.step, run.model

    @precondition(lambda self: len(self.model.handles) < HANDLES)
    @rule(target=handles, made=st.sampled_from(_MADE))
    def new(self, made: tuple[str, str]) -> int:
        self.step(Call("new", None, made))
        return len(self.model.handles) - 1

    @precondition(lambda self: bool(_takers(self.model, "manage")))
    @rule(data=st.data())
    def manage(self, data: st.DataObject) -> None:
        self.step(Call("manage", data.draw(st.sampled_from(_takers(self.model, "manage")))))

    @precondition(lambda self: bool(_takers(self.model, "allocate")))
    @rule(data=st.data())
    def allocate(self, data: st.DataObject) -> None:
        self.step(Call("allocate", data.draw(st.sampled_from(_takers(self.model, "allocate")))))

    @rule(handle=handles, offer=st.sampled_from(list(OFFERS)))
    def import_(self, handle: int, offer: str) -> None:
        self.step(Call("import_", handle, offer))

    @rule(handle=handles, offer=st.sampled_from(list(OFFERS)))
    def can_import(self, handle: int, offer: str) -> None:
        self.step(Call("can_import", handle, offer))

    @rule(handle=consumes(handles))
    def destroy(self, handle: int) -> None:
        self.step(Call("destroy", handle))

    @rule()
    def cycle(self) -> None:
        self.step(Call("release" if self.model.acquired else "acquire"))


def textbook(begin: Begin, random_seed: int) -> None:
    machine: Any = seed(random_seed)(lambda: _Textbook(begin()))
    run_state_machine_as_test(machine, settings=_SETTINGS)


@cache
def _menu(acquired: bool, *handles: tuple[str, bool]) -> list[Call]:
    """The allowed calls, each as often as it weighs. The weights were set knowing the faults."""
    menu = [Call("new", None, made) for made in _MADE] * 3 * (len(handles) < HANDLES)
    menu += [Call("release" if acquired else "acquire")] * 10
    for at, (state, is_managed) in enumerate(handles):
        weights = {
            Call("manage", at): 24 if is_managed else 1,
            Call("allocate", at): 24 if state == "running" else 4,
            Call("destroy", at): 1,
            **{Call("import_", at, offer): 1 if offer == "foreign" else 3 for offer in OFFERS},
            **{Call("can_import", at, offer): 1 for offer in OFFERS},
        }
        for call, weight in weights.items():
            menu += [call] * weight * is_allowed(call.op, state, is_managed, acquired)
    return menu


def tuned(begin: Begin, random_seed: int) -> None:
    """One draw for a whole sequence. A zero makes no call, so that shrinking can drop one."""

    @seed(random_seed)
    @_SETTINGS
    @given(st.binary(min_size=50, max_size=50))
    def play(choices: bytes) -> None:
        run = begin()
        model = run.model
        for choice in filter(None, choices):
            menu = _menu(model.acquired, *[(h.state, h.is_managed) for h in model.handles])
            run.step(menu[(choice - 1) % len(menu)])

    play()


BASELINES = {"textbook Hypothesis": textbook, "tuned Hypothesis": tuned}


class Result(NamedTuple):
    seconds: float
    checked_calls: int
    #: The length of the shrunk trace as handlecheck would write it, or None if time ran out.
    length: int | None


class _TimeIsUp(BaseException):
    pass


def search(baseline: str, adapter: Any, random_seed: int, seconds: float) -> Result:
    system, start, checked = System(adapter), time.perf_counter(), 0
    last = Lockstep(system)

    def begin() -> Lockstep:
        nonlocal last, checked
        checked += len(last.calls)
        if time.perf_counter() - start > seconds:
            raise _TimeIsUp
        last = Lockstep(system)
        return last

    length = None
    try:
        BASELINES[baseline](begin, random_seed)
    except Disagreement as failure:
        (calls,) = failure.args
        length = len(calls) + 1 + any(call.argument in OFFERS for call in calls)  # map, buffer
    except _TimeIsUp, Flaky:  # what Hypothesis makes of an example that is cut short
        if time.perf_counter() - start < seconds:
            raise
    return Result(time.perf_counter() - start, checked, length)
