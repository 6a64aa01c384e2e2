"""A table's rows as a `transitions` machine. Its model is the `Context` of a call.

The library runs hooks round every event and transition, and logs each. No row has any, and they
cost more than a row does, so the two subclasses here leave them out.
"""

from collections.abc import Iterable
from typing import Any

from transitions import Event, EventData, Machine, Transition


class _RowTransition(Transition):
    def __init__(self, *args: Any, row: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.row, self.guards = row, row.guards

    def execute(self, event_data: Any) -> bool:
        ctx = event_data.model
        if self.guards and not ctx.meets(self.guards, event_data.kwargs):
            return False
        ctx.follow(self.row)
        if self.dest:
            ctx.state = self.dest
        return True


class _RowEvent(Event):
    def trigger(self, model: Any, *args: Any, **kwargs: Any) -> bool:
        """False if no row has this operation in the model's state."""
        event_data = EventData(None, self, self.machine, model, args, kwargs)
        for transition in self.transitions.get(model.state, ()):
            if transition.execute(event_data):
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
