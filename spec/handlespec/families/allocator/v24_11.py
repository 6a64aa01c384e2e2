"""MemoryGroup in 24.11, where `acquire` makes a pool if there is none. 52.3.0 is as 23.11 again."""

from handlespec.core.context import Context
from handlespec.core.table import UNDEFINED, Row, guard
from handlespec.families.allocator import group as g
from handlespec.families.allocator.group import (
    ACQUIRED,
    RELEASED,
    UNPOPULATED,
    mapped,
    round_open,
    targets_alive,
)
from handlespec.families.allocator.tensor import POOLED, region_alive
from handlespec.families.allocator.v23_11 import ACL_23_11

OLD_TENSOR, OLD_GROUP = ACL_23_11["tensor"], ACL_23_11["group"]

#: Acquired, with a pool that the next `release` frees.
SELF_POPULATED = "self-populated"


@guard
def plan_has_every_index(ctx: Context) -> bool:
    return all(index < len(ctx.get("lifetimes").plan) for _, index in ctx.me.mappings)


def populate_and_lend(ctx: Context) -> None:
    g.take_cleared_aligned_blocks(ctx)
    g.lend_to_listed_tensors(ctx)


def take_back_and_free_pool(ctx: Context) -> None:
    g.take_from_listed_tensors(ctx)
    g.free_pool(ctx)
    ctx.update(pool=())


PLANNED = (mapped, ~round_open)

# fmt: off
GROUP = OLD_GROUP.derive(
    Row("acquire-populates", "acquire", UNPOPULATED,
        (*PLANNED, plan_has_every_index, targets_alive),
        does=populate_and_lend, then=SELF_POPULATED),
    OLD_GROUP["acquire-unpopulated"].but(when=(mapped, round_open)),
    Row("acquire-populates-too-few", "acquire", UNPOPULATED,
        (*PLANNED, ~plan_has_every_index), status=UNDEFINED),
    Row("acquire-populates-dead-target", "acquire", UNPOPULATED,
        (*PLANNED, plan_has_every_index, ~targets_alive), status=UNDEFINED),
    Row("release-clears", "release", SELF_POPULATED, targets_alive,
        does=take_back_and_free_pool, then=UNPOPULATED),
    OLD_GROUP["release-dead-target"].but(states=(ACQUIRED, SELF_POPULATED)),
    OLD_GROUP["acquire-twice"].but(states=(ACQUIRED, SELF_POPULATED)),
    OLD_GROUP["populate-twice"].but(states=(RELEASED, ACQUIRED, SELF_POPULATED)),
    states=(SELF_POPULATED,),
)

TENSOR = OLD_TENSOR.derive(
    # A tensor moved out of a listed one keeps the blob's region, which `release` may now free.
    OLD_TENSOR["map-pooled"].but(when=region_alive),
    Row("map-cleared-pool", "map", POOLED, ~region_alive, status=UNDEFINED),
)

ACL_24_11 = ACL_23_11.derive("acl-24.11", TENSOR, GROUP,
                             summary="Compute Library 24.11: acquire populates by itself")
# fmt: on
