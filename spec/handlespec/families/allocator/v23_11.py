"""TensorAllocator and MemoryGroup in 23.11, as the rows that changed since 18.05."""

from handlespec.core.caller import BUFFER
from handlespec.core.outcomes import ERROR
from handlespec.core.table import ABSENT, ALIVE, MISUSE, Row
from handlespec.families.allocator import group as g
from handlespec.families.allocator import tensor as t
from handlespec.families.allocator.lifetimes import LIFETIMES, THROWS
from handlespec.families.allocator.tensor import (
    ALLOCATED,
    EMPTY,
    IMPORTED,
    POOLED,
    VIEW,
    has_address,
    member,
    null,
    owning,
    region_alive,
)
from handlespec.families.allocator.v18_05 import ACL_18_05, NO_ADDRESS, adopting

OLD, OLD_GROUP = ACL_18_05["tensor"], ACL_18_05["group"]

# fmt: off
TENSOR = OLD.derive(
    # An empty tensor has no region, so a view of it is not tied to it.
    OLD["new"].but(when=~t.moving, does=t.describe_with_alignment),
    OLD["free"].but(does=t.free_to_no_region),
    OLD["surrender"].but(does=t.keep_only_description),
    OLD["borrow"].but(when=t.region_given),
    Row("borrow-nothing", "borrow", ALIVE, ~t.region_given, does=t.drop_region, then=EMPTY),
    OLD["map-empty"].but(when=()),
    OLD["lock"].but(states=(ALLOCATED, IMPORTED, VIEW, POOLED)),
    Row("lock-empty", "lock", EMPTY, gives=THROWS, status=MISUSE),

    # Allocate no longer looks at what the tensor has.
    OLD["allocate"].but(when=~member, does=t.own_aligned_block),
    OLD["allocate-member"].but(when=member, does=t.end_lifetime_for_itself),

    # Import takes a bare pointer. The region around it is the tensor's, and views die with it.
    OLD["import"].but(when=(~owning, ~null, ~member, t.aligned), does=t.own_region_for_address),
    Row("import-misaligned", "import", ALIVE, (~owning, ~null, ~member, ~t.aligned), gives=ERROR),
    OLD["import-null"].but(when=(~owning, null)),
    OLD["import-member"].but(when=(~owning, ~null, member)),
    Row("import-owning", "import", ALIVE, owning, status=ABSENT),

    # There may be any number of rounds, and a member may join the next.
    OLD["manage"].but(when=NO_ADDRESS),
    OLD["manage-with-memory"].but(when=(region_alive, has_address)),
    OLD["manage-dead-region"].but(when=~region_alive),

    # The group serves the tensor that it listed, even if that has since been moved from.
    Row("receive-blob", "receive_blob", ALIVE, does=t.borrow_region, then=POOLED),
    Row("lose-region", "lose_region", ALIVE, does=t.drop_region, then=EMPTY),
    OLD["map-pooled"].but(states=POOLED, when=()),
    adopting(POOLED),

    without=["new-aligned", "allocate-listed", "allocate-unlisted", "allocate-with-memory",
             "allocate-dead-region", "manage-after-round", "manage-member"],
    states=(POOLED,),
    internal=("adopt_pooled", "receive_blob", "lose_region"),
)

GROUP = OLD_GROUP.derive(
    # The pool keeps these sizes, whatever a later round needs.
    OLD_GROUP["populate"].but(does=g.take_cleared_aligned_blocks),
    OLD_GROUP["acquire"].but(does=g.lend_to_listed_tensors),
    # A view of a listed tensor keeps the blob's region.
    OLD_GROUP["release"].but(does=g.take_from_listed_tensors),
)

MANY_ROUNDS = LIFETIMES.derive(LIFETIMES["finish-outside-round"].but(gives=THROWS, status=MISUSE))

ACL_23_11 = ACL_18_05.derive("acl-23.11", TENSOR, GROUP, MANY_ROUNDS, BUFFER,
                             summary="Compute Library 23.11's TensorAllocator and memory group")
# fmt: on
