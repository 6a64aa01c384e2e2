"""The lifetime manager. A round opens with a lifetime, and closes when none is running."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from handlespec.core.context import Context
from handlespec.core.outcomes import throws
from handlespec.core.table import MISUSE, UNDEFINED, Row, Table, guard
from handlespec.families.allocator import blobs
from handlespec.families.allocator.blobs import Blob, Need

IDLE, IN_ROUND = "idle", "in-round"
THROWS = throws("runtime_error")


class Lifetimes(NamedTuple):
    state: str = IDLE
    running: int = 0
    #: The returned blobs are a stack. A blob goes by the lifetime that used it last.
    top: str = ""
    plan: tuple[Need, ...] = ()


class Lifetime(NamedTuple):
    """One of this round. Each has its own record, so that a call costs the same in a long round."""

    #: What its blob must cover so far.
    need: Need = Need()
    #: The lifetime that had the blob before it.
    earlier: str = ""
    ended: bool = False
    target: str = ""
    #: While its blob is on the stack, the next one down.
    beneath: str = ""


def _key(lifetime: str) -> str:
    """A lifetime goes by the tensor that started it."""
    return f"{lifetime}.lifetime"


def _named(ctx: Context) -> Lifetime | None:
    lifetime: Lifetime | None = ctx.get(_key(ctx["lifetime"]))
    return lifetime


def _change(ctx: Context, lifetime: str, **fields: Any) -> None:
    ctx.put(_key(lifetime), ctx.get(_key(lifetime))._replace(**fields))


@guard
def running(ctx: Context) -> bool:
    return (lifetime := _named(ctx)) is not None and not lifetime.ended


@guard
def ended(ctx: Context) -> bool:
    return (lifetime := _named(ctx)) is not None and lifetime.ended


@guard
def blob_returned(ctx: Context) -> bool:
    return bool(ctx.me.top)


@guard
def others_running(ctx: Context) -> bool:
    return bool(ctx.me.running > 1)


def take_new_blob(ctx: Context) -> None:
    ctx.put(_key(ctx["lifetime"]), Lifetime())
    ctx.update(running=ctx.me.running + 1)


def take_top_blob(ctx: Context) -> None:
    top = ctx.get(_key(ctx.me.top))
    ctx.put(_key(ctx["lifetime"]), Lifetime(top.need, earlier=ctx.me.top))
    _change(ctx, ctx.me.top, need=Need(), beneath="")
    ctx.update(running=ctx.me.running + 1, top=top.beneath)


def return_blob(ctx: Context) -> None:
    lifetime = ctx["lifetime"]
    need = ctx.get(_key(lifetime)).need.covering(ctx["need"])
    _change(ctx, lifetime, need=need, ended=True, target=ctx["target"], beneath=ctx.me.top)
    ctx.update(running=ctx.me.running - 1, top=lifetime)


def close_round(ctx: Context) -> None:
    return_blob(ctx)
    in_order = blobs.numbered(_empty_the_stack(ctx))
    ctx.update(top="", plan=blobs.grown(ctx.me.plan, in_order))
    ctx.send("group", "enter", blobs=in_order)


def _empty_the_stack(ctx: Context) -> Iterator[Blob]:
    """The blobs from the top down. The records of their lifetimes are removed."""
    top = ctx.me.top
    while top:
        last, user, targets = ctx.get(_key(top)), top, []
        while user:
            lifetime = ctx.get(_key(user))
            targets.append(lifetime.target)
            ctx.put(_key(user), None)
            user = lifetime.earlier
        yield Blob(last.need, tuple(targets))
        top = last.beneath


def retarget(ctx: Context) -> None:
    _change(ctx, ctx["lifetime"], target=ctx["target"])


# fmt: off
LIFETIMES = Table("lifetimes", "lifetimes", Lifetimes(), (IDLE, IN_ROUND), (
    Row("open-round", "start", IDLE, does=take_new_blob, then=IN_ROUND),
    Row("start-new-blob", "start", IN_ROUND, (~running, ~ended, ~blob_returned),
        does=take_new_blob),
    # The blob is reused whatever its size.
    Row("start-returned-blob", "start", IN_ROUND, (~running, ~ended, blob_returned),
        does=take_top_blob),
    Row("start-running", "start", IN_ROUND, running, gives=THROWS, status=MISUSE),
    Row("start-ended", "start", IN_ROUND, (~running, ended), gives=THROWS, status=MISUSE),

    Row("finish", "finish", IN_ROUND, (running, others_running), does=return_blob),
    Row("close-round", "finish", IN_ROUND, (running, ~others_running), does=close_round, then=IDLE),
    # The new target is noted before the assertion fails.
    Row("finish-twice", "finish", IN_ROUND, (~running, ended),
        does=retarget, gives=THROWS, status=MISUSE),
    Row("finish-unstarted", "finish", IN_ROUND, (~running, ~ended), gives=THROWS, status=MISUSE),
    # Unreachable in 18.05, whose group starts no lifetime after its first round.
    Row("finish-outside-round", "finish", IDLE, status=UNDEFINED),
))
# fmt: on
