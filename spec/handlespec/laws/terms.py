"""Each law and each duty by name. `docs/laws.md` has the same list."""

from typing import NamedTuple


class Law(NamedTuple):
    name: str
    statement: str
    #: Desirable, but real backends differ, so only `verify` asks for it.
    hazard: bool = False
    #: A breach does such harm that `verify` also looks for one that takes a broken duty.
    safety: bool = False
    #: An outcome shows a breach by itself, whatever came before.
    plain: bool = False
    #: Shows only to a driver that observes the heap.
    needs_heap: bool = False


class Duty(NamedTuple):
    name: str
    statement: str
    #: What the caller knows of its tensors still holds once this is broken.
    survivable: bool = False
    #: Arm NN's own runtime breaks it, on backends that do not mind.
    forgiven: bool = False


# fmt: off
OWNERSHIP = Law("caller-keeps-ownership", safety=True, statement=
    "no call frees or closes a caller's buffer, and only a write through a tensor changes its "
    "bytes")
NO_LEAK = Law("no-leak", safety=True, plain=True, needs_heap=True, statement=
    "when every object is gone, no block or descriptor that one took is still held")
NO_DOUBLE_FREE = Law("no-double-free", "no block is freed twice", safety=True, plain=True,
    needs_heap=True)
NO_USE_AFTER_FREE = Law("no-use-after-free", "no call writes to a block that has been freed",
    needs_heap=True)
GIVEN_BACK = Law("memory-is-given-back", needs_heap=True, statement=
    "destroy, free and release give back a tensor's memory, if it is too large for any cache")
ALLOCATION_FAILURE = Law("allocation-failure-is-reported", needs_heap=True, statement=
    "a call that cannot get memory says so and does not crash, and nothing leaks afterwards")
NO_OVERRUN = Law("no-overrun", "no call writes next to a block or buffer", needs_heap=True)
CALLS_SUCCEED = Law("valid-calls-succeed",
    "a call that keeps the duties does not crash or hang, and throws only to refuse")
MAP_IS_USABLE = Law("map-is-usable",
    "with storage, map gives live, aligned memory that covers the tensor and stays put until "
    "unmap; with none, it throws or gives null")
DISJOINT = Law("live-tensors-are-disjoint", safety=True, statement=
    "only views, imports and pooled tensors whose lifetimes do not overlap share bytes")
IMPORT_ALIASES = Law("import-aliases", safety=True, statement=
    "after an import succeeds, writes show on both sides, and host memory maps to its own "
    "address unless the backend stages it")
LAST_IMPORT_WINS = Law("last-import-wins",
    "an imported tensor accepts another buffer that is as good, unless the backend binds only "
    "once, and then uses that one")
REFUSAL_IS_CLEAN = Law("refusal-is-clean",
    "a refusal is reported in the agreed way, the refused buffer never shows, and own storage "
    "stays")
FLAGS = Law("flags-tell-the-truth",
    "flags never change, a source outside them is refused, and a handle made for importing "
    "accepts a well aligned buffer from a source among them")
PROBE = Law("probe-predicts-import",
    "can_import changes nothing, and on a handle made for importing true means that the import "
    "succeeds")
UNIMPORT_IS_SAFE = Law("unimport-is-safe",
    "unimport never fails, and with nothing imported it leaves nothing dangling")
ROUND_TRIP = Law("bytes-round-trip",
    "bytes that were written come back until the storage is replaced, reused or released")
DEVICE_AGREES = Law("host-and-device-agree",
    "the device sees what the host wrote before unmap, and map shows what the device wrote")
FACTORY = Law("factory-tells-the-truth",
    "importable handles have their factory's flags, a factory that supports sub-tensors makes "
    "one of a whole tensor, and a parent keeps its decorated handles alive")
LAYOUT = Law("layout-is-stable",
    "a tensor keeps the shape that it was given, and strides that lay its elements side by side")
VIEW_ALIASES = Law("view-aliases-parent",
    "a view names its parent, and lies at its origin in the parent's storage")
VIEW_INSIDE = Law("view-stays-inside", "a view that would reach outside its parent is refused")
PROFILE = Law("profile-is-kept", "where there is a choice, it is made the same way every time")
ALIGNMENT = Law("alignment-is-honoured",
    "a tensor's memory is aligned for its element and as asked, and an import that lacks the "
    "alignment asked for is refused")
MOVE_TRANSFERS = Law("move-transfers-storage", "a move hands the storage over where it lies")
BORROWS_OR_OWNS = Law("aux-borrows-or-owns",
    "unless bypassed, a handler borrows from a tensor that is large enough, or else owns storage")
PACK = Law("pack-tells-the-truth",
    "a slot shows what was put there, and no longer a handler that has been destroyed")
CYCLES = Law("working-memory-cycles",
    "allocate and free are idempotent, and after allocate every managed handle is at its place")
BINDINGS = Law("bindings-are-exact",
    "an unknown or repeated id throws, and every valid list of ids passes")

NO_DANGLING = Law("no-dangling-mapping", hazard=True, safety=True, plain=True, statement=
    "a live tensor never maps to memory that the implementation has freed")
NO_SHORT = Law("no-short-mapping", hazard=True, safety=True, plain=True, statement=
    "a tensor never maps to a block of the implementation's that is too small")
REFUSAL_CHANGES_NOTHING = Law("refusal-changes-nothing", hazard=True, safety=True, statement=
    "a refused import leaves the earlier one in place")

#: All that can be asked of a family that has no laws of its own.
UNIVERSAL = (OWNERSHIP, NO_LEAK, NO_DOUBLE_FREE, NO_DANGLING, NO_SHORT)
EVERY_FAMILY = (OWNERSHIP, NO_LEAK, NO_DOUBLE_FREE, NO_USE_AFTER_FREE, NO_OVERRUN, GIVEN_BACK,
                ALLOCATION_FAILURE, CALLS_SUCCEED, MAP_IS_USABLE, DISJOINT, IMPORT_ALIASES,
                ROUND_TRIP, NO_DANGLING, NO_SHORT)

USE_LIVE_OBJECTS = Duty("use-live-objects", "name only objects that exist")
STAY_INSIDE = Duty("stay-inside", "touch only bytes inside a live buffer or a mapped tensor")
WHILE_MAPPED = Duty("touch-while-mapped",
    "use a mapped address only until the tensor is unmapped, or its storage is freed or replaced")
MAP_IN_TURN = Duty("map-and-unmap-in-turn", survivable=True, forgiven=True, statement=
    "unmap each map once, before the tensor's memory is mapped again, copied, used by the "
    "device, replaced or freed")
WITHIN_LIFETIME = Duty("read-within-lifetime",
    "do not read a pooled tensor once a tensor that may share its memory has been written")
HEED_CAPABILITIES = Duty("heed-capabilities", "do not map if the factory says that it cannot")
NEED_STORAGE = Duty("need-storage",
    "move bytes, lock, or map a view only while the tensor is known to have storage")
LEND_FIT_BUFFER = Duty("lend-a-fit-buffer", survivable=True, statement=
    "import a live buffer that is not null and is large enough")
LEND_HOST_MEMORY = Duty("lend-own-host-memory",
    "import only the caller's own memory, as what it is, and keep it the caller's")
KEEP_BUFFER = Duty("keep-buffer-alive", "do not use a tensor whose buffer has been dropped",
    survivable=True)
KEEP_PARENT = Duty("keep-parent-alive",
    "keep a tensor, and its storage, for as long as a view or a borrower uses it")
DESCRIBE_VIEW = Duty("describe-the-view", "give a view a description that its parent can have")
PLAN_ON_PARENT = Duty("plan-on-the-parent", survivable=True, forgiven=True, statement=
    "manage and allocate the tensor that a view is part of, and not the view")
LEAVE_VIEWS = Duty("leave-views-alone", "give a view no storage of its own, and do not move it")
MANAGE_ONCE = Duty("manage-once", "manage a tensor at most once")
MANAGE_FIRST = Duty("manage-before-allocate", "manage a tensor before it has storage")
ALLOCATE_ONCE = Duty("allocate-once", "allocate a tensor once", survivable=True)
PLAN_FIRST = Duty("plan-before-acquire", "begin and end lifetimes before the pool is in use")
CLOSE_LIFETIMES = Duty("close-lifetimes", "end every lifetime before the pool is made",
    survivable=True)
ALTERNATE = Duty("acquire-and-release-in-turn", "acquire and release in turn, acquire first")
WHILE_ACQUIRED = Duty("touch-while-acquired", survivable=True, statement=
    "touch pooled or working memory only while it is acquired")
KEEP_POOLED = Duty("keep-pooled-tensors", survivable=True, statement=
    "leave a pooled tensor in place for as long as its pool is used")
LEAVE_POOLED = Duty("leave-members-alone",
    "do not free or move a member of a group, nor make a moved tensor one")
KEEP_PACK = Duty("keep-the-pack-sound",
    "fetch from a slot, or make a handler on it, only while its tensor is alive, and leave an "
    "injected slot alone")
SOUND_LAYOUT = Duty("describe-a-sound-layout",
    "construct once, from slots that exist, distinct ids, and for each managed handle an "
    "importable one with an aligned place that fits")
LEAVE_MANAGED = Duty("leave-managed-handles", "give a managed handle no memory of your own")
ALLOCATOR_SUCCEEDS = Duty("allocator-succeeds", "supply an allocator that does not throw")
ALL_IDS = Duty("give-every-id", "validate one id for each binding")
# fmt: on
