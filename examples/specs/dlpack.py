"""Ownership in DLPack: an export holds a reference, and the deleter runs once, after the last."""

from typing import NamedTuple

from handlespec import (
    ADDRESS,
    ALIVE,
    DESTROYED,
    DTYPE,
    NUMBER,
    QUERY,
    SHAPE,
    UNBORN,
    Address,
    Context,
    Family,
    Op,
    Param,
    Row,
    Spec,
    Table,
    guard,
    key,
    name,
    tensor_bytes,
)  # fmt: skip

TENSOR, EXPORT, EITHER = name("t"), name("e"), name("te")

# fmt: off
FAMILY = Family("dlpack", [
    Op("new", [Param("tensor", TENSOR, makes=True), key("dtype", DTYPE), key("shape", SHAPE)],
       means="the library wraps storage that comes with a deleter"),
    Op("export", [Param("export", EXPORT, makes=True), key("of", TENSOR)], means="__dlpack__"),
    Op("consume", [Param("tensor", TENSOR, makes=True), key("of", EXPORT)], means="from_dlpack"),
    Op("map", [Param("holder", EITHER)], gives=ADDRESS, effect=QUERY),
    Op("destroy", [Param("holder", EITHER)]),
    Op("undeleted", on="census", gives=NUMBER, effect=QUERY,
       means="the storages whose deleter has not run"),
])
# fmt: on


class Holder(NamedTuple):
    state: str = UNBORN
    storage: str = ""


class Storage(NamedTuple):
    state: str = UNBORN
    references: int = 0
    block: Address | None = None
    size: int = 0


class Census(NamedTuple):
    state: str = "counting"
    storages: int = 0


def make_storage(ctx: Context) -> None:
    ctx.update(storage=ctx.create("storage", size=tensor_bytes(ctx["dtype"], ctx["shape"])))


def share_storage(ctx: Context) -> None:
    ctx.update(storage=ctx.get(ctx["of"]).storage)
    ctx.send(ctx.me.storage, "retain")


def take_over_export(ctx: Context) -> None:
    share_storage(ctx)
    ctx.send(ctx["of"], "destroy")


def let_go(ctx: Context) -> None:
    ctx.send(ctx.me.storage, "release")


def the_storage(ctx: Context) -> object:
    storage = ctx.get(ctx.me.storage)
    return ctx.pointer(storage.block, storage.size)


@guard
def last(ctx: Context) -> bool:
    return bool(ctx.me.references == 1)


def take_block(ctx: Context) -> None:
    ctx.update(references=1, block=ctx.take(ctx["size"]), size=ctx["size"])
    ctx.send("census", "add", storages=1)


def count_up(ctx: Context) -> None:
    ctx.update(references=ctx.me.references + 1)


def count_down(ctx: Context) -> None:
    ctx.update(references=ctx.me.references - 1)


def run_deleter(ctx: Context) -> None:
    ctx.free(ctx.me.block)
    ctx.send("census", "add", storages=-1)


def add(ctx: Context) -> None:
    ctx.update(storages=ctx.me.storages + ctx["storages"])


def its_count(ctx: Context) -> str:
    return str(ctx.me.storages)


# fmt: off
HOLDING = [
    Row("map", "map", ALIVE, gives=the_storage),
    Row("destroy", "destroy", ALIVE, does=let_go, then=DESTROYED),
]
DLPACK = Spec("dlpack", FAMILY, dtypes=("float32", "uint8"), tables=[
    Table("tensor", "t", Holder(), ("holding",), [
        Row("new", "new", UNBORN, does=make_storage, then="holding"),
        Row("consume", "consume", UNBORN, does=take_over_export, then="holding"),
        *HOLDING,
    ]),
    Table("export", "e", Holder(), ("holding",), [
        Row("export", "export", UNBORN, does=share_storage, then="holding"),
        *HOLDING,
    ]),
    Table("storage", "storage", Storage(), ("shared",), [
        Row("new", "new", UNBORN, does=take_block, then="shared"),
        Row("retain", "retain", ALIVE, does=count_up),
        Row("release", "release", ALIVE, ~last, does=count_down),
        Row("release-last", "release", ALIVE, last, does=run_deleter, then=DESTROYED),
    ]),
    Table("census", "census", Census(), ("counting",), [
        Row("add", "add", ALIVE, does=add),
        Row("undeleted", "undeleted", ALIVE, gives=its_count),
    ]),
])
# fmt: on
