"""The layout that a trace describes line by line, and its blocks from the custom allocator."""

from typing import Any, NamedTuple

from handlespec.core.context import Context
from handlespec.core.outcomes import DOUBLE_FREE
from handlespec.core.table import ALIVE, UNBORN, UNDEFINED, Row, Table, guard
from handlespec.core.values import Address
from handlespec.families.workmem.wiring import Input, Network, Output

#: A layout serves one construction, even if it throws.
OPEN, USED = "open", "used"
#: A stale block has been released, but still remembers its base.
NEVER_TAKEN, HELD, STALE = "never-taken", "held", "stale"

BLOCK_ALIGNMENT = 256


class Place(NamedTuple):
    block: str
    offset: int


class Layout(NamedTuple):
    state: str = OPEN
    network: Network = Network()
    blocks: tuple[str, ...] = ()
    places: tuple[Place, ...] = ()


class Block(NamedTuple):
    state: str = UNBORN
    size: int = 0
    source: str = ""
    base: Address | None = None


@guard
def numbered_in_turn(ctx: Context) -> bool:
    return bool(ctx["number"] == len(ctx.me.network.ins))


@guard
def has_readers(ctx: Context) -> bool:
    return bool(ctx["reads"])


@guard
def inside_its_block(ctx: Context) -> bool:
    return bool(ctx["offset"] < ctx.get(ctx["block"]).size)


def _append(ctx: Context, **items: Any) -> None:
    network = ctx.me.network
    longer = {field: (*getattr(network, field), item) for field, item in items.items()}
    ctx.update(network=network._replace(**longer))


def add_layer(ctx: Context) -> None:
    _append(ctx, ins=ctx["in"], outs=ctx["out"])


def add_input(ctx: Context) -> None:
    _append(ctx, inputs=Input(ctx["id"], ctx["reads"]))


def add_output(ctx: Context) -> None:
    _append(ctx, outputs=Output(ctx["ids"], ctx["from"], ctx["reads"]))


def add_block(ctx: Context) -> None:
    ctx.update(blocks=(*ctx.me.blocks, ctx["block"]))


def add_place(ctx: Context) -> None:
    ctx.update(places=(*ctx.me.places, Place(ctx["block"], ctx["offset"])))


def size_of_the_held_blocks(ctx: Context) -> str:
    return str(sum(block.size for block in map(ctx.get, ctx.me.blocks) if block.state == HELD))


def join_the_layout(ctx: Context) -> None:
    ctx.send("layout", "enlist", block=ctx.key)
    ctx.update(size=ctx["size"], source=ctx["source"])


def take_fresh_memory(ctx: Context) -> None:
    ctx.update(base=ctx.take(ctx.me.size, BLOCK_ALIGNMENT))


def free_the_base(ctx: Context) -> None:
    ctx.free(ctx.me.base)


LAYOUT = Table(
    "layout",
    "layout",
    Layout(),
    (OPEN, USED),
    (
        Row("layer", "layer", OPEN, numbered_in_turn, does=add_layer),
        Row("layer-out-of-turn", "layer", OPEN, ~numbered_in_turn, status=UNDEFINED),
        Row("input", "input", OPEN, has_readers, does=add_input),
        Row("input-unread", "input", OPEN, ~has_readers, status=UNDEFINED),
        Row("output", "output", OPEN, does=add_output),
        Row("enlist", "enlist", OPEN, does=add_block),
        # Neither the tensor's size nor the other places are looked at.
        Row("place", "place", OPEN, inside_its_block, does=add_place),
        Row("place-outside", "place", OPEN, ~inside_its_block, status=UNDEFINED),
        Row("use", "use", OPEN, then=USED),
        *(
            Row(f"{op}-after-construct", op, USED, status=UNDEFINED)
            for op in ("layer", "input", "output", "enlist", "place", "use")
        ),
        Row("held", "held", ALIVE, gives=size_of_the_held_blocks),
    ),
)

BLOCK = Table(
    "block",
    "b",
    Block(),
    (NEVER_TAKEN, HELD, STALE),
    (
        Row("block", "block", UNBORN, does=join_the_layout, then=NEVER_TAKEN),
        Row("take", "take", (NEVER_TAKEN, STALE), does=take_fresh_memory, then=HELD),
        # Unreachable: a working memory that is allocated does not allocate again.
        Row("take-held", "take", HELD, status=UNDEFINED),
        Row("release", "release", HELD, does=free_the_base, then=STALE),
        Row("release-never-taken", "release", NEVER_TAKEN),
        # The allocator failed before it reached this block, and the caller did nothing wrong.
        Row("release-stale", "release", STALE, gives=DOUBLE_FREE),
    ),
    internal=("take", "release"),
)
