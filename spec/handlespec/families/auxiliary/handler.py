"""The 2024 CpuAuxTensorHandler: a 23.11 tensor with two more constructors."""

from dataclasses import replace

from handlespec.core.caller import BUFFER, CALLER
from handlespec.core.spec import Spec
from handlespec.core.table import ALIVE, UNBORN, UNDEFINED, Row, Table
from handlespec.families.allocator import tensor as t
from handlespec.families.allocator.tensor import ALLOCATED, EMPTY, IMPORTED
from handlespec.families.allocator.v23_11 import ACL_23_11
from handlespec.families.auxiliary import parts as p
from handlespec.families.auxiliary.operations import FAMILY
from handlespec.families.auxiliary.pack import PACK
from handlespec.families.auxiliary.parts import (
    bypass_alloc,
    bypass_import,
    description_alive,
    pack_inject,
    request_alive,
)

ALLOCATOR = ACL_23_11["tensor"]
MAPS = tuple(ALLOCATOR[f"map-{state}"] for state in (EMPTY, ALLOCATED, IMPORTED))

# fmt: off
# The allocator's rows, where there is no group, alignment, view or move.
TENSOR = Table("tensor", "t", t.Tensor(), (EMPTY, ALLOCATED, IMPORTED), (
    ALLOCATOR["new"].but(when=(), does=t.describe),
    ALLOCATOR["allocate"].but(when=()),
    ALLOCATOR["import"].but(when=~t.null),
    ALLOCATOR["import-null"].but(when=t.null),
    ALLOCATOR["free"],
    ALLOCATOR["resizable"],
    ALLOCATOR["destroy"],
    *MAPS,
))

ASKING = (request_alive, p.needs_bytes, ~p.packed_has_died)
ON_ITS_OWN = (*ASKING, ~p.packed_suffices)
BORROWING = (*ASKING, p.packed_suffices)
WRAPPING = (request_alive, ~bypass_import)
WRAPPING_ENOUGH = (*WRAPPING, p.source_described, p.source_suffices)

HANDLER = replace(TENSOR, name="handler", prefix="a", blank=p.Handler()).derive(
    # The only constructor that does not refer to the caller's description.
    Row("size-zero", "handler", UNBORN, (request_alive, ~p.needs_bytes),
        does=p.note_request, then=EMPTY),

    Row("owns", "handler", UNBORN, (*ON_ITS_OWN, ~bypass_alloc, ~pack_inject),
        does=p.refer_and_allocate, then=ALLOCATED),
    # Nothing ever puts back what the slot held.
    Row("owns-and-injects", "handler", UNBORN, (*ON_ITS_OWN, ~bypass_alloc, pack_inject),
        does=p.refer_allocate_and_inject, then=ALLOCATED),
    Row("bypasses-alloc", "handler", UNBORN, (*ON_ITS_OWN, bypass_alloc, ~pack_inject),
        does=p.refer, then=EMPTY),
    # The next handler on the slot then borrows null.
    Row("injects-without-memory", "handler", UNBORN, (*ON_ITS_OWN, bypass_alloc, pack_inject),
        does=p.refer_and_inject, then=EMPTY),

    Row("borrows", "handler", UNBORN, (*BORROWING, ~bypass_import, p.packed_has_memory),
        does=p.refer_and_import_packed, then=IMPORTED),
    # The import's error is ignored, and the handler does not fall back to allocating.
    Row("borrows-null", "handler", UNBORN, (*BORROWING, ~bypass_import, ~p.packed_has_memory),
        does=p.refer_and_import_packed, then=EMPTY),
    Row("bypasses-import", "handler", UNBORN, (*BORROWING, bypass_import),
        does=p.refer, then=EMPTY),

    Row("packed-died", "handler", UNBORN, (request_alive, p.needs_bytes, p.packed_has_died),
        status=UNDEFINED),
    Row("request-died", "handler", UNBORN, ~request_alive, status=UNDEFINED),

    Row("wrap", "wrap", UNBORN, (*WRAPPING_ENOUGH, p.source_has_memory),
        does=p.refer_and_import_source, then=IMPORTED),
    Row("wrap-null", "wrap", UNBORN, (*WRAPPING_ENOUGH, ~p.source_has_memory),
        does=p.refer_and_import_source, then=EMPTY),
    Row("wrap-larger", "wrap", UNBORN, (*WRAPPING, p.source_described, ~p.source_suffices),
        does=p.refer, then=EMPTY),
    Row("wrap-bypassed", "wrap", UNBORN, (request_alive, bypass_import), does=p.refer, then=EMPTY),
    Row("wrap-source-died", "wrap", UNBORN, (*WRAPPING, ~p.source_described), status=UNDEFINED),
    Row("wrap-request-died", "wrap", UNBORN, ~request_alive, status=UNDEFINED),

    Row("soft-init", "soft_init", UNBORN, does=p.use_passed_description, then=EMPTY),

    # A shared description becomes resizable even if another tensor has memory for it.
    TENSOR["destroy"].but(when=(description_alive, ~p.injected), does=t.free_to_no_region),
    # The slot is emptied whatever it holds by then.
    TENSOR["destroy"].but(name="destroy-injected", when=(description_alive, p.injected),
                          does=p.empty_slot_and_free),
    *(row.but(when=description_alive) for row in (*MAPS, TENSOR["resizable"])),
    *(Row(f"{op}-description-died", op, ALIVE, ~description_alive, status=UNDEFINED)
      for op in ("map", "resizable", "destroy")),
    without=["new", "free"],
    internal=("soft_init",),
)

ACL_AUX = Spec("acl-aux", FAMILY, (HANDLER, TENSOR, PACK, BUFFER, CALLER),
               "Compute Library's CpuAuxTensorHandler of 2024, over 23.11 tensors",
               ACL_23_11.dtypes)
# fmt: on
