"""Where the C++ would use a dead object or a bad index, the library must raise."""

from collections.abc import Iterable, Iterator
from fnmatch import fnmatch

import numpy as np

from handlecheck.compare.dialogue import Dialogue
from handlecheck.model.cache import graphs_of, scopes_of
from handlecheck.targets.target import Target
from handlespec import Spec, built_in
from handlespec.core.calls import Call
from handlespec.core.outcomes import ends_trace
from handlespec.core.table import UNDEFINED
from handlespec.core.traces import Trace

#: Rows where it may go on as C does: bytes next to a block, and what only the driver touches.
_SILENT = (
    "buffer.*", "caller.*", "layout.*", "handle.copy-*", "handle.view-map-orphan",
    "tensor.*-outside", "tensor.subtensor-negative", "handler.map-*", "handler.resizable-*",
)  # fmt: skip
_WAYS_TO_A_STEP = 8


def _undefined_traces(spec: Spec, reach: float) -> Iterator[tuple[str, list[Call]]]:
    for graph in graphs_of([spec], scopes_of(spec.family, 2, reach), misuse=False):
        tree = graph.tree()
        for number, step in enumerate(graph.steps):
            if step.status == UNDEFINED and not any(fnmatch(step.rows[-1], s) for s in _SILENT):
                edges = np.argwhere(graph.step[0] == number)
                for state, call in edges[:: len(edges) // _WAYS_TO_A_STEP + 1].tolist():
                    yield step.rows[-1], graph.path(tree, state, call)


def raises_where_undefined(spec_names: Iterable[str], reach: float) -> None:
    for name in spec_names:
        with Target(f"ctypes:{name}", in_process=True) as target:
            for row, calls in _undefined_traces(built_in(name), reach):
                dialogue = Dialogue(target)
                for call in calls:
                    dialogue.add(call)
                dialogue.flush()
                if not ends_trace(dialogue.replies[-1]):
                    raise AssertionError(f"{name}, {row}:\n{Trace(row, dialogue.lines)}")
