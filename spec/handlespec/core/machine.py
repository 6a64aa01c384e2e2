"""A table's rows as a `transitions` machine. Its model is the `Context` of a call."""

from collections.abc import Iterable
from operator import methodcaller
from typing import Any

from transitions import EventData, Machine, Transition


class _RowTransition(Transition):
    """Skips the hooks that no row has, and the logging of each, which cost more than a row."""

    conditions: list[Any]
    before: list[Any]

    def execute(self, event_data: EventData) -> bool:
        ctx = event_data.model
        for condition in self.conditions:
            if not condition.func(ctx):
                return False
        self.before[0](ctx)
        if self.dest:
            event_data.machine.set_state(self.dest, ctx)
        return True


class RowMachine(Machine):
    transition_cls = _RowTransition

    def __init__(self, states: list[str], edges: Iterable[tuple[Any, str, str]]) -> None:
        """Each edge is a row, a source and a target."""
        super().__init__(model=None, states=states, initial=None, auto_transitions=False)
        for row, source, target in edges:
            self.add_transition(
                row.op,
                source,
                None if target == source else target,
                conditions=[methodcaller("ask", guard) for guard in row.guards],
                before=methodcaller("follow", row),
            )
