"""A tensor's record, and the guards and effects that its tables are written in."""

from typing import Any, NamedTuple

from handlespec.core.context import Context
from handlespec.core.outcomes import Prediction, flag
from handlespec.core.table import UNBORN, guard
from handlespec.core.values import Address
from handlespec.families.allocator import layout, regions
from handlespec.families.allocator.blobs import Need
from handlespec.families.allocator.layout import Description
from handlespec.families.allocator.regions import DEAD, SHARING, Region

#: The states say where a tensor's region came from. Only a view's can have died.
EMPTY, ALLOCATED, IMPORTED, VIEW, POOLED = "empty", "allocated", "imported", "view", "pooled"

DEFAULT_ALIGNMENT = 64


class Tensor(NamedTuple):
    state: str = UNBORN
    description: Description = Description()
    #: The record whose description is used in place of this one's, after `soft_init`.
    external: str = ""
    region: str = ""
    owns_region: bool = False
    member: bool = False
    #: `_owner`: the tensor whose lifetime `allocate` ends. A move transfers it.
    identity: str = ""

    @property
    def size(self) -> int:
        return self.description.size


def holder_of(ctx: Context, tensor: str) -> str:
    """The key of the record that holds a tensor's description."""
    return ctx.get(tensor).external or tensor


def description_of(ctx: Context, tensor: str) -> Description:
    description: Description = ctx.get(holder_of(ctx, tensor)).description
    return description


def address_of(ctx: Context, tensor: str) -> Address | None:
    region = ctx.get(tensor).region
    return ctx.get(region).address if region else None


def _mine(ctx: Context) -> Description:
    return description_of(ctx, ctx.key)


def _set_resizable(ctx: Context, resizable: bool) -> None:
    holder = holder_of(ctx, ctx.key)
    description = _mine(ctx)._replace(resizable=resizable)
    ctx.put(holder, ctx.get(holder)._replace(description=description))


def _hold(ctx: Context, region: str, owns: bool = False) -> None:
    """The region that the tensor owned dies, even if it is the one that it now borrows."""
    if ctx.me.owns_region:
        regions.kill(ctx, ctx.me.region)
    ctx.update(region=region, owns_region=owns)


def _own(ctx: Context, region: Region) -> None:
    _hold(ctx, regions.add(ctx, region), owns=True)


def drop_region(ctx: Context) -> None:
    _hold(ctx, "")


def borrow_region(ctx: Context) -> None:
    _hold(ctx, ctx["region"])


@guard
def region_alive(ctx: Context) -> bool:
    return not ctx.me.region or ctx.get(ctx.me.region).state != DEAD


@guard
def has_address(ctx: Context) -> bool:
    return address_of(ctx, ctx.key) is not None


# Making, moving and freeing.


@guard
def moving(ctx: Context) -> bool:
    return ctx["from"] is not None


@guard
def alignment_asked(ctx: Context) -> bool:
    return bool(ctx["alignment"])


@guard
def onto_itself(ctx: Context) -> bool:
    return bool(ctx["from"] == ctx.key)


def describe(ctx: Context, alignment: int = 0) -> None:
    ctx.update(identity=ctx.key)
    if ctx["dtype"]:
        ctx.update(description=layout.dense(ctx["dtype"], ctx["shape"], alignment))


def describe_with_empty_region(ctx: Context) -> None:
    describe(ctx)
    _own(ctx, Region())


def describe_with_alignment(ctx: Context) -> None:
    describe(ctx, ctx["alignment"])


def take_from_source(ctx: Context) -> None:
    source = ctx.get(ctx["from"])
    ctx.send(ctx["from"], "surrender")
    ctx.send(ctx.key, f"adopt_{source.state}", source=source)


def construct_and_take_from_source(ctx: Context) -> None:
    ctx.send(ctx.key, "construct")
    take_from_source(ctx)


def become_the_source(ctx: Context) -> None:
    drop_region(ctx)
    ctx.put(ctx.key, ctx["source"])


def keep_only_description(ctx: Context) -> None:
    ctx.put(ctx.key, Tensor(ctx.me.state, ctx.me.description))


def keep_description_with_empty_region(ctx: Context) -> None:
    keep_only_description(ctx)
    _own(ctx, Region())


def free_to_empty_region(ctx: Context) -> None:
    _own(ctx, Region())
    _set_resizable(ctx, True)


def free_to_no_region(ctx: Context) -> None:
    drop_region(ctx)
    _set_resizable(ctx, True)


# Allocating, alone or in the group.


@guard
def member(ctx: Context) -> bool:
    return bool(ctx.me.member)


@guard
def region_listed(ctx: Context) -> bool:
    return ctx.me.region in dict(ctx.get("group").mappings)


def _need(ctx: Context) -> Need:
    return Need(_mine(ctx).size, _mine(ctx).alignment or DEFAULT_ALIGNMENT)


def fix_size(ctx: Context) -> None:
    _set_resizable(ctx, False)


def own_block(ctx: Context) -> None:
    _own(ctx, regions.cleared(ctx, _mine(ctx).size, alignment=0))
    fix_size(ctx)


def own_aligned_block(ctx: Context) -> None:
    _own(ctx, regions.cleared(ctx, *_need(ctx)))
    fix_size(ctx)


def join_and_start_lifetime(ctx: Context) -> None:
    ctx.update(member=True)
    ctx.send("lifetimes", "start", lifetime=ctx.key)


def _end_lifetime(ctx: Context, target: str, need: Need) -> None:
    ctx.send("lifetimes", "finish", lifetime=ctx.me.identity, target=target, need=need)
    fix_size(ctx)


def end_lifetime_for_its_region(ctx: Context) -> None:
    _end_lifetime(ctx, ctx.me.region, Need(_mine(ctx).size))


def end_lifetime_for_itself(ctx: Context) -> None:
    _end_lifetime(ctx, ctx.key, _need(ctx))


# Importing.


@guard
def null(ctx: Context) -> bool:
    return ctx["address"] is None


@guard
def owning(ctx: Context) -> bool:
    return bool(ctx["owning"])


@guard
def aligned(ctx: Context) -> bool:
    return ctx.is_aligned(ctx["address"], _mine(ctx).alignment)


def borrow_callers_region(ctx: Context) -> None:
    _hold(ctx, regions.add(ctx, Region(address=ctx["address"])))
    fix_size(ctx)


def share_callers_buffer(ctx: Context) -> None:
    ctx.send(ctx["address"].base, "share")
    _own(ctx, Region(SHARING, ctx["address"]))
    fix_size(ctx)


def own_region_for_address(ctx: Context) -> None:
    _own(ctx, Region(address=ctx["address"] if _mine(ctx).size else None))
    fix_size(ctx)


# Sub-tensors.


def _placement(ctx: Context) -> tuple[Description, Description, layout.Numbers]:
    view = layout.dense(ctx["dtype"], ctx["shape"])
    return view, description_of(ctx, ctx["parent"]), ctx["coords"]


@guard
def fits_parent(ctx: Context) -> bool:
    return layout.fits(*_placement(ctx))


@guard
def within_parents_rank(ctx: Context) -> bool:
    return layout.within_rank(description_of(ctx, ctx["parent"]), ctx["coords"])


@guard
def has_format(ctx: Context) -> bool:
    return bool(ctx["format"])


@guard
def negative_coordinate(ctx: Context) -> bool:
    return bool(min(ctx["coords"]) < 0)


@guard
def region_given(ctx: Context) -> bool:
    return bool(ctx["region"])


def borrow_from_parent(ctx: Context) -> None:
    ctx.send(ctx.key, "borrow", region=ctx.get(ctx["parent"]).region)


def borrow_and_describe_view(ctx: Context) -> None:
    borrow_from_parent(ctx)
    ctx.update(description=layout.placed(*_placement(ctx)))


# Queries, reads and writes.


def _element(ctx: Context) -> Address:
    region = ctx.get(ctx.me.region)
    base, offset = region.address
    return Address(base, offset + layout.offset_of(_mine(ctx), ctx["at"]))


@guard
def within_rank(ctx: Context) -> bool:
    return layout.within_rank(_mine(ctx), ctx["at"])


@guard
def size_in_block(ctx: Context) -> bool:
    return ctx.can_touch(_element(ctx), ctx["size"])


@guard
def data_in_block(ctx: Context) -> bool:
    return ctx.can_touch(_element(ctx), len(ctx["data"]))


def store_bytes(ctx: Context) -> None:
    ctx.write(_element(ctx), ctx["data"])


def stored_bytes(ctx: Context) -> Prediction:
    return ctx.read(_element(ctx), ctx["size"])


def the_regions_address(ctx: Context) -> Prediction:
    return ctx.pointer(address_of(ctx, ctx.key), _mine(ctx).size, _mine(ctx).alignment)


def what_map_gives(ctx: Context) -> Any:
    return ctx.send(ctx.key, "map")


def its_flag(ctx: Context) -> str:
    return flag(_mine(ctx).resizable)


def the_fact_asked_for(ctx: Context) -> str:
    mine = _mine(ctx)
    stride = layout.item(mine.strides, ctx["dim"] or 0)
    facts = {"size": mine.size, "offset": mine.offset, "rank": len(mine.shape), "stride": stride}
    return str(facts[ctx["fact"]])
