"""The states, guards and effects that the handle tables are written in."""

from math import prod
from typing import NamedTuple

from handlespec.core.context import Context
from handlespec.core.limits import MOVED_BYTES
from handlespec.core.outcomes import OK, Pointer, Prediction
from handlespec.core.table import DESTROYED, UNBORN, guard
from handlespec.core.values import ELEMENT_BYTES, SHAPE, Address

EMPTY, OWNED, POOLED, IMPORTED = "empty", "owned", "pooled", "imported"
#: An import that hides own storage, or a pool.
OVER_OWNED, OVER_POOLED = "over-owned", "over-pooled"
VIEW = "view"

MALLOC_FLAG = 1


class Handle(NamedTuple):
    state: str = UNBORN
    element: int = 0
    shape: tuple[int, ...] = ()
    importable: bool = False
    flags: int = 0
    own: Address | None = None
    pool: str = ""
    imported: Address | None = None
    parent: str = ""
    #: Sample's note that the last import answered true.
    marked: bool = False
    manager: str = "manager"

    @property
    def size(self) -> int:
        return self.element * prod(self.shape)


def _data_of(ctx: Context, handle: Handle) -> Address | None:
    return handle.imported or handle.own or (ctx.get(handle.pool).block if handle.pool else None)


def _data(ctx: Context) -> Address | None:
    return _data_of(ctx, ctx.me)


def _mapped(ctx: Context) -> Address | None:
    """Where Map points, which for a view is at its parent's data."""
    return _data_of(ctx, ctx.get(ctx.me.parent) if ctx.me.parent else ctx.me)


@guard
def importable_asked(ctx: Context) -> bool:
    return bool(ctx["kind"] == "importable")


@guard
def importable(ctx: Context) -> bool:
    return bool(ctx.me.importable)


@guard
def source_offered(ctx: Context) -> bool:
    return bool(ctx["source"] == "malloc" and ctx.me.flags & MALLOC_FLAG)


@guard
def aligned(ctx: Context) -> bool:
    return ctx.is_aligned(ctx["address"], ctx.me.element)


@guard
def word_aligned(ctx: Context) -> bool:
    return ctx.is_aligned(ctx["address"], 8)


@guard
def null(ctx: Context) -> bool:
    return ctx["address"] is None


@guard
def has_data(ctx: Context) -> bool:
    return _data(ctx) is not None


@guard
def in_bounds(ctx: Context) -> bool:
    return ctx.can_touch(_data(ctx), ctx.me.size)


@guard
def mappable(ctx: Context) -> bool:
    return ctx.can_touch(_mapped(ctx), ctx.me.size)


@guard
def fits_a_reply(ctx: Context) -> bool:
    return bool(ctx.me.size < MOVED_BYTES)


@guard
def whole_tensor(ctx: Context) -> bool:
    return bool(len(ctx["data"]) == ctx.me.size)


@guard
def parent_alive(ctx: Context) -> bool:
    return bool(ctx.me.parent and ctx.get(ctx.me.parent).state != DESTROYED)


@guard
def of_a_view(ctx: Context) -> bool:
    return bool(ctx.get(ctx["of"]).state == VIEW)


def describe(ctx: Context) -> None:
    manager = f"manager{ctx['manager'] or ''}"
    ctx.update(element=ELEMENT_BYTES[ctx["dtype"]], shape=ctx["shape"], manager=manager)


def describe_and_offer_import(ctx: Context) -> None:
    describe(ctx)
    ctx.update(flags=MALLOC_FLAG, importable=ctx["kind"] == "importable")


def describe_view(ctx: Context) -> None:
    ctx.update(element=ELEMENT_BYTES[ctx["dtype"]], shape=ctx["shape"])
    ctx.update(flags=MALLOC_FLAG, parent=ctx["of"])


def take_pool(ctx: Context) -> None:
    ctx.update(pool=ctx.send(ctx.me.manager, "lend", size=ctx.me.size))


def offer_pool(ctx: Context) -> None:
    ctx.send(ctx.me.manager, "offer", pool=ctx.me.pool)


def take_storage(ctx: Context) -> None:
    ctx.update(own=ctx.take(ctx.me.size))


def free_storage(ctx: Context) -> None:
    ctx.free(ctx.me.own)


def set_import(ctx: Context) -> None:
    ctx.update(imported=ctx["address"])


def forget_import(ctx: Context) -> None:
    ctx.update(imported=None)


def store_bytes(ctx: Context) -> None:
    if address := _data(ctx):
        ctx.write(address, ctx["data"])


def stored_bytes(ctx: Context) -> Prediction | None:
    return (address := _data(ctx)) and ctx.read(address, ctx.me.size)


def store_as_mapped(ctx: Context) -> None:
    if address := _mapped(ctx):
        ctx.write(address, ctx["data"])


def the_mapped_bytes(ctx: Context) -> Prediction | None:
    return (address := _mapped(ctx)) and ctx.read(address, ctx.me.size)


def zeros(ctx: Context) -> str:
    return "00" * int(ctx.me.size) or OK


def the_import(ctx: Context) -> Prediction:
    return ctx.pointer(ctx.me.imported, ctx.me.size)


def own_storage(ctx: Context) -> Prediction:
    return ctx.pointer(ctx.me.own, ctx.me.size)


def the_pools_block(ctx: Context) -> object:
    return ctx.send(ctx.me.pool, "locate", size=ctx.me.size)


def what_map_gives(ctx: Context) -> object:
    return ctx.send(ctx.key, "map")


def what_the_parent_maps_to(ctx: Context) -> Prediction:
    shown = ctx.send(ctx.me.parent, "map")
    return ctx.pointer(shown.address if isinstance(shown, Pointer) else None, ctx.me.size)


def its_flags(ctx: Context) -> str:
    return str(ctx.me.flags)


def its_shape(ctx: Context) -> str:
    return SHAPE.write(ctx.me.shape)


def dense_strides(ctx: Context) -> str:
    me = ctx.me
    strides = (me.element * prod(me.shape[at + 1 :]) for at in range(len(me.shape)))
    return ",".join(map(str, strides)) or OK
