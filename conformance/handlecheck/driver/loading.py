"""From the name of a target to a driver."""

import importlib
from typing import Any

from handlespec import InputError

from .adapter import Adapter
from .families.allocator import AllocatorWorld
from .families.auxiliary import AuxWorld
from .families.handle import HandleWorld
from .families.workmem import WorkmemWorld
from .feedback import Feedback
from .session import Driver
from .world import World
lazy from .user import load_adapter

_BUILT_IN = {
    "ref-20.08": ("handle", "Ref2008"),
    "ref-21.11": ("handle", "Ref2111"),
    "ref-legacy": ("handle", "RefLegacy"),
    "ref-overlay": ("handle", "RefOverlay"),
    "ref-23.08": ("handle", "Ref2308"),
    "ref-24": ("handle", "Ref24"),
    "sample": ("handle", "Sample"),
    "acl-18.05": ("acl", "Acl1805"),
    "acl-23.11": ("acl", "Acl2311"),
    "acl-24.11": ("acl", "Acl2411"),
    "acl-aux": ("acl", "AclAux"),
    "workmem-legacy": ("workmem", "WorkmemLegacy"),
    "workmem-22.08": ("workmem", "Workmem2208"),
    "workmem-overlay": ("workmem", "WorkmemOverlay"),
    "workmem-23.02": ("workmem", "Workmem2302"),
}
BUILT_IN = tuple(_BUILT_IN)
"""The names that may follow `ctypes:`."""

WORLDS: tuple[type[World[Any]], ...] = (HandleWorld, AllocatorWorld, AuxWorld, WorkmemWorld)


class LoadError(Exception):
    """The target does not load. The message is complete, and meant for the user."""


def load(target: str, own_process: bool = False) -> Driver:
    """The driver for `ctypes:NAME`, `python:FILE.py:CLASS` or `python:MODULE:CLASS`.

    With `own_process`, nothing else runs here, so it may watch descriptors and limit memory.
    """
    scheme, _, rest = target.partition(":")
    place, _, name = rest.rpartition(":")
    if scheme == "ctypes":
        if rest not in _BUILT_IN:
            raise LoadError(f"{target}: no such implementation; choose from {', '.join(BUILT_IN)}")
        module, name = _BUILT_IN[rest]
        adapters = importlib.import_module(f".builtin.{module}", __package__)
        return drive(getattr(adapters, name)(), own_process)
    if scheme == "python" and place and name:
        adapter = load_adapter(place, name)
        feedback = Feedback(type(adapter).__module__) if own_process else None
        try:
            return Driver(_world_of(adapter, own_process), feedback)
        except InputError as error:
            raise LoadError(f"{place}: {error}") from None
    raise LoadError(
        f"{target}: not a Python target; write ctypes:NAME, python:FILE.py:CLASS"
        " or python:MODULE:CLASS"
    )


def drive(adapter: Adapter, own_process: bool = False) -> Driver:
    """The driver for an adapter that you have made yourself."""
    return Driver(_world_of(adapter, own_process))


def world_for(adapter: type[Adapter]) -> type[World[Any]]:
    return next((world for world in WORLDS if issubclass(adapter, world.base)), World)


def _world_of(adapter: Adapter, own_process: bool) -> World[Any]:
    return world_for(type(adapter))(adapter, own_process)
