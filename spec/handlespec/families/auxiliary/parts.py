"""A handler's record, and the guards and effects that it has beyond a tensor's."""

from typing import NamedTuple

from handlespec.core.context import Context
from handlespec.core.table import DESTROYED, UNBORN, guard
from handlespec.families.allocator import layout
from handlespec.families.allocator.layout import Description
from handlespec.families.allocator.tensor import (
    Tensor,
    address_of,
    description_of,
    free_to_no_region,
    holder_of,
)
from handlespec.families.auxiliary.pack import entry_in_slot


class Handler(NamedTuple):
    """It begins as a `Tensor` does, so that a tensor's rows run on it."""

    state: str = UNBORN
    description: Description = Description()
    external: str = ""
    region: str = ""
    owns_region: bool = False
    #: The record that holds the description that was passed, whether or not it is referred to.
    passed: str = ""
    injected_slot: int | None = None


class Kept(NamedTuple):
    """A description that the caller keeps for the whole trace."""

    description: Description
    state: str = "kept"


def _shared_holder(ctx: Context) -> str:
    named = ctx.get(ctx["info"])
    return str(ctx["info"] if isinstance(named, Tensor) else named.passed)


def _request(ctx: Context) -> Description:
    if not ctx["info"]:
        return layout.dense(ctx["dtype"], ctx["shape"])
    shared: Description = ctx.get(_shared_holder(ctx)).description
    return shared


def _lender(ctx: Context) -> str:
    """What a plain `get` of the slot would return, or "" for null."""
    entry = entry_in_slot(ctx)
    return "" if entry.const else entry.tensor


def _is_described(ctx: Context, tensor: str) -> bool:
    """Neither the tensor nor its description has died."""
    return bool(ctx.get(holder_of(ctx, tensor)).state != DESTROYED)


def _covers_request(ctx: Context, tensor: str) -> bool:
    return _request(ctx).size <= description_of(ctx, tensor).size


@guard
def request_alive(ctx: Context) -> bool:
    return not ctx["info"] or ctx.get(_shared_holder(ctx)).state != DESTROYED


@guard
def needs_bytes(ctx: Context) -> bool:
    return _request(ctx).size > 0


@guard
def description_alive(ctx: Context) -> bool:
    return _is_described(ctx, ctx.key)


@guard
def packed_has_died(ctx: Context) -> bool:
    return bool(_lender(ctx)) and not _is_described(ctx, _lender(ctx))


@guard
def packed_suffices(ctx: Context) -> bool:
    return bool(_lender(ctx)) and _covers_request(ctx, _lender(ctx))


@guard
def packed_has_memory(ctx: Context) -> bool:
    return address_of(ctx, _lender(ctx)) is not None


@guard
def source_described(ctx: Context) -> bool:
    return _is_described(ctx, ctx["source"])


@guard
def source_suffices(ctx: Context) -> bool:
    return _covers_request(ctx, ctx["source"])


@guard
def source_has_memory(ctx: Context) -> bool:
    return address_of(ctx, ctx["source"]) is not None


@guard
def pack_inject(ctx: Context) -> bool:
    return bool(ctx["pack_inject"])


@guard
def bypass_alloc(ctx: Context) -> bool:
    return bool(ctx["bypass_alloc"])


@guard
def bypass_import(ctx: Context) -> bool:
    return bool(ctx["bypass_import"])


@guard
def injected(ctx: Context) -> bool:
    return ctx.me.injected_slot is not None


def note_request(ctx: Context) -> None:
    if ctx["info"]:
        ctx.update(passed=_shared_holder(ctx))
    else:
        ctx.update(passed=ctx.unused_key("info"))
        ctx.put(ctx.me.passed, Kept(_request(ctx)))


def use_passed_description(ctx: Context) -> None:
    ctx.update(external=ctx.me.passed)


def refer(ctx: Context) -> None:
    note_request(ctx)
    ctx.send(ctx.key, "soft_init")


def refer_and_allocate(ctx: Context) -> None:
    refer(ctx)
    ctx.send(ctx.key, "allocate")


def _inject(ctx: Context) -> None:
    ctx.send("pack", "add", tensor=ctx.key, slot=ctx["slot"], const=False)
    ctx.update(injected_slot=ctx["slot"])


def refer_and_inject(ctx: Context) -> None:
    refer(ctx)
    _inject(ctx)


def refer_allocate_and_inject(ctx: Context) -> None:
    refer_and_allocate(ctx)
    _inject(ctx)


def refer_and_import_packed(ctx: Context) -> None:
    refer(ctx)
    ctx.send(ctx.key, "import", address=address_of(ctx, _lender(ctx)))


def refer_and_import_source(ctx: Context) -> None:
    refer(ctx)
    ctx.send(ctx.key, "import", address=address_of(ctx, ctx["source"]))


def empty_slot_and_free(ctx: Context) -> None:
    ctx.send("pack", "remove", slot=ctx.me.injected_slot)
    free_to_no_region(ctx)
