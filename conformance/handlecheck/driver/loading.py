"""From the name of a target to a driver."""

import importlib
from typing import Any

from .adapter import Adapter
from .families.allocator import AllocatorWorld
from .families.auxiliary import AuxWorld
from .families.handle import HandleWorld
from .families.workmem import WorkmemWorld
from .session import Driver
from .world import World

_BUILT_IN = {
    "ref-20.08": ("handle", "Ref2008"),
    "ref-legacy": ("handle", "RefLegacy"),
    "ref-overlay": ("handle", "RefOverlay"),
    "ref-24": ("handle", "Ref24"),
    "sample": ("handle", "Sample"),
    "acl-18.05": ("acl", "Acl1805"),
    "acl-23.11": ("acl", "Acl2311"),
    "acl-aux": ("acl", "AclAux"),
    "workmem-legacy": ("workmem", "WorkmemLegacy"),
    "workmem-overlay": ("workmem", "WorkmemOverlay"),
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
        from .user import load_adapter  # its checks need modules that are slow to import

        return drive(load_adapter(place, name), own_process)
    raise LoadError(
        f"{target}: not a Python target; write ctypes:NAME, python:FILE.py:CLASS"
        " or python:MODULE:CLASS"
    )


def drive(adapter: Adapter, own_process: bool = False) -> Driver:
    """The driver for an adapter that you have made yourself."""
    world = next(world for world in WORLDS if isinstance(adapter, world.base))
    return Driver(world(adapter, own_process))
