"""The memory manager and its pools. A pool is shared by tensors whose lifetimes do not overlap."""

from typing import NamedTuple

from handlespec.core.context import Context
from handlespec.core.outcomes import ABORT, Prediction
from handlespec.core.table import ALIVE, DESTROYED, MISUSE, UNBORN, Row, Table, guard
from handlespec.core.values import Address

RELEASED, ACQUIRED = "released", "acquired"
_MOST_IN_A_RECORD = 32


class Manager(NamedTuple):
    state: str = "ready"
    pools: int = 0
    #: The pools on offer, as a stack with its top last. One pool may be there twice.
    offered: tuple[str, ...] = ()
    #: The key of the rest of that stack. A record of bounded size keeps a call's cost bounded.
    beneath: str = ""


class Beneath(NamedTuple):
    offered: tuple[str, ...]
    beneath: str


class Pool(NamedTuple):
    state: str = UNBORN
    size: int = 0
    block: Address | None = None


@guard
def pool_on_offer(ctx: Context) -> bool:
    return bool(ctx.me.offered)


def _pool_key(ctx: Context, number: int) -> str:
    """Each manager numbers its pools within a range of its own."""
    manager = int(ctx.key.removeprefix("manager") or 0)
    return f"pool{manager * 10**9 + number}"


def a_new_pool(ctx: Context) -> str:
    pool = _pool_key(ctx, ctx.me.pools)
    ctx.update(pools=ctx.me.pools + 1)
    ctx.send(pool, "make", size=ctx["size"])
    return pool


def the_pool_offered_last(ctx: Context) -> str:
    pool: str = ctx.me.offered[-1]
    ctx.update(offered=ctx.me.offered[:-1])
    if not ctx.me.offered and (key := ctx.me.beneath):
        ctx.update(**ctx.get(key)._asdict())
        ctx.put(key, None)
    ctx.send(pool, "reuse", size=ctx["size"])
    return pool


def push_pool(ctx: Context) -> None:
    if len(ctx.me.offered) == _MOST_IN_A_RECORD:
        key = ctx.unused_key("offered")
        ctx.put(key, Beneath(ctx.me.offered, ctx.me.beneath))
        ctx.update(offered=(), beneath=key)
    ctx.update(offered=(*ctx.me.offered, ctx["pool"]))


def _tell_pools(ctx: Context, op: str) -> None:
    for number in reversed(range(ctx.me.pools)):
        ctx.send(_pool_key(ctx, number), op)


def acquire_newest_first(ctx: Context) -> None:
    _tell_pools(ctx, "acquire")


def release_newest_first(ctx: Context) -> None:
    _tell_pools(ctx, "release")


def grow(ctx: Context) -> None:
    ctx.update(size=max(ctx.me.size, ctx["size"]))


def take_block(ctx: Context) -> None:
    ctx.update(block=ctx.take(ctx.me.size))


def free_block(ctx: Context) -> None:
    ctx.free(ctx.me.block)
    ctx.update(block=None)


def its_block(ctx: Context) -> Prediction:
    return ctx.pointer(ctx.me.block, ctx["size"])


MANAGER = Table(
    "manager",
    "manager",
    Manager(),
    ("ready",),
    (
        Row("lend-new", "lend", ALIVE, ~pool_on_offer, gives=a_new_pool),
        # The pool is reused whatever its size.
        Row("lend-offered", "lend", ALIVE, pool_on_offer, gives=the_pool_offered_last),
        Row("offer", "offer", ALIVE, does=push_pool),
        # Only pools know whether they are acquired, so with no pool these may come in any order.
        Row("acquire", "acquire", ALIVE, does=acquire_newest_first),
        Row("release", "release", ALIVE, does=release_newest_first),
    ),
)

POOL = Table(
    "pool",
    "pool",
    Pool(),
    (RELEASED, ACQUIRED),
    (
        Row("make", "make", UNBORN, does=grow, then=RELEASED),
        Row("reuse", "reuse", RELEASED, does=grow),
        Row("reuse-acquired", "reuse", ACQUIRED, gives=ABORT, status=MISUSE),
        Row("acquire", "acquire", RELEASED, does=take_block, then=ACQUIRED),
        Row("acquire-twice", "acquire", ACQUIRED, gives=ABORT, status=MISUSE),
        Row("release", "release", ACQUIRED, does=free_block, then=RELEASED),
        Row("release-twice", "release", RELEASED, gives=ABORT, status=MISUSE),
        Row("locate", "locate", ACQUIRED, gives=its_block),
        Row("locate-released", "locate", RELEASED, gives=ABORT, status=MISUSE),
        Row("destroy", "destroy", ALIVE, does=free_block, then=DESTROYED),
    ),
)
