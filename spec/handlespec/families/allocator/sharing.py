"""A caller's buffer that owning imports keep alive after the caller has dropped it."""

from handlespec.core.caller import BUFFER
from handlespec.core.context import Context
from handlespec.core.table import UNDEFINED, Row, guard
from handlespec.core.world import FREED, LIVE

DROPPED = "dropped"


@guard
def shared(ctx: Context) -> bool:
    return bool(ctx.me.sharers)


@guard
def last_share(ctx: Context) -> bool:
    return bool(ctx.me.sharers == 1)


def count_in(ctx: Context) -> None:
    ctx.update(sharers=ctx.me.sharers + 1)


def count_out(ctx: Context) -> None:
    ctx.update(sharers=ctx.me.sharers - 1)


SHARED_BUFFER = BUFFER.derive(
    BUFFER["drop"].but(when=~shared),
    Row("drop-shared", "drop", LIVE, shared, then=DROPPED),
    BUFFER["drop-twice"].but(states=(DROPPED, FREED)),
    Row("share", "share", LIVE, does=count_in),
    # The caller has no share left to copy.
    Row("share-dropped", "share", (DROPPED, FREED), status=UNDEFINED),
    Row("unshare", "unshare", LIVE, does=count_out),
    Row("unshare-dropped", "unshare", DROPPED, ~last_share, does=count_out),
    Row("unshare-last", "unshare", DROPPED, last_share, does=count_out, then=FREED),
    Row("unshare-freed", "unshare", FREED, status=UNDEFINED),
    states=(DROPPED,),
    internal=("share", "unshare"),
)
