"""RefTensorHandle: the table before the overlay commit, and each other version as changed rows.

A row reads: name, operation, states (or each state's successor), guards, then what it does and
gives. What a pool does, and which of its calls assert, is in `pooling.py`.
"""

from handlespec.core.outcomes import ABORT, FALSE, NULL, TRUE, throws
from handlespec.core.spec import Spec
from handlespec.core.table import ALIVE, DESTROYED, MISUSE, UNBORN, UNDEFINED, Guard, Row, Table
from handlespec.core.values import ELEMENT_BYTES
from handlespec.families.handle import parts as p
from handlespec.families.handle.factory import FACTORY
from handlespec.families.handle.operations import FAMILY
from handlespec.families.handle.parts import (
    EMPTY,
    IMPORTED,
    OVER_OWNED,
    OVER_POOLED,
    OWNED,
    POOLED,
    VIEW,
    aligned,
    has_data,
    importable,
    importable_asked,
    in_bounds,
    null,
    source_offered,
    whole_tensor,
)  # fmt: skip
from handlespec.families.handle.pooling import MANAGER, POOL

UNBACKED = (EMPTY, IMPORTED)
OWNING = (OWNED, OVER_OWNED)
POOLING = (POOLED, OVER_POOLED)
HOLDING = UNBACKED + OWNING + POOLING

NO_STORAGE = throws("NullPointerException")
HAS_STORAGE = throws("InvalidArgumentException")

# fmt: off
LEGACY = Table("handle", "h", p.Handle(), HOLDING, (
    Row("new-managed", "new", UNBORN, ~importable_asked, does=p.describe, then=EMPTY),
    Row("new-importable", "new", UNBORN, importable_asked,
        does=p.describe_and_offer_import, then=EMPTY),

    Row("manage", "manage", EMPTY, ~importable, does=p.take_pool, then=POOLED),
    Row("manage-importable", "manage", EMPTY, importable),
    Row("manage-imported", "manage", IMPORTED),
    Row("manage-twice", "manage", POOLING, gives=ABORT, status=MISUSE),
    Row("manage-after-allocate", "manage", OWNING, gives=ABORT, status=MISUSE),

    Row("allocate", "allocate", EMPTY, ~importable, does=p.take_storage, then=OWNED),
    Row("allocate-importable", "allocate", EMPTY, importable),
    Row("allocate-imported", "allocate", IMPORTED),
    # Nothing notices a second call, which offers the pool twice.
    Row("allocate-pooled", "allocate", POOLING, does=p.offer_pool),
    Row("allocate-twice", "allocate", OWNING, gives=HAS_STORAGE),

    Row("import", "import", UNBACKED, (source_offered, aligned, ~null),
        does=p.set_import, gives=TRUE, then=IMPORTED),
    Row("import-null", "import", UNBACKED, (source_offered, aligned, null),
        does=p.forget_import, gives=TRUE, then=EMPTY),
    # The refusal also forgets the earlier import.
    Row("import-misaligned", "import", UNBACKED, (source_offered, ~aligned),
        does=p.forget_import, gives=FALSE, then=EMPTY),
    Row("import-not-offered", "import", UNBACKED, ~source_offered, gives=FALSE),
    Row("import-backed", "import", OWNING + POOLING, gives=FALSE),

    Row("can-import", "can_import", HOLDING, (source_offered, aligned), gives=TRUE),
    Row("can-import-misaligned", "can_import", HOLDING, (source_offered, ~aligned), gives=FALSE),
    Row("can-import-not-offered", "can_import", HOLDING, ~source_offered, gives=FALSE),
    Row("import-flags", "import_flags", ALIVE, gives=p.its_flags),

    Row("map-imported", "map", (IMPORTED, OVER_OWNED, OVER_POOLED), gives=p.the_import),
    Row("map-owned", "map", OWNED, gives=p.own_storage),
    Row("map-pooled", "map", POOLED, gives=p.the_pools_block),
    Row("map-empty", "map", EMPTY, gives=NO_STORAGE),
    Row("unmap", "unmap", ALIVE),

    Row("copy-in", "copy_in", HOLDING, (whole_tensor, has_data, in_bounds), does=p.store_bytes),
    Row("copy-in-nowhere", "copy_in", HOLDING, (whole_tensor, ~has_data), gives=p.what_map_gives),
    Row("copy-in-outside", "copy_in", HOLDING, (whole_tensor, has_data, ~in_bounds),
        status=UNDEFINED),
    Row("copy-in-wrong-length", "copy_in", HOLDING, ~whole_tensor, status=UNDEFINED),
    Row("copy-out", "copy_out", HOLDING, (has_data, in_bounds), gives=p.stored_bytes),
    Row("copy-out-nowhere", "copy_out", HOLDING, ~has_data, gives=p.what_map_gives),
    Row("copy-out-outside", "copy_out", HOLDING, (has_data, ~in_bounds), status=UNDEFINED),

    # A workload runs on the host, and goes through Map.
    Row("device-write", "device_write", ALIVE, (whole_tensor, p.mappable), does=p.store_as_mapped),
    Row("device-write-nowhere", "device_write", ALIVE, (whole_tensor, ~p.mappable),
        status=UNDEFINED),
    Row("device-write-wrong-length", "device_write", ALIVE, ~whole_tensor, status=UNDEFINED),
    Row("device-read", "device_read", ALIVE, p.mappable, gives=p.the_mapped_bytes),
    Row("device-read-nowhere", "device_read", ALIVE, ~p.mappable, status=UNDEFINED),

    Row("destroy", "destroy", ALIVE, does=p.free_storage, then=DESTROYED),

    # What Ref inherits, or answers from its description alone.
    Row("unimport", "unimport", ALIVE),
    Row("subtensor", "subtensor", UNBORN, gives=NULL),
    Row("parent", "parent", HOLDING, gives=NULL),
    Row("shape", "shape", ALIVE, gives=p.its_shape),
    Row("strides", "strides", ALIVE, gives=p.dense_strides),
))

COVER = {OWNED: OVER_OWNED, POOLED: OVER_POOLED, OVER_OWNED: OVER_OWNED, OVER_POOLED: OVER_POOLED}
UNCOVER = {OVER_OWNED: OWNED, OVER_POOLED: POOLED, OWNED: OWNED, POOLED: POOLED}

OVERLAY = LEGACY.derive(
    # Every handle imports, and an import lies over the storage or pool that it has.
    LEGACY["new-managed"].but(does=p.describe_and_offer_import),
    LEGACY["import-backed"].but(when=~source_offered),
    Row("import-overlays", "import", COVER, (source_offered, aligned, ~null),
        does=p.set_import, gives=TRUE),
    Row("import-null-uncovers", "import", UNCOVER, (source_offered, aligned, null),
        does=p.forget_import, gives=TRUE),
    # Map then shows what was underneath, with its old data.
    Row("import-misaligned-uncovers", "import", UNCOVER, (source_offered, ~aligned),
        does=p.forget_import, gives=FALSE),
    # Allocate and Manage no longer ask about importing. An importable handle can thus have
    # storage, and meets allocate-twice and manage-after-allocate for the first time.
    LEGACY["allocate"].but(when=()),
    LEGACY["allocate-imported"].but(does=p.take_storage, then=OVER_OWNED),
    LEGACY["manage-imported"].but(when=importable),
    Row("manage-under-import", "manage", IMPORTED, ~importable, does=p.take_pool, then=OVER_POOLED),
    without=["allocate-importable"],
)


def _with_guard(table: Table, old: Guard, new: Guard) -> list[Row]:
    swap = {old: new, ~old: ~new}
    return [row.but(when=tuple(swap.get(g, g) for g in row.guards))
            for row in table.rows if swap.keys() & row.guards]


V20_08 = LEGACY.derive(
    *(row for row in _with_guard(LEGACY, aligned, p.word_aligned) if row.op == "import"),
    without=[row.name for row in LEGACY.rows if row.op in ("can_import", "unimport")],
)


V21_11 = LEGACY.derive(without=[row.name for row in LEGACY.rows if row.op == "can_import"])

V23_08 = OVERLAY.derive(
    Row("decorate", "decorate", UNBORN, ~p.of_a_view, does=p.describe_view, then=VIEW),
    Row("decorate-view", "decorate", UNBORN, p.of_a_view, gives=NULL),
    Row("view-map", "map", VIEW, p.parent_alive, gives=p.what_the_parent_maps_to),
    Row("view-map-orphan", "map", VIEW, ~p.parent_alive, status=UNDEFINED),
    Row("view-manage", "manage", VIEW),
    Row("view-allocate", "allocate", VIEW),
    # Its flags offer an import all the same.
    Row("view-import", "import", VIEW, gives=FALSE),
    Row("view-can-import", "can_import", VIEW, gives=FALSE),
    # Both copies report success and move nothing.
    Row("view-copy-in", "copy_in", VIEW, whole_tensor),
    Row("view-copy-in-wrong-length", "copy_in", VIEW, ~whole_tensor, status=UNDEFINED),
    Row("view-copy-out", "copy_out", VIEW, p.fits_a_reply, gives=p.zeros),
    Row("view-copy-out-huge", "copy_out", VIEW, ~p.fits_a_reply, status=UNDEFINED),
    Row("kept", "kept", ALIVE, p.parent_alive, gives=TRUE),
    Row("kept-no-parent", "kept", ALIVE, ~p.parent_alive, status=UNDEFINED),
    # No recording shows the answer, so none is demanded.
    Row("view-parent", "parent", VIEW, status=UNDEFINED),
    states=(VIEW,),
)


def _throwing(table: Table) -> Table:
    asserting = (row for row in table.rows if row.gives == ABORT)
    return table.derive(*(row.but(gives=throws("RuntimeException")) for row in asserting))


DTYPES = tuple(ELEMENT_BYTES)
DTYPES_BEFORE_INT64 = tuple(dtype for dtype in DTYPES if dtype != "int64")

REF_LEGACY = Spec("ref-legacy", FAMILY, (LEGACY, MANAGER, POOL, FACTORY),
                  "RefTensorHandle of 22.02 to 22.11, before the overlay commit", DTYPES)
REF_OVERLAY = REF_LEGACY.derive("ref-overlay", OVERLAY,
                                summary="RefTensorHandle of the overlay commit 6b5f674a and 23.02")
REF_20_08 = REF_LEGACY.derive("ref-20.08", V20_08, dtypes=DTYPES_BEFORE_INT64,
                              summary="RefTensorHandle in Arm NN 20.08 to 21.08")
REF_21_11 = REF_LEGACY.derive("ref-21.11", V21_11,
                              summary="RefTensorHandle in Arm NN 21.11, before CanBeImported")
REF_23_08 = REF_OVERLAY.derive("ref-23.08", V23_08,
                               summary="RefTensorHandle in Arm NN 23.08: views")
REF_24 = REF_23_08.derive("ref-24", _throwing(V23_08), _throwing(POOL),
                          summary="RefTensorHandle in 2024: misuse throws")
# fmt: on
