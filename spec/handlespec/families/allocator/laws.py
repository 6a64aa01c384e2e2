"""The laws of Compute Library's tensor, its allocator and its memory group."""

from collections.abc import Iterator
from typing import ClassVar

from handlespec.catalog import built_in
from handlespec.core import limits
from handlespec.core.outcomes import ERROR, OK
from handlespec.core.values import ELEMENT_BYTES, Space
from handlespec.families.allocator.operations import FAMILY
from handlespec.laws import terms as t
from handlespec.laws.contract import Contract
from handlespec.laws.index import Index
from handlespec.laws.monitor import BUFFER_ALIGNMENT, BY_COPY, Topic
from handlespec.laws.records import FREED, MAYBE, NONE, SURE, Tensor
from handlespec.laws.storage import LARGE, StorageMonitor

_MOVED = "moved"
#: Whether an address in a buffer is a multiple of more than this is luck.
_KNOWN_ALIGNMENT = 2 * BUFFER_ALIGNMENT


def _slowest_first(numbers: tuple[int, ...], missing: int) -> tuple[int, ...]:
    return (*numbers, *[missing] * limits.RANK)[: limits.RANK][::-1]


class TensorMonitor(StorageMonitor):
    """The calls on a tensor that the allocator and aux families share."""

    family, alignment_law = FAMILY, t.ALIGNMENT
    may_throw = frozenset({"map"})
    guarded_by: ClassVar = {"map": t.MAP_IS_USABLE, "read": t.ROUND_TRIP, "write": t.ROUND_TRIP}

    def described(self) -> Tensor:
        if not self.args["dtype"]:
            return Tensor(shape=_slowest_first((0,), 1))
        shape, alignment = _slowest_first(self.args["shape"], 1), self.args.get("alignment", 0)
        return Tensor(self.args["dtype"], shape, alignment=alignment)

    def after_new(self) -> None:
        self.make(self.described())

    def after_destroy(self) -> None:
        self.remove(self.key)

    def replace_storage(self, backing: str, **fields: object) -> None:
        self.orphan_views(self.key)
        self.restock(self.key, backing, FREED, **{"imported": None, "on_trial": "", **fields})

    def before_allocate(self) -> None:
        self.owe(t.LEAVE_VIEWS, not self.me.parent, strict=False)
        pooled = bool(self.me.lifetime)
        self.owe(t.ALLOCATE_ONCE, not (self.me.allocated or self.me.imported), pooled, True)

    def after_allocate(self) -> None:
        if self.me.lifetime and self.duty:
            self.muddle(self.me.pool)
        elif self.me.lifetime:
            self.end_lifetime()
        else:
            self.replace_storage(SURE if self.me.size else MAYBE, allocated=True)

    def before_free(self) -> None:
        self.owe(t.LEAVE_VIEWS, not self.me.parent, strict=False)
        self.owe(t.LEAVE_POOLED, not self.me.lifetime, strict=False)

    def after_free(self) -> None:
        if not self.views(self.key):
            self.expect_back(self.key)
        self.replace_storage(NONE, allocated=False)

    def before_import(self) -> None:
        address = self.args["address"]
        self.owe(t.LEAVE_VIEWS, not self.me.parent, strict=False)
        if self.args.get("owning") or (address and address.space is not Space.BUFFER):
            self.owe(t.LEND_HOST_MEMORY, False, strict=False)
        elif address:
            self.owe(t.LEND_FIT_BUFFER, self.in_live_buffer(address, self.me.size))

    def after_import(self) -> None:
        me, address, accepted = self.me, self.args["address"], self.outcome == OK
        if not address or me.lifetime:
            reason = "the tensor is in a memory group" if address else "null is no memory to import"
            self.check(t.REFUSAL_IS_CLEAN, self.outcome == ERROR, reason, ERROR)
        elif (BUFFER_ALIGNMENT + address.offset) % min(me.alignment or 1, _KNOWN_ALIGNMENT):
            reason = "the address lacks the alignment asked for"
            self.check(t.ALIGNMENT, self.outcome == ERROR, reason, ERROR)
        elif me.alignment <= _KNOWN_ALIGNMENT:
            law = t.LAST_IMPORT_WINS if me.imported else t.IMPORT_ALIASES
            self.check(law, accepted, "the address is valid and aligned", OK)
        if not accepted:
            self.update(on_trial=t.REFUSAL_IS_CLEAN.name)
        elif not me.size:
            self.replace_storage(MAYBE, allocated=True)
        else:
            trial = t.LAST_IMPORT_WINS.name if me.imported else ""
            self.replace_storage(NONE, imported=address, on_trial=trial)

    def before_map(self) -> None:
        self.owe_for_use(needs_storage=False)

    def after_map(self) -> None:
        # Versions differ on what a tensor of no bytes shows, and nobody may use it.
        if self.root(self.key)[1].size:
            self.judge_mapping()


class AllocatorMonitor(TensorMonitor):
    @property
    def situation(self) -> Topic:
        *usual, last = super().situation
        me = self.get(self.key)
        # Its answer is worked out from the tensor's description.
        described = self.call.op.name == "info" and me and (me.shape, me.strides, me.inset)
        return *usual, described, self.pool().populated, last

    def before_new(self) -> None:
        if self.args["from"]:
            self._owe_for_moving(self.args["from"])

    def after_new(self) -> None:
        super().after_new()
        if self.args["from"]:
            self.after_move()

    def _owe_for_moving(self, key: str) -> None:
        self.owe(t.LEAVE_VIEWS, not self.get(key).parent, strict=False)
        self.owe(t.KEEP_PARENT, not self.views(key), strict=False)
        self.owe(t.LEAVE_POOLED, not self.get(key).lifetime, strict=False)

    def before_move(self) -> None:
        self._owe_for_moving(self.key)
        self._owe_for_moving(self.args["from"])

    def after_move(self) -> None:
        source = self.args["from"]
        if source != self.key:
            moved = self.get(source)._replace(on_trial=t.MOVE_TRANSFERS.name, shown="")
            self.restock(self.key, NONE, FREED)
            self.update(**moved._asdict())
            self.restock(source, NONE, imported=None, allocated=False, on_trial="")
            # The group knows a tensor by an identity that moves with it.
            self.update(kind=_MOVED)
            self.update(source, kind=_MOVED)

    def before_manage(self) -> None:
        me, pool = self.me, self.pool()
        self.owe(t.MANAGE_ONCE, not me.lifetime)
        self.owe(t.MANAGE_FIRST, not (me.allocated or me.imported))
        self.owe(t.LEAVE_VIEWS, not me.parent, strict=False)
        self.owe(t.LEAVE_POOLED, me.kind != _MOVED and not pool.bereft, strict=False)
        self.owe(t.PLAN_FIRST, not pool.populated, strict=False)
        # 18.05 has one round of lifetimes only. Later versions begin another.
        self.owe(t.PLAN_FIRST, pool.open_lifetimes or not pool.used, strict=False, survivable=True)

    def after_manage(self) -> None:
        self.begin_lifetime()

    def before_populate(self) -> None:
        self.owe(t.CLOSE_LIFETIMES, not self.pool().open_lifetimes)
        self.owe(t.KEEP_POOLED, not self.pool().bereft, strict=False)
        self.owe(t.PLAN_FIRST, not self.pool().populated)
        self.owe(t.PLAN_FIRST, self.pool().used, strict=False)

    def after_populate(self) -> None:
        self.update_pool(self.pool_key, populated=True)

    def before_acquire(self) -> None:
        self.owe(t.PLAN_FIRST, self.pool().populated, strict=self.pool().used)
        super().before_acquire()

    def after_release(self) -> None:
        for name in self._viewed_members.names():
            self.orphan_views(name)
            self._viewed_members.discard(name)
        super().after_release()

    @property
    def _viewed_members(self) -> Index:
        return Index(self.world, "viewed members")

    def before_lock(self) -> None:
        self.owe_for_use(needs_storage=True)

    after_lock = TensorMonitor.after_map

    def _view(self) -> tuple[Tensor, tuple[int, ...]]:
        return self.described(), _slowest_first(self.args["coords"], 0)

    def before_subtensor(self) -> None:
        me, parent, (view, origin) = self.me, self.get(self.args["parent"]), self._view()
        spans = zip(origin, view.shape, parent.shape, strict=True)
        fits = all(0 <= at <= whole - extent for at, extent, whole in spans)
        self.owe(t.DESCRIBE_VIEW, fits and self.args["format"])
        self.owe(t.DESCRIBE_VIEW, view.size and view.element <= parent.element, strict=False)
        bare = not (me.parent or me.lifetime or me.allocated or me.imported)
        self.owe(t.LEAVE_VIEWS, bare and self.key != self.args["parent"], strict=False)
        _, root, _ = self.root(self.args["parent"])
        self.owe(t.KEEP_PARENT, self.has_storage(root) and not root.orphan, strict=False)

    def after_subtensor(self) -> None:
        parent, (view, origin) = self.get(self.args["parent"]), self._view()
        inset = parent.inset + parent.distance(origin)
        self.make(view._replace(parent=self.args["parent"], strides=parent.steps, inset=inset))
        key, root, _ = self.root(self.key)
        if root.lifetime:
            self._viewed_members.add(key)

    def after_info(self) -> None:
        me, fact, dim = self.me, self.args["fact"], self.args["dim"]
        rank = max([1, *(limits.RANK - at for at, extent in enumerate(me.shape) if extent != 1)])
        if not me.size or (fact == "size" and me.parent) or (fact == "stride" and dim >= rank):
            return
        due = {"size": me.size, "offset": me.inset, "rank": rank}.get(fact)
        due = me.steps[-1 - dim] if due is None else due
        law = t.VIEW_ALIASES if me.parent else t.LAYOUT
        self.check(law, self.outcome == str(due), "that does not fit the tensor's description", due)

    def _row(self) -> tuple[int, int]:
        start = self.me.inset + self.me.distance(_slowest_first(self.args["at"], 0))
        return start, self.args.get("size") or len(self.args.get("data", b""))

    def before_read(self) -> None:
        self.owe_for_use(needs_storage=True)
        (start, size), root = self._row(), self.root(self.key)[1]
        # A stray read spoils nothing, but a stray write lands in another tensor.
        self.owe(t.STAY_INSIDE, self.me.covers(start, size), strict="data" in self.args)
        coords = zip(_slowest_first(self.args["at"], 0), self.me.shape, strict=True)
        inside = all(0 <= at < extent for at, extent in coords) and start + size <= root.size
        self.owe(t.STAY_INSIDE, inside, strict=False)

    def after_read(self) -> None:
        if not self.duty:
            self.move_bytes(self.key, [self._row()], self.args.get("data"), BY_COPY)

    before_write, after_write = before_read, after_read


def tensor_scenarios() -> Iterator[list[str]]:
    """Those that the aux family shares."""
    for dtype in ELEMENT_BYTES:
        new, data = f"new t0 dtype={dtype} shape=3", "5a" * ELEMENT_BYTES[dtype]
        yield [
            new,
            "allocate t0",
            "map t0",
            f"poke t0+0 {data}",
            f"peek t0+0 size={len(data) // 2}",
        ]
    for shape in ("0", "scalar"):
        yield [f"new t0 dtype=float32 shape={shape}", "allocate t0", "map t0", "free t0"]
    for ending in ("free t0", "destroy t0"):
        yield [f"new t0 dtype=uint8 shape={LARGE}", "allocate t0", "map t0", ending, "inspect t0+0"]


def scenarios() -> Iterator[list[str]]:
    yield from tensor_scenarios()
    owned = ["new t0 dtype=float32 shape=2x2 alignment=64", "allocate t0", "write t0 01020304"]
    view = ["new t1", "subtensor t1 t0 coords=0,1 dtype=float32 shape=2x1", "info t1 offset"]
    yield [*owned, "info t0 size", *view, "write t1 05060708", "read t0 size=16"]
    yield [*owned, "map t0", "new t1 from=t0", "map t1", "map t0"]
    imports = [f"import t0 {address}" for address in ("u0+0", "u0+64", "u0+4", "null")]
    yield ["buffer u0 size=256", owned[0], *imports, owned[2], "peek u0+0 size=128"]


TENSOR_LAWS = (*t.EVERY_FAMILY, t.LAST_IMPORT_WINS, t.REFUSAL_IS_CLEAN)

CONTRACT = Contract(
    AllocatorMonitor,
    (*TENSOR_LAWS, t.ALIGNMENT, t.LAYOUT, t.VIEW_ALIASES, t.MOVE_TRANSFERS),
    built_in("acl-23.11"),
    looks=frozenset({"info", "read", "write", "peek", "poke", "inspect"}),
    ignored=frozenset({"resizable"}),
    scenarios=scenarios,
)
