"""A table written afresh: a handle that has its memory from the start and never imports."""

from math import prod
from typing import NamedTuple

from handlespec import (
    ALIVE,
    DESTROYED,
    FALSE,
    UNBORN,
    Address,
    Context,
    Row,
    Spec,
    Table,
    family_named,
)  # fmt: skip


class Handle(NamedTuple):
    state: str = UNBORN
    size: int = 0
    block: Address | None = None


def take_block(ctx: Context) -> None:
    size = 4 * prod(ctx["shape"])
    ctx.update(size=size, block=ctx.take(size))


def free_block(ctx: Context) -> None:
    ctx.free(ctx.me.block)


def its_block(ctx: Context) -> object:
    return ctx.pointer(ctx.me.block, ctx.me.size)


ROWS = (
    Row("new", "new", UNBORN, does=take_block, then="backed"),
    Row("map", "map", ALIVE, gives=its_block),
    Row("import", "import", ALIVE, gives=FALSE),
    Row("destroy", "destroy", ALIVE, does=free_block, then=DESTROYED),
)
HANDLE = Table("handle", "h", Handle(), ("backed",), ROWS)
EAGER = Spec("eager", family_named("handle"), (HANDLE,), dtypes=("float32", "int32"))
