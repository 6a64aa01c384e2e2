"""TensorAllocator and MemoryGroup in 18.05, where a tensor always has a region.

A row reads: name, operation, states, guards, then what it does and gives. An operation that no
trace can write, such as `borrow`, is a part of a C++ method that other rows send. Rounds and
blobs are in `lifetimes.py`.
"""

from handlespec.core.caller import CALLER
from handlespec.core.outcomes import ERROR, NULL, SEGV
from handlespec.core.spec import Spec
from handlespec.core.table import (
    ABSENT,
    ALIVE,
    DESTROYED,
    MISUSE,
    UNBORN,
    UNDEFINED,
    Guard,
    Row,
    Table,
)
from handlespec.families.allocator import group as g
from handlespec.families.allocator import tensor as t
from handlespec.families.allocator.group import (
    ACQUIRED,
    RELEASED,
    UNPOPULATED,
    mapped,
    targets_alive,
)
from handlespec.families.allocator.layout import DTYPES
from handlespec.families.allocator.lifetimes import LIFETIMES, THROWS
from handlespec.families.allocator.operations import FAMILY
from handlespec.families.allocator.sharing import SHARED_BUFFER
from handlespec.families.allocator.tensor import (
    ALLOCATED,
    EMPTY,
    IMPORTED,
    VIEW,
    has_address,
    member,
    null,
    region_alive,
)

STATES = (EMPTY, ALLOCATED, IMPORTED, VIEW)
NO_ADDRESS = (region_alive, ~has_address)
PLACED = (t.fits_parent, t.within_parents_rank)


def adopting(state: str) -> Row:
    """The target of a move ends in the state that its source was in."""
    return Row(f"adopt-{state}", f"adopt_{state}", ALIVE, does=t.become_the_source, then=state)


# fmt: off
def _touching(row: Row, in_block: Guard) -> tuple[Row, ...]:
    """`row` for bytes that are there, and each way in which they are not."""
    op, located = row.op, (region_alive, t.within_rank)
    return (
        row.but(when=(*located, has_address, in_block)),
        Row(f"{op}-outside", op, ALIVE, (*located, has_address, ~in_block), status=UNDEFINED),
        Row(f"{op}-null", op, ALIVE, (*located, ~has_address), gives=SEGV, status=MISUSE),
        Row(f"{op}-beyond-rank", op, ALIVE, (region_alive, ~t.within_rank),
            gives=THROWS, status=MISUSE),
        Row(f"{op}-dead-region", op, ALIVE, ~region_alive, status=UNDEFINED),
    )


TENSOR = Table("tensor", "t", t.Tensor(), STATES, (
    Row("new", "new", UNBORN, (~t.moving, ~t.alignment_asked),
        does=t.describe_with_empty_region, then=EMPTY),
    Row("new-aligned", "new", UNBORN, (~t.moving, t.alignment_asked), status=ABSENT),

    Row("new-from", "new", UNBORN, t.moving, does=t.construct_and_take_from_source),
    Row("move", "move", ALIVE, ~t.onto_itself, does=t.take_from_source),
    Row("move-onto-itself", "move", ALIVE, t.onto_itself),
    Row("construct", "construct", UNBORN, then=EMPTY),
    # The resizable flag stays as it was, although the memory has gone.
    Row("surrender", "surrender", ALIVE, does=t.keep_description_with_empty_region, then=EMPTY),
    *map(adopting, STATES),

    Row("allocate", "allocate", ALIVE, (*NO_ADDRESS, ~member), does=t.own_block, then=ALLOCATED),
    Row("allocate-member", "allocate", ALIVE, (*NO_ADDRESS, member, ~mapped),
        does=t.end_lifetime_for_its_region),
    Row("allocate-listed", "allocate", ALIVE, (*NO_ADDRESS, member, mapped, t.region_listed),
        does=t.fix_size),
    Row("allocate-unlisted", "allocate", ALIVE, (*NO_ADDRESS, member, mapped, ~t.region_listed),
        gives=THROWS, status=MISUSE),
    Row("allocate-with-memory", "allocate", ALIVE, (region_alive, has_address),
        gives=THROWS, status=MISUSE),
    Row("allocate-dead-region", "allocate", ALIVE, ~region_alive, status=UNDEFINED),

    # A member stays a member.
    Row("free", "free", ALIVE, does=t.free_to_empty_region, then=EMPTY),
    Row("destroy", "destroy", ALIVE, does=t.drop_region, then=DESTROYED),

    # No size is checked, and the tensor's own block is freed even if that is what it imports.
    Row("import", "import", ALIVE, (~null, ~member, ~t.owning),
        does=t.borrow_callers_region, then=IMPORTED),
    Row("import-owning", "import", ALIVE, (~null, ~member, t.owning),
        does=t.share_callers_buffer, then=IMPORTED),
    Row("import-null", "import", ALIVE, null, gives=ERROR),
    Row("import-member", "import", ALIVE, (~null, member), gives=ERROR),

    Row("manage", "manage", ALIVE, (~mapped, ~member, *NO_ADDRESS), does=t.join_and_start_lifetime),
    # There is one round only. A later tensor is left out of the pool without a word.
    Row("manage-after-round", "manage", ALIVE, mapped),
    Row("manage-member", "manage", ALIVE, (~mapped, member), gives=THROWS, status=MISUSE),
    Row("manage-with-memory", "manage", ALIVE, (~mapped, ~member, region_alive, has_address),
        gives=THROWS, status=MISUSE),
    Row("manage-dead-region", "manage", ALIVE, (~mapped, ~member, ~region_alive), status=UNDEFINED),

    Row("subtensor", "subtensor", ALIVE, (*PLACED, t.has_format, ~t.negative_coordinate),
        does=t.borrow_and_describe_view),
    Row("subtensor-negative", "subtensor", ALIVE, (*PLACED, t.has_format, t.negative_coordinate),
        status=UNDEFINED),
    Row("subtensor-outside", "subtensor", ALIVE, ~t.fits_parent, gives=THROWS, status=MISUSE),
    # These two throw after the view has dropped its own memory. The second does so in any build.
    Row("subtensor-beyond-rank", "subtensor", ALIVE, (t.fits_parent, ~t.within_parents_rank),
        does=t.borrow_from_parent, gives=THROWS, status=MISUSE),
    Row("subtensor-without-format", "subtensor", ALIVE, (*PLACED, ~t.has_format),
        does=t.borrow_from_parent, gives=THROWS),
    Row("borrow", "borrow", ALIVE, does=t.borrow_region, then=VIEW),

    Row("map-empty", "map", EMPTY, ~has_address, gives=NULL),
    # The group has put a blob's address into the empty region.
    Row("map-pooled", "map", EMPTY, has_address, gives=t.the_regions_address),
    Row("map-allocated", "map", ALLOCATED, gives=t.the_regions_address),
    Row("map-imported", "map", IMPORTED, gives=t.the_regions_address),
    # The view's offset is not added.
    Row("map-view", "map", VIEW, region_alive, gives=t.the_regions_address),
    Row("map-dead-region", "map", VIEW, ~region_alive, status=UNDEFINED),
    Row("lock", "lock", ALIVE, gives=t.what_map_gives),

    Row("resizable", "resizable", ALIVE, gives=t.its_flag),
    Row("info", "info", ALIVE, gives=t.the_fact_asked_for),
    *_touching(Row("read", "read", ALIVE, gives=t.stored_bytes), t.size_in_block),
    *_touching(Row("write", "write", ALIVE, does=t.store_bytes), t.data_in_block),
), internal=("construct", "surrender", "borrow", "adopt_empty", "adopt_allocated", "adopt_imported",
             "adopt_view"))

GROUP = Table("group", "group", g.Group(), (UNPOPULATED, RELEASED, ACQUIRED), (
    Row("enter", "enter", ALIVE, does=g.enter_targets),

    Row("populate", "populate", UNPOPULATED, ~g.round_open, does=g.take_raw_blocks, then=RELEASED),
    Row("populate-in-round", "populate", UNPOPULATED, g.round_open, gives=THROWS, status=MISUSE),
    Row("populate-twice", "populate", (RELEASED, ACQUIRED), gives=THROWS, status=MISUSE),

    Row("acquire", "acquire", RELEASED, (mapped, g.pool_has_every_index, targets_alive),
        does=g.fill_listed_regions, then=ACQUIRED),
    Row("acquire-nothing", "acquire", (UNPOPULATED, RELEASED), ~mapped),
    Row("acquire-unpopulated", "acquire", UNPOPULATED, mapped, gives=THROWS, status=MISUSE),
    Row("acquire-missing-blob", "acquire", RELEASED, (mapped, ~g.pool_has_every_index),
        status=UNDEFINED),
    Row("acquire-dead-target", "acquire", RELEASED,
        (mapped, g.pool_has_every_index, ~targets_alive), status=UNDEFINED),
    # It waits for a free pool for ever.
    Row("acquire-twice", "acquire", ACQUIRED, status=UNDEFINED),

    Row("release", "release", ACQUIRED, targets_alive, does=g.clear_listed_regions, then=RELEASED),
    Row("release-nothing", "release", (UNPOPULATED, RELEASED)),
    Row("release-dead-target", "release", ACQUIRED, ~targets_alive, status=UNDEFINED),

    Row("destroy", "destroy", ALIVE, does=g.free_pool, then=DESTROYED),
))

ACL_18_05 = Spec("acl-18.05", FAMILY, (TENSOR, GROUP, LIFETIMES, SHARED_BUFFER, CALLER),
                 "Compute Library 18.05's TensorAllocator and memory group", DTYPES)
# fmt: on
