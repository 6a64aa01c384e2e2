"""The lifetime manager. A round opens with a lifetime, and closes when none is running."""

from typing import NamedTuple

from handlespec.core.context import Context
from handlespec.core.outcomes import throws
from handlespec.core.table import MISUSE, UNDEFINED, Row, Table, guard
from handlespec.families.allocator import blobs
from handlespec.families.allocator.blobs import Blob, Need

IDLE, IN_ROUND = "idle", "in-round"
THROWS = throws("runtime_error")


class Lifetimes(NamedTuple):
    state: str = IDLE
    #: The blob of each running lifetime, by the tensor that started it.
    running: frozenset[tuple[str, Blob]] = frozenset()
    #: A stack, with its top first.
    returned: tuple[Blob, ...] = ()
    plan: tuple[Need, ...] = ()


@guard
def running(ctx: Context) -> bool:
    return ctx["lifetime"] in dict(ctx.me.running)


@guard
def ended(ctx: Context) -> bool:
    all_blobs = (*dict(ctx.me.running).values(), *ctx.me.returned)
    return any(ctx["lifetime"] in dict(blob.ended) for blob in all_blobs)


@guard
def blob_returned(ctx: Context) -> bool:
    return bool(ctx.me.returned)


@guard
def others_running(ctx: Context) -> bool:
    return len(ctx.me.running) > 1


def take_new_blob(ctx: Context) -> None:
    ctx.update(running=ctx.me.running | {(ctx["lifetime"], Blob())})


def take_top_blob(ctx: Context) -> None:
    top, *rest = ctx.me.returned
    ctx.update(running=ctx.me.running | {(ctx["lifetime"], top)}, returned=tuple(rest))


def return_blob(ctx: Context) -> None:
    others = dict(ctx.me.running)
    blob = others.pop(ctx["lifetime"]).ending(ctx["lifetime"], ctx["target"], ctx["need"])
    ctx.update(running=frozenset(others.items()), returned=(blob, *ctx.me.returned))


def close_round(ctx: Context) -> None:
    return_blob(ctx)
    in_order = blobs.numbered(ctx.me.returned)
    ctx.update(returned=(), plan=blobs.grown(ctx.me.plan, in_order))
    ctx.send("group", "enter", blobs=in_order)


def retarget(ctx: Context) -> None:
    change = ctx["lifetime"], ctx["target"]
    ctx.update(
        running=frozenset((user, blob.retargeted(*change)) for user, blob in ctx.me.running),
        returned=tuple(blob.retargeted(*change) for blob in ctx.me.returned),
    )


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
