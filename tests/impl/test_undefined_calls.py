"""Where the C++ would use a dead object or a bad index, the library must raise."""

from collections.abc import Iterator
from fnmatch import fnmatch

import numpy as np
import pytest

from handlecheck.engine.replay import play
from handlecheck.model.cache import graphs_of, scopes_of
from handlecheck.targets.target import Target
from handleimpl.acl.regions import Region
from handlespec import Spec, built_in
from handlespec.core.calls import Call
from handlespec.core.outcomes import ends_trace
from handlespec.core.table import UNDEFINED
from handlespec.core.traces import Trace

#: Rows where it may go on as C does: bytes next to a block, and what only the driver touches.
_SILENT = (
    "buffer.*", "caller.*", "layout.*", "handle.copy-*", "handle.device-*",
    "handle.*-wrong-length", "handle.view-map-orphan", "tensor.*-outside",
    "tensor.subtensor-negative", "handler.map-*", "handler.resizable-*",
)  # fmt: skip
_WAYS_TO_A_STEP, _REACH = 8, 0.1


def _undefined_traces(spec: Spec) -> Iterator[tuple[str, list[Call]]]:
    for graph in graphs_of([spec], scopes_of(spec.family, 2, _REACH), misuse=False):
        tree = graph.tree()
        for number, step in enumerate(graph.steps):
            if step.status == UNDEFINED and not any(fnmatch(step.rows[-1], s) for s in _SILENT):
                edges = np.argwhere(graph.step[0] == number)
                for state, call in edges[:: len(edges) // _WAYS_TO_A_STEP + 1].tolist():
                    yield step.rows[-1], graph.path(tree, state, call)


def _silent_traces(name):
    with Target(f"ctypes:{name}", in_process=True) as target:
        for row, calls in _undefined_traces(built_in(name)):
            session = play(target, calls)
            if session.lines[-1].call == calls[-1] and not ends_trace(session.replies[-1]):
                yield str(Trace(row, session.lines))


@pytest.mark.parametrize("name", ["sample", "acl-18.05", "acl-24.11", "acl-aux", "workmem-legacy"])
def test_an_undefined_call_raises(name):
    assert next(_silent_traces(name), None) is None


def test_a_region_that_outlives_its_owner_in_silence_is_noticed(monkeypatch):
    monkeypatch.setattr(Region, "buffer", lambda self: self.address)
    assert next(_silent_traces("acl-18.05"), None)
