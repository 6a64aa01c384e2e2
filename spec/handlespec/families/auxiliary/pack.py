"""ITensorPack: slots that point at tensors and own nothing."""

from typing import NamedTuple

from handlespec.core.context import Context
from handlespec.core.outcomes import NULL
from handlespec.core.table import ALIVE, DESTROYED, Row, Table, guard


class Entry(NamedTuple):
    tensor: str
    const: bool


class Pack(NamedTuple):
    state: str = "ready"
    slots: frozenset[tuple[int, Entry]] = frozenset()


def entry_in_slot(ctx: Context) -> Entry:
    """An empty slot has an entry with no tensor."""
    slots: dict[int, Entry] = dict(ctx.get("pack").slots)
    return slots.get(ctx["slot"], Entry("", const=False))


@guard
def occupied(ctx: Context) -> bool:
    return bool(entry_in_slot(ctx).tensor)


@guard
def visible(ctx: Context) -> bool:
    return bool(ctx["const"] or not entry_in_slot(ctx).const)


@guard
def tensor_alive(ctx: Context) -> bool:
    return bool(ctx.get(entry_in_slot(ctx).tensor).state != DESTROYED)


def empty_slot(ctx: Context) -> None:
    ctx.update(slots=ctx.me.slots - {(ctx["slot"], entry_in_slot(ctx))})


def fill_slot(ctx: Context) -> None:
    empty_slot(ctx)
    ctx.update(slots=ctx.me.slots | {(ctx["slot"], Entry(ctx["tensor"], ctx["const"]))})


def its_tensor(ctx: Context) -> str:
    return entry_in_slot(ctx).tensor


def its_destroyed_tensor(ctx: Context) -> str:
    return f"{its_tensor(ctx)} freed"


# fmt: off
PACK = Table("pack", "pack", Pack(), ("ready",), (
    Row("add", "add", ALIVE, ~occupied, does=fill_slot),
    Row("add-replaces", "add", ALIVE, occupied, does=fill_slot),
    Row("remove", "remove", ALIVE, occupied, does=empty_slot),
    Row("remove-nothing", "remove", ALIVE, ~occupied),
    Row("get", "get", ALIVE, (occupied, visible, tensor_alive), gives=its_tensor),
    Row("get-destroyed", "get", ALIVE, (occupied, visible, ~tensor_alive),
        gives=its_destroyed_tensor),
    Row("get-const-entry", "get", ALIVE, (occupied, ~visible), gives=NULL),
    Row("get-nothing", "get", ALIVE, ~occupied, gives=NULL),
))
# fmt: on
