"""The state, guards and effects of the memory group and its one pool."""

from collections.abc import Iterable
from typing import NamedTuple

from handlespec.core.context import Context
from handlespec.core.table import DESTROYED, guard
from handlespec.families.allocator import blobs, regions
from handlespec.families.allocator.lifetimes import IN_ROUND
from handlespec.families.allocator.regions import DEAD, WITH_BLOCK, Region

UNPOPULATED, RELEASED, ACQUIRED = "unpopulated", "released", "acquired"


class Group(NamedTuple):
    state: str = UNPOPULATED
    #: A target is a region in 18.05, and a tensor later.
    mappings: blobs.Mappings = frozenset()
    #: The region of each blob.
    pool: tuple[str, ...] = ()


def _listed(ctx: Context) -> list[tuple[str, int]]:
    # The order changes nothing, but a step must read records in a repeatable one.
    return sorted(ctx.me.mappings)


@guard
def mapped(ctx: Context) -> bool:
    return bool(ctx.get("group").mappings)


@guard
def round_open(ctx: Context) -> bool:
    return bool(ctx.get("lifetimes").state == IN_ROUND)


@guard
def targets_alive(ctx: Context) -> bool:
    return all(ctx.get(target).state not in (DEAD, DESTROYED) for target, _ in _listed(ctx))


@guard
def pool_has_every_index(ctx: Context) -> bool:
    return all(index < len(ctx.me.pool) for _, index in ctx.me.mappings)


def enter_targets(ctx: Context) -> None:
    ctx.update(mappings=blobs.entered(ctx.me.mappings, ctx["blobs"]))


def _make_pool(ctx: Context, made: Iterable[Region]) -> None:
    ctx.update(pool=tuple(regions.add(ctx, region) for region in made))


def take_raw_blocks(ctx: Context) -> None:
    plan = ctx.get("lifetimes").plan
    _make_pool(ctx, (Region(WITH_BLOCK, ctx.take(need.size)) for need in plan))


def take_cleared_aligned_blocks(ctx: Context) -> None:
    _make_pool(ctx, (regions.cleared(ctx, *need) for need in ctx.get("lifetimes").plan))


def free_pool(ctx: Context) -> None:
    for region in ctx.me.pool:
        regions.kill(ctx, region)


def fill_listed_regions(ctx: Context) -> None:
    for region, index in _listed(ctx):
        ctx.put(region, Region(address=ctx.get(ctx.me.pool[index]).address))


def clear_listed_regions(ctx: Context) -> None:
    for region, _ in _listed(ctx):
        ctx.put(region, Region())


def lend_to_listed_tensors(ctx: Context) -> None:
    for tensor, index in _listed(ctx):
        ctx.send(tensor, "receive_blob", region=ctx.me.pool[index])


def take_from_listed_tensors(ctx: Context) -> None:
    for tensor, _ in _listed(ctx):
        ctx.send(tensor, "lose_region")
