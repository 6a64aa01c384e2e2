"""What the driver says about itself."""

from typing import Any

from handlespec.catalog import locate

from .world import World


def greeting(world: World[Any], accepts: list[str]) -> str:
    adapter = world.adapter
    words = [
        f"handlecheck 1 family={world.family.name}",
        f"ops={','.join(op.name for op in world.offered)}",
        f"dtypes={','.join(adapter.dtypes)}",
        f"accepts={','.join(accepts)}",
    ]
    if adapter.largest:
        words.append(f"largest={adapter.largest}")
    if adapter.observes_heap:
        # Tests that version 0.1 exported look for this very word. A later one overrides it.
        words.append("observes=heap")
        if world.own_process:
            words.append("observes=heap,descriptors")
    else:
        words.append("observes=descriptors" if world.own_process else "observes=")
    if adapter.spec:
        spec = adapter.spec
        words.append(f"spec={spec if isinstance(spec, str) else locate(spec)}")
    return " ".join(words)
