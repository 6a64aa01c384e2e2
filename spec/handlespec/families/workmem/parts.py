"""The states, guards and effects that the working memory's table is written in."""

from collections.abc import Iterable
from typing import NamedTuple

from handlespec.core.context import Context
from handlespec.core.outcomes import OK
from handlespec.core.table import UNBORN, guard
from handlespec.core.values import Address
from handlespec.families.workmem import wiring
from handlespec.families.workmem.layout import Layout
from handlespec.families.workmem.validation import DUPLICATE, Complaint, first_complaint
from handlespec.families.workmem.wiring import Binding, Slot, Slots

CONSTRUCTED, ALLOCATED, RELEASED = "constructed", "allocated", "released"
#: The allocator threw part of the way through, after the flag had been set.
HALF_ALLOCATED = "half-allocated"


class WorkingMemory(NamedTuple):
    state: str = UNBORN
    managed: tuple[str, ...] = ()
    unmanaged: tuple[str, ...] = ()
    bindings: tuple[Binding, ...] = ()
    #: The layers' input slots, as swaps have left them. No swap reaches an output slot.
    ins: Slots = ()
    vector: tuple[int, ...] = ()
    complaint: Complaint | None = None


def _layout(ctx: Context) -> Layout:
    layout: Layout = ctx.get("layout")
    return layout


def _binding(ctx: Context) -> Binding | None:
    return next((b for b in ctx.me.bindings if (b.side, b.id) == (ctx["side"], ctx["id"])), None)


def _connections(ctx: Context) -> tuple[Slot, ...]:
    return binding.connections if (binding := _binding(ctx)) else ()


def _vector_with_ids(ctx: Context) -> tuple[int, ...]:
    return (*ctx["ids"], *ctx.me.vector[len(ctx["ids"]) :])


def _complaint(ctx: Context) -> Complaint | None:
    return first_complaint(_layout(ctx).network, _vector_with_ids(ctx))


def _listed(items: Iterable[object]) -> str:
    return ",".join(map(str, items)) or OK


@guard
def each_owned_once(ctx: Context) -> bool:
    handles = ctx["managed"] + ctx["unmanaged"]
    return len(set(handles)) == len(handles)


@guard
def meets_missing_layer(ctx: Context) -> bool:
    return wiring.first_flaw(_layout(ctx).network) == wiring.NO_LAYER


@guard
def meets_missing_position(ctx: Context) -> bool:
    return wiring.first_flaw(_layout(ctx).network) == wiring.NO_POSITION


@guard
def allocator_fails(ctx: Context) -> bool:
    return ctx["fail"] is not None


@guard
def a_handle_for_each_place(ctx: Context) -> bool:
    return len(_layout(ctx).places) <= len(ctx.me.managed)


@guard
def id_known(ctx: Context) -> bool:
    return _binding(ctx) is not None


@guard
def id_connected(ctx: Context) -> bool:
    return bool(_connections(ctx))


@guard
def layer_exists(ctx: Context) -> bool:
    return bool(ctx["layer"] < len(ctx.me.ins))


@guard
def by_guid(ctx: Context) -> bool:
    return bool(ctx["by"] == "guid")


@guard
def ids_fit(ctx: Context) -> bool:
    return len(ctx["ids"]) <= len(ctx.me.vector)


@guard
def vector_valid(ctx: Context) -> bool:
    return _complaint(ctx) is None


@guard
def stops_at_a_repeat(ctx: Context) -> bool:
    return (complaint := _complaint(ctx)) is not None and complaint.fault == DUPLICATE


def wire_up(ctx: Context) -> None:
    ctx.send("layout", "use")
    ctx.update(managed=ctx["managed"], unmanaged=ctx["unmanaged"])
    network = _layout(ctx).network
    entries = sum(map(len, wiring.declared_ids(network)))
    ctx.update(bindings=wiring.bindings_of(network), ins=network.ins, vector=(0,) * entries)


def _tell(ctx: Context, keys: Iterable[str], op: str) -> None:
    for key in keys:
        ctx.send(key, op)


def destroy_the_handles_given(ctx: Context) -> None:
    ctx.send("layout", "use")
    _tell(ctx, ctx["managed"] + ctx["unmanaged"], "destroy")


def take_blocks_and_import_places(ctx: Context) -> None:
    layout = _layout(ctx)
    _tell(ctx, layout.blocks, "take")
    for place, handle in zip(layout.places, ctx.me.managed, strict=False):
        block = ctx.get(place.block)
        address = Address(block.base.base, place.offset)
        ctx.send(handle, "import", address=address, source=block.source)


def take_the_earlier_blocks(ctx: Context) -> None:
    blocks = _layout(ctx).blocks
    _tell(ctx, blocks[: blocks.index(ctx["fail"])], "take")


def release_blocks(ctx: Context) -> None:
    _tell(ctx, _layout(ctx).blocks, "release")


def destroy_handles(ctx: Context) -> None:
    _tell(ctx, ctx.me.managed + ctx.me.unmanaged, "destroy")


def release_blocks_and_destroy_handles(ctx: Context) -> None:
    release_blocks(ctx)
    destroy_handles(ctx)


def the_declared_handle(ctx: Context) -> str | None:
    return (binding := _binding(ctx)) and binding.handle


def its_connections(ctx: Context) -> str:
    return _listed(_connections(ctx))


def write_into_connections(ctx: Context) -> None:
    ctx.update(ins=wiring.swapped(ctx.me.ins, _connections(ctx), ctx["handle"]))


def _slots(ctx: Context, ins: Slots) -> str:
    return _listed((ins if ctx["side"] == "in" else _layout(ctx).network.outs)[ctx["layer"]])


def the_slots_now(ctx: Context) -> str:
    return _slots(ctx, ctx.me.ins)


def the_slots_as_declared(ctx: Context) -> str:
    return _slots(ctx, _layout(ctx).network.ins)


def keep_ids_and_complaint(ctx: Context) -> None:
    ctx.update(vector=_vector_with_ids(ctx), complaint=_complaint(ctx))


def the_latest_complaint(ctx: Context) -> str:
    return str(ctx.me.complaint or OK)


def _synced(ctx: Context) -> list[str]:
    outputs = (b for b in ctx.me.bindings if b.side == wiring.OUTPUT and b.connections)
    handles = (wiring.handle_at(ctx.me.ins, output.connections[0]) for output in outputs)
    return sorted(handles, key=lambda handle: int(handle[1:]))


def map_and_unmap_first_readers(ctx: Context) -> None:
    for handle in _synced(ctx):
        ctx.send(handle, "map")
        ctx.send(handle, "unmap")


def the_handles_mapped(ctx: Context) -> str:
    return _listed(_synced(ctx))
