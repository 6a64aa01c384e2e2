"""Graphs of the built-in specifications, kept on disk.

A user's own specification is explored afresh each time: it may depend on anything at all, and a
stale table would be a false pass.
"""

import fnmatch
import hashlib
import os
import threading
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache
from importlib.util import find_spec
from io import FileIO
from pathlib import Path
from typing import Any, cast
lazy import multiprocessing
lazy from multiprocessing.process import BaseProcess

import handlespec
from handlecheck.model.cells import Ints
from handlecheck.model.explorer import explore
from handlecheck.model.graph import Graph
from handlecheck.model.odds import odds_of
from handlecheck.model.plain import from_bytes, to_parts
from handlecheck.storage import cache_dir, is_trusted, write_atomically
from handlespec import InputError, Spec
from handlespec.catalog import specs_for
from handlespec.core import limits
from handlespec.core.family import Family
from handlespec.core.scope import Scope
from handlespec.core.step import Step

_FIELDS = ("starts", "bound", "next", "turn", "step", "end", "renamed", "repainted", "subject")
_KEPT_BYTES = 2 << 30
#: More than a checksum needs, so that the arrays after it stay aligned.
_CHECKSUM_BYTES = 16


_WORKERS: dict[str, BaseProcess] = {}


def scopes_of(family: Family, objects: int, reach: float = 1) -> list[Scope]:
    """`reach` scales the number of states at which a scope that does not close is cut off."""
    if not 1 <= objects <= limits.OBJECTS_IN_SCOPE:
        raise InputError(
            f"--objects {objects} is outside the limits, 1 to {limits.OBJECTS_IN_SCOPE}"
        )
    return [
        replace(scope, states=min(int(scope.states * reach), limits.STATES_IN_SCOPE))
        for scope in family.scopes(objects)
    ]


def graphs_of(specs: Sequence[Spec], scopes: Sequence[Scope], misuse: bool) -> Iterator[Graph]:
    return filter(None, (graph_of(specs, scope, misuse) for scope in scopes))


def graph_of(specs: Sequence[Spec], scope: Scope, misuse: bool) -> Graph | None:
    if not (key := key_of(specs, [scope], misuse)):
        return explore(specs, scope, misuse)
    if worker := _WORKERS.pop(key, None):
        worker.join()
    if not (stored := remembered(key, lambda: _plain(explore(specs, scope, misuse)))):
        return None
    family = specs[0].family
    return Graph(family, scope, steps_from(family, stored.pop("steps")), key=key, **stored)


def explore_ahead(specs: Sequence[Spec], scope: Scope, misuse: bool) -> None:
    """Has another processor fill the cache. If that goes wrong, `graph_of` does the work."""
    key = key_of(specs, [scope], misuse)
    # A fork copies the locks that other threads hold.
    if not key or key in _WORKERS or _path_of(key).exists() or threading.active_count() > 1:
        return

    def work() -> None:
        with suppress(BaseException):
            _store(key, _plain(explore(specs, scope, misuse)))

    worker = multiprocessing.get_context("fork").Process(target=work, daemon=True)
    with suppress(OSError, AssertionError):  # The second is how a daemon is refused children.
        worker.start()
        _WORKERS[key] = worker


def key_of(specs: Sequence[Spec], scopes: Sequence[Scope], *more: object) -> str:
    """Empty if nothing about these specifications may be kept."""
    if not all(spec in specs_for(spec.family) for spec in specs):
        return ""
    bounds = [
        (each.name, each.description, each.states, each.calls, each.starts) for each in scopes
    ]
    facts = _sources(), [spec.name for spec in specs], bounds, more
    return hashlib.sha256(repr(facts).encode()).hexdigest()[:32]


def steps_from(family: Family, identities: Iterable[tuple[Any, ...]]) -> list[Step]:
    return [Step(family.call(text), *rest) for text, *rest in identities]


def odds_for(graph: Graph) -> Ints:
    """`odds_of`, which only walks need, and so is kept apart."""
    return remembered(graph.key and f"{graph.key}-odds", lambda: odds_of(graph))


def _plain(graph: Graph | None) -> dict[str, Any]:
    if not graph:
        return {}
    steps = [step.identity for step in graph.steps]
    return {"steps": steps, **{name: getattr(graph, name) for name in _FIELDS}}


def remembered[Value](key: str, make: Callable[[], Value]) -> Value:
    """What `make` gives, which must be plain data: containers, named tuples and numeric arrays."""
    if not key:
        return make()
    path = _path_of(key)
    # Whatever is wrong with the file, the remedy is the same.
    with suppress(Exception):
        if is_trusted(path):
            data = bytearray(path.stat().st_size)
            with FileIO(path) as file:
                file.readinto(data)
            if data.startswith(_checksum(key, memoryview(data)[_CHECKSUM_BYTES:])):
                return cast(Value, from_bytes(data, _CHECKSUM_BYTES))
    _store(key, value := make())
    return value


def _store(key: str, value: object) -> None:
    path, parts = _path_of(key), to_parts(value)
    parts.insert(0, _checksum(key, *parts))
    with suppress(InputError, OSError):
        path.unlink(missing_ok=True)  # A link or a pipe of that name is not to be written through.
        write_atomically(path, parts, durable=False)  # The checksum shows what a crash has torn.
        _evict_oldest(path.parent)


def _path_of(key: str) -> Path:
    return cache_dir() / "graphs" / key


def _checksum(key: str, *parts: bytes | memoryview) -> bytes:
    """Of the key too, so that one entry cannot pass for another."""
    checksum = zlib.crc32(key.encode())
    for part in parts:
        checksum = zlib.crc32(part, checksum)
    return checksum.to_bytes(_CHECKSUM_BYTES)


@cache
def _sources() -> str:
    machines = find_spec("transitions")
    assert machines and machines.origin
    digest = hashlib.sha256(Path(machines.origin).with_name("version.py").read_bytes())
    here = Path(__file__).parent
    for top in (Path(handlespec.__file__).parent, here, here.with_name("sources")):
        for folder, folders, names in os.walk(top):
            folders[:] = sorted(set(folders) - {"__pycache__"})
            for name in sorted(fnmatch.filter(names, "*.py")):
                with FileIO(f"{folder}/{name}") as file:
                    digest.update(file.readall())
    return digest.hexdigest()


def _evict_oldest(folder: Path) -> None:
    total = 0
    for path in sorted(folder.glob("[!.]*"), key=lambda path: -path.stat().st_mtime):
        total += path.stat().st_size
        if total > _KEPT_BYTES:
            path.unlink()
