"""Conformance checks for tensor memory handles. `docs/api.md` describes these functions."""

import os
from typing import Any, Literal

lazy from hypothesis.stateful import RuleBasedStateMachine

lazy from handlecheck import api

__all__ = ["assert_no_unaccepted_changes", "check", "state_machine"]


def check(
    impl: str | type[Any],
    against: str | None = None,
    depth: Literal["quick", "default", "deep"] = "default",
    *,
    seed: int | None = None,
) -> api.Result:
    """`handlecheck test`, from Python. `impl` is a target's text or an adapter class."""
    return api.check(impl, against, depth, seed)


def state_machine(impl: str | type[Any], against: str | None = None) -> type[RuleBasedStateMachine]:
    """A Hypothesis machine with a rule for each operation. A difference raises `AssertionError`."""
    return api.state_machine(impl, against)


def assert_no_unaccepted_changes(
    old: str, new: str, accept: str | os.PathLike[str] | None = None, objects: int = 2
) -> None:
    """`handlecheck diff OLD NEW --accept FILE`, for a test of your own."""
    __tracebackhide__ = True
    if complaint := api.unaccepted_changes(old, new, accept, objects):
        raise AssertionError(complaint)
