"""A table's rows as a `transitions` machine. Its model is the `Context` of a call.

The library runs hooks round every event and transition, and logs each. No row has any, and they
cost more than a row does, so the two subclasses here leave them out, and pass the model bare.
"""

from collections.abc import Iterable
from typing import Any

from transitions import Event, Machine, Transition


class _RowTransition(Transition):
    def __init__(self, *args: Any, row: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.row, self.guards = row, row.guards

    def execute(self, ctx: Any) -> bool:
        if self.guards and not ctx.meets(self.guards):
            return False
        ctx.follow(self.row)
        if self.dest:
            ctx.state = self.dest
        return True


class _RowEvent(Event):
    def trigger(self, model: Any, *args: Any, **kwargs: Any) -> bool:
        """False if no row has this operation in the model's state."""
        for transition in self.transitions.get(model.state, ()):
            if transition.execute(model):
                return True
        return False


class RowMachine(Machine):
    event_cls = _RowEvent
    transition_cls = _RowTransition

    def __init__(self, states: list[str], edges: Iterable[tuple[Any, str, str]]) -> None:
        """Each edge is a row, a source and a target."""
        super().__init__(model=None, states=states, initial=None, auto_transitions=False)
        for row, source, target in edges:
            self.add_transition(row.op, source, None if target == source else target, row=row)
