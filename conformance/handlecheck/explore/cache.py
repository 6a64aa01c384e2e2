"""Graphs of the built-in specifications, kept on disk.

A user's own specification is explored afresh each time: it may depend on anything at all, and a
stale table would be a false pass.
"""

import hashlib
import io
import pickle
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache
from importlib.metadata import version
from pathlib import Path

import numpy as np

import handlespec
from handlecheck.explore.explorer import explore
from handlecheck.explore.graph import Graph
from handlecheck.storage import cache_dir, write_atomically
from handlespec import InputError, Spec
from handlespec.catalog import specs_of
from handlespec.core import limits
from handlespec.core.family import Family, Slice
from handlespec.core.step import Step

_ARRAYS = ("next", "turn", "step", "end", "renamed", "repainted", "subject")
_KEPT_BYTES = 2 << 30


def slices_of(family: Family, objects: int, reach: float = 1) -> list[Slice]:
    """`reach` scales the number of states at which a slice that does not close is cut off."""
    if not 1 <= objects <= limits.OBJECTS_IN_SCOPE:
        raise InputError(
            f"--objects {objects} is outside the limits, 1 to {limits.OBJECTS_IN_SCOPE}"
        )
    return [
        replace(slice, states=min(int(slice.states * reach), limits.STATES_IN_SLICE))
        for slice in family.slices(objects)
    ]


def graphs_of(specs: Sequence[Spec], slices: Sequence[Slice], misuse: bool) -> Iterator[Graph]:
    return filter(None, (graph_of(specs, slice, misuse) for slice in slices))


def graph_of(specs: Sequence[Spec], slice: Slice, misuse: bool) -> Graph | None:
    family = specs[0].family
    if not all(spec in specs_of(family.name) for spec in specs):
        return explore(specs, slice, misuse)
    scope = [spec.name for spec in specs], slice.name, slice.scope, slice.states, misuse
    key = hashlib.sha256(repr((_sources(), scope, slice.calls, slice.starts)).encode()).hexdigest()
    path = cache_dir() / "graphs" / f"{key[:32]}.npz"
    # Whatever is wrong with the file, the remedy is the same. The zip format checks its bytes.
    with suppress(Exception):
        return _load(path, family, slice)
    if graph := explore(specs, slice, misuse):
        with suppress(InputError, OSError):
            write_atomically(path, _dump(graph))
            _evict_oldest(path.parent)
    return graph


@cache
def _sources() -> str:
    digest = hashlib.sha256(version("transitions").encode())
    for folder in (Path(handlespec.__file__).parent, Path(__file__).parent):
        for path in sorted(folder.rglob("*.py")):
            digest.update(path.read_bytes())
    return digest.hexdigest()


def _dump(graph: Graph) -> bytes:
    steps = [step.identity for step in graph.steps]
    rest = np.frombuffer(pickle.dumps((steps, graph.starts, graph.bound)), np.uint8)
    file = io.BytesIO()
    np.savez(file, rest=rest, **{name: getattr(graph, name) for name in _ARRAYS})
    return file.getvalue()


def _load(path: Path, family: Family, slice: Slice) -> Graph:
    with path.open("rb") as file, np.load(file) as stored:
        steps, starts, bound = pickle.loads(stored["rest"].tobytes())
        arrays = {name: stored[name] for name in _ARRAYS}
    steps = [Step(family.call(text), *rest) for text, *rest in steps]
    return Graph(family, slice, steps, starts, bound=bound, **arrays)


def _evict_oldest(folder: Path) -> None:
    total = 0
    for path in sorted(folder.glob("*.npz"), key=lambda path: -path.stat().st_mtime):
        total += path.stat().st_size
        if total > _KEPT_BYTES:
            path.unlink()
