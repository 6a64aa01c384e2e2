"""WorkingMemHandle. Its versions differ in their tensor handles, and in the look-up by guid.

The blocks that it takes and releases, and the double free, are in `layout.py`.
"""

from handlespec.core.caller import BUFFER, CALLER
from handlespec.core.outcomes import ABORT, FALSE, TRUE, throws
from handlespec.core.spec import Spec
from handlespec.core.table import ABSENT, ALIVE, DESTROYED, MISUSE, UNBORN, UNDEFINED, Row, Table
from handlespec.families.handle.ref import LEGACY, OVERLAY
from handlespec.families.workmem import parts as p
from handlespec.families.workmem.layout import BLOCK, LAYOUT
from handlespec.families.workmem.operations import FAMILY
from handlespec.families.workmem.parts import (
    ALLOCATED,
    CONSTRUCTED,
    HALF_ALLOCATED,
    RELEASED,
    a_handle_for_each_place,
    allocator_fails,
    by_guid,
    each_owned_once,
    id_connected,
    id_known,
    ids_fit,
    layer_exists,
    meets_missing_layer,
    meets_missing_position,
    stops_at_a_repeat,
    vector_valid,
)

FLAG_CLEAR = (CONSTRUCTED, RELEASED)
FLAG_SET = (ALLOCATED, HALF_ALLOCATED)

OUT_OF_RANGE = throws("out_of_range")
INVALID = throws("InvalidArgumentException")

# fmt: off
WORKMEM = Table("workmem", "w", p.WorkingMemory(), FLAG_CLEAR + FLAG_SET, (
    Row("construct", "construct", UNBORN,
        (each_owned_once, ~meets_missing_layer, ~meets_missing_position),
        does=p.wire_up, then=CONSTRUCTED),
    Row("construct-missing-layer", "construct", UNBORN, (each_owned_once, meets_missing_layer),
        does=p.destroy_the_handles_given, gives=OUT_OF_RANGE),
    Row("construct-missing-position", "construct", UNBORN,
        (each_owned_once, ~meets_missing_layer, meets_missing_position), status=UNDEFINED),
    Row("construct-owned-twice", "construct", UNBORN, ~each_owned_once, status=UNDEFINED),

    # What each handle answers to its import is ignored.
    Row("allocate", "allocate", FLAG_CLEAR, (~allocator_fails, a_handle_for_each_place),
        does=p.take_blocks_and_import_places, then=ALLOCATED),
    Row("allocate-too-many-places", "allocate", FLAG_CLEAR,
        (~allocator_fails, ~a_handle_for_each_place), status=UNDEFINED),
    Row("allocate-fails", "allocate", FLAG_CLEAR, allocator_fails,
        does=p.take_the_earlier_blocks, gives=throws("bad_alloc"), then=HALF_ALLOCATED),
    Row("allocate-again", "allocate", ALLOCATED),
    # The flag is set already, so the retry reports success and does nothing.
    Row("allocate-retry", "allocate", HALF_ALLOCATED),

    # No handle is told, so each goes on mapping to its place.
    Row("free", "free", FLAG_SET, does=p.release_blocks, then=RELEASED),
    Row("free-unallocated", "free", FLAG_CLEAR),
    Row("destroy", "destroy", FLAG_SET, does=p.release_blocks_and_destroy_handles, then=DESTROYED),
    Row("destroy-unallocated", "destroy", FLAG_CLEAR, does=p.destroy_handles, then=DESTROYED),
    Row("is-allocated", "is_allocated", FLAG_SET, gives=TRUE),
    Row("is-unallocated", "is_allocated", FLAG_CLEAR, gives=FALSE),

    Row("handle", "handle", ALIVE, id_known, gives=p.the_declared_handle),
    Row("handle-unknown", "handle", ALIVE, ~id_known, gives=OUT_OF_RANGE),
    Row("connections", "connections", ALIVE, id_connected, gives=p.its_connections),
    Row("connections-none", "connections", ALIVE, ~id_connected, gives=OUT_OF_RANGE),
    # The slot that writes an output is no connection, and keeps the old handle.
    Row("swap", "swap", ALIVE, id_connected, does=p.write_into_connections),
    Row("swap-unconnected", "swap", ALIVE, ~id_connected, gives=OUT_OF_RANGE),

    Row("slots-by-index", "slots", ALIVE, (~by_guid, layer_exists), gives=p.the_slots_now),
    Row("slots-bad-index", "slots", ALIVE, (~by_guid, ~layer_exists), status=UNDEFINED),
    # These descriptors are a second copy, which no swap reaches.
    Row("slots-by-guid", "slots", ALIVE, (by_guid, layer_exists), gives=p.the_slots_as_declared),
    Row("slots-bad-guid", "slots", ALIVE, (by_guid, ~layer_exists), gives=ABORT, status=MISUSE),

    # Entries past the ids given are judged too, as an earlier call left them.
    Row("validate", "validate", ALIVE, (ids_fit, vector_valid), does=p.keep_ids_and_complaint),
    Row("validate-duplicate", "validate", ALIVE, (ids_fit, ~vector_valid, stops_at_a_repeat),
        does=p.keep_ids_and_complaint, gives=INVALID),
    Row("validate-unknown", "validate", ALIVE, (ids_fit, ~vector_valid, ~stops_at_a_repeat),
        does=p.keep_ids_and_complaint, gives=INVALID),
    Row("validate-too-many", "validate", ALIVE, ~ids_fit, status=UNDEFINED),
    Row("complaint", "complaint", ALIVE, gives=p.the_latest_complaint),

    # A map that throws ends the call; one that dangles does not.
    Row("sync", "sync", ALIVE, does=p.map_and_unmap_first_readers, gives=p.the_handles_mapped),
))
# fmt: on


def _as_used_here(handles: Table) -> Table:
    """The rows of a handle table that this family can reach. With no `manage` there is no pool."""
    ops = ("new", "allocate", "import", "map", "unmap", "destroy")
    called = handles.derive(without=[row.name for row in handles.rows if row.op not in ops])
    reached = {row for row, _, _ in called.edges}
    unreached = [row.name for row in called.rows if row not in reached]
    return called.derive(without=unreached, internal=("unmap",))


WORKMEM_LEGACY = Spec(
    "workmem-legacy",
    FAMILY,
    (WORKMEM, LAYOUT, BLOCK, _as_used_here(LEGACY), BUFFER, CALLER),
    "Arm NN's WorkingMemHandle with the handles of ref-legacy",
    ("float32", "uint8", "float16", "int32"),
)
WORKMEM_OVERLAY = WORKMEM_LEGACY.derive(
    "workmem-overlay",
    _as_used_here(OVERLAY),
    summary="WorkingMemHandle with the handles of ref-overlay",
)

BY_INDEX_ONLY = WORKMEM.derive(
    Row("slots-by-guid", "slots", ALIVE, by_guid, status=ABSENT), without=["slots-bad-guid"]
)
WORKMEM_22_08 = WORKMEM_LEGACY.derive(
    "workmem-22.08", BY_INDEX_ONLY, summary="workmem-legacy without the look-up by guid"
)
WORKMEM_23_02 = WORKMEM_OVERLAY.derive(
    "workmem-23.02", BY_INDEX_ONLY, summary="workmem-overlay without the look-up by guid"
)
