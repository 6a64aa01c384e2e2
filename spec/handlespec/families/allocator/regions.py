"""MemoryRegion: an address that one tensor owns and others may borrow without being counted."""

from typing import NamedTuple

from handlespec.core.context import Context
from handlespec.core.values import Address

#: What a region does when it dies: nothing, free its block, or give up a share in a buffer.
PLAIN, WITH_BLOCK, SHARING = "plain", "with-block", "sharing"
DEAD = "dead"


class Region(NamedTuple):
    state: str = PLAIN
    address: Address | None = None


def add(ctx: Context, region: Region) -> str:
    key = ctx.unused_key("region")
    ctx.put(key, region)
    return key


def cleared(ctx: Context, size: int, alignment: int) -> Region:
    """A region with a zero-filled block, or with null for size 0."""
    return Region(WITH_BLOCK, ctx.take(size, alignment, zeroed=True)) if size else Region()


def kill(ctx: Context, key: str) -> None:
    region = ctx.get(key)
    ctx.put(key, Region(DEAD))
    if region.state == WITH_BLOCK:
        ctx.free(region.address)
    elif region.state == SHARING:
        ctx.send(region.address.base, "unshare")
