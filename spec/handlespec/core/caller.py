"""The operations that every family has: the caller's own buffers, and the end of a trace."""

from dataclasses import replace
from typing import NamedTuple

from handlespec.core import limits
from handlespec.core.calls import QUERY, READ, WRITE, Op, Param, key
from handlespec.core.context import Context
from handlespec.core.outcomes import Prediction, Read
from handlespec.core.table import ALIVE, UNBORN, UNDEFINED, Row, Table, guard
from handlespec.core.values import ADDRESS, BYTES, NUMBER, SIZE, name, one_of, size_up_to
from handlespec.core.world import FREED, LIVE, Memory

_BUFFER, _AT = name("u"), Param("address", ADDRESS)
# Room to spare is simplest: a buffer that is too small would look like part of the story.
_BUFFER_SIZE = replace(SIZE, simpler=lambda size: () if size == 64 else (64, *SIZE.simpler(size)))
_SPACE = replace(one_of("space", "host", "dmabuf"), classes=lambda _: (), needs=lambda _: "dmabuf")

#: The states of the caller: before and after `fail`.
RUNNING, FAILING = "running", "failing"

END = Op("end", on="caller", means="destroys what is alive, newest first, then the managers").read(
    []
)
BUFFER_OP = Op(
    "buffer",
    (Param("buffer", _BUFFER, makes=True), key("size", _BUFFER_SIZE), key("space", _SPACE, "host")),
    means="the caller makes a buffer of zeros",
)
COMMON_OPS = (
    BUFFER_OP,
    Op("poke", (_AT, Param("data", BYTES)), on="caller", effect=WRITE, means="the caller writes"),
    Op(
        "peek",
        (_AT, key("size", SIZE)),
        on="caller",
        gives=BYTES,
        effect=READ,
        means="the caller reads",
    ),
    Op("drop", (Param("buffer", _BUFFER),), means="the caller frees its buffer"),
    Op(
        "inspect",
        (_AT,),
        on="caller",
        gives=ADDRESS,
        effect=QUERY,
        optional=True,
        needs="inspect",
        means="reports the address as map would, and touches nothing",
    ),
    Op(
        "fail",
        (key("size", size_up_to(limits.TENSOR_BYTES)), key("nth", NUMBER, None)),
        on="caller",
        optional=True,
        needs="failures",
        objects_to=lambda args: "nth= counts from 1" if args["nth"] == 0 else None,
        means="refuses allocations of size or more from here on: the nth, or all",
    ),
    END.op,
)


class Caller(NamedTuple):
    state: str = RUNNING


def set_size(ctx: Context) -> None:
    ctx.update(size=ctx["size"], space=ctx["space"])


@guard
def data_fits(ctx: Context) -> bool:
    return ctx.can_touch(ctx["address"], len(ctx["data"]))


@guard
def size_fits(ctx: Context) -> bool:
    return ctx.can_touch(ctx["address"], ctx["size"])


def store_bytes(ctx: Context) -> None:
    ctx.write(ctx["address"], ctx["data"])


def stored_bytes(ctx: Context) -> Read:
    return ctx.read(ctx["address"], ctx["size"])


def the_address(ctx: Context) -> Prediction:
    pointer = ctx.pointer(ctx["address"], 0)
    return pointer if isinstance(pointer, str) else pointer._replace(short=False)


BUFFER = Table(
    "buffer",
    "u",
    Memory(UNBORN),
    (LIVE, FREED),
    (
        Row("buffer", "buffer", UNBORN, does=set_size, then=LIVE),
        Row("drop", "drop", LIVE, then=FREED),
        Row("drop-twice", "drop", FREED, status=UNDEFINED),
    ),
)

CALLER = Table(
    "caller",
    "caller",
    Caller(),
    (RUNNING, FAILING),
    (
        Row("poke", "poke", ALIVE, data_fits, does=store_bytes),
        Row("poke-outside", "poke", ALIVE, ~data_fits, status=UNDEFINED),
        Row("peek", "peek", ALIVE, size_fits, gives=stored_bytes),
        Row("peek-outside", "peek", ALIVE, ~size_fits, status=UNDEFINED),
        Row("inspect", "inspect", ALIVE, gives=the_address),
        # Which call then meets the refusal is up to the implementation, so no row says.
        Row("fail", "fail", ALIVE, then=FAILING),
    ),
)
