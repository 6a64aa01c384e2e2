"""SampleTensorHandle: one pointer for own and imported memory, and no assertions."""

from handlespec.core.context import Context
from handlespec.core.outcomes import FALSE, NULL, OK, SEGV, TRUE
from handlespec.core.table import DESTROYED, MISUSE, Row, guard
from handlespec.families.handle import parts as p
from handlespec.families.handle.parts import (
    EMPTY,
    IMPORTED,
    OVER_POOLED,
    OWNED,
    POOLED,
    null,
    source_offered,
    word_aligned,
)  # fmt: skip
from handlespec.families.handle.pooling import POOL, grow, take_block
from handlespec.families.handle.ref import HAS_STORAGE, REF_20_08, V20_08

OWNED_AND_POOLED = "owned-and-pooled"
OWNING = (OWNED, OWNED_AND_POOLED)
NOT_OWNING = (EMPTY, IMPORTED, POOLED, OVER_POOLED)


@guard
def marked(ctx: Context) -> bool:
    return bool(ctx.me.marked)


def replace_pointer_and_mark(ctx: Context) -> None:
    ctx.update(own=None, imported=ctx["address"], marked=True)


def forget_pointer_and_mark(ctx: Context) -> None:
    ctx.update(own=None, imported=None, marked=False)


# fmt: off
TAKE = {EMPTY: IMPORTED, IMPORTED: IMPORTED, POOLED: OVER_POOLED, OVER_POOLED: OVER_POOLED}
CLEAR = {EMPTY: EMPTY, IMPORTED: EMPTY, POOLED: POOLED, OVER_POOLED: POOLED}
TAKE_OVER_OWN = {OWNED: IMPORTED, OWNED_AND_POOLED: OVER_POOLED}
CLEAR_OWN = {OWNED: EMPTY, OWNED_AND_POOLED: POOLED}
GOOD = (source_offered, word_aligned)

HANDLE = V20_08.derive(
    Row("manage", "manage", {EMPTY: POOLED, IMPORTED: OVER_POOLED}, does=p.take_pool),
    Row("manage-twice", "manage", (POOLED, OVER_POOLED, OWNED_AND_POOLED),
        does=p.take_pool, status=MISUSE),
    Row("manage-after-allocate", "manage", OWNED,
        does=p.take_pool, then=OWNED_AND_POOLED, status=MISUSE),

    Row("allocate", "allocate", EMPTY, does=p.take_storage, then=OWNED),
    Row("allocate-pooled", "allocate", POOLED, does=p.offer_pool),
    Row("allocate-twice", "allocate", OWNING, gives=HAS_STORAGE),
    Row("allocate-imported", "allocate", (IMPORTED, OVER_POOLED), gives=HAS_STORAGE),

    Row("import", "import", TAKE, (*GOOD, ~null), does=replace_pointer_and_mark, gives=TRUE),
    Row("import-null", "import", CLEAR, (*GOOD, null), does=replace_pointer_and_mark, gives=TRUE),
    Row("import-misaligned", "import", CLEAR, (source_offered, ~word_aligned),
        does=forget_pointer_and_mark, gives=FALSE),
    Row("import-not-offered", "import", OWNING + NOT_OWNING, ~source_offered, gives=FALSE),
    Row("import-backed", "import", OWNING, (source_offered, ~marked), gives=FALSE),
    # An import of null leaves the mark on storage allocated later, which these three then leak.
    Row("import-marked", "import", TAKE_OVER_OWN, (marked, *GOOD, ~null),
        does=replace_pointer_and_mark, gives=TRUE),
    Row("import-null-marked", "import", CLEAR_OWN, (marked, *GOOD, null),
        does=replace_pointer_and_mark, gives=TRUE),
    Row("import-misaligned-marked", "import", CLEAR_OWN, (marked, source_offered, ~word_aligned),
        does=forget_pointer_and_mark, gives=FALSE),

    Row("map-owned", "map", OWNING, gives=p.own_storage),
    Row("map-empty", "map", EMPTY, gives=SEGV, status=MISUSE),

    Row("destroy", "destroy", OWNED, ~marked, does=p.free_storage, then=DESTROYED),
    Row("destroy-marked", "destroy", OWNED, marked, then=DESTROYED),
    Row("destroy-without-freeing", "destroy", (*NOT_OWNING, OWNED_AND_POOLED), then=DESTROYED),
    Row("parent", "parent", OWNING + NOT_OWNING, gives=NULL),
    without=["manage-importable", "manage-imported", "allocate-importable",
             *(row.name for row in V20_08.rows if row.op in ("copy_in", "copy_out"))],
    states=(OWNED_AND_POOLED,),
)

UNCHECKED_POOL = POOL.derive(
    # The size grows and the block does not.
    POOL["reuse-acquired"].but(does=grow, gives=OK),
    POOL["acquire-twice"].but(does=take_block, gives=OK),
    POOL["release-twice"].but(gives=OK),
    POOL["locate-released"].but(gives=NULL),
)

SAMPLE = REF_20_08.derive("sample", HANDLE, UNCHECKED_POOL,
                          summary="SampleTensorHandle, of Arm NN's example backend")
# fmt: on
