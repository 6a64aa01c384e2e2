"""The duties and laws on a tensor's storage that all families share."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from handlespec.core.outcomes import NULL, Read
from handlespec.core.values import Address, Space
from handlespec.core.world import replaced
from handlespec.laws import terms as t
from handlespec.laws.index import Index
from handlespec.laws.monitor import BY_BUFFER, BY_MAPPING, Monitor, Placement, Spot, Topic, Transfer
from handlespec.laws.records import (
    CURRENT,
    DIRTY,
    DOUBTFUL,
    FREED,
    MAYBE,
    NEVER,
    NONE,
    SURE,
    UNMAPPED,
    WRITTEN,
    Lifetime,
    Pool,
    Tensor,
)
from handlespec.laws.terms import Law

#: No bounded cache keeps a block of this size, and a small device may refuse one.
LARGE = 96 << 20

_NO_POOL = Pool()
_ON_TRIAL = {
    law.name: law
    for law in (t.LAST_IMPORT_WINS, t.REFUSAL_IS_CLEAN, t.UNIMPORT_IS_SAFE, t.MOVE_TRANSFERS,
                t.BORROWS_OR_OWNS)
}  # fmt: skip


class Owed(NamedTuple):
    """Kept for a large tensor whose memory should have been given back."""

    size: int


def _moved(address: Address, by: int) -> Address:
    return Address(address.base, address.offset + by) if by else address


class StorageMonitor(Monitor):
    #: The laws that a view's address, and a misaligned one, answer to.
    view_law, alignment_law = t.VIEW_ALIASES, t.MAP_IS_USABLE

    @property
    def me(self) -> Tensor:
        tensor: Tensor = self.get(self.key)
        return tensor

    @property
    def situation(self) -> Topic:
        me, op = self.get(self.key), self.call.op.name
        if not isinstance(me, Tensor):
            return op, self.duty, self.args.get("kind"), self.args.get("dtype")
        _, root, _ = self.root(self.key)
        storage = bool(root.lifetime), root.allocated, self.backing(root), root.doubt, root.orphan
        lent = root.imported and (root.imported.offset, self.buffer_at(root.imported) is None)
        kinds = me.kind, root.kind, bool(me.parent), bool(me.size), me.alignment
        return op, self.duty, *kinds, *storage, lent, me.maps, me.on_trial, me.dtype

    def update(self, key: str = "", /, **fields: Any) -> None:
        old = self.get(key or self.key)
        if "imported" in fields:
            self._count_importer(old.imported, -1)
            self._count_importer(fields["imported"], 1)
        self.put(key or self.key, replaced(old, fields))

    def _count_importer(self, address: Address | None, change: int) -> None:
        if address and (buffer := self.buffer_at(address)):
            self.put(address.base, buffer._replace(importers=buffer.importers + change))

    # Tensors and views.

    def views(self, key: str) -> Index:
        return Index(self.world, f"views of {key}")

    def make(self, tensor: Tensor, key: str = "") -> None:
        self.put(key or self.key, tensor)
        if tensor.parent:
            self.views(tensor.parent).add(key or self.key)

    def remove(self, key: str) -> None:
        tensor, views = self.get(key), self.views(key)
        if tensor.lifetime:
            still_open = self.pool(tensor).open_lifetimes - (tensor.lifetime.last == NEVER)
            self.update_pool(tensor.pool, bereft=True, open_lifetimes=still_open)
            self._shown_in(tensor.pool).discard(key)
        elif not views:
            self.expect_back(key)
        self.orphan_views(key)
        for name in views.names():
            views.discard(name)
        if tensor.parent:
            self.views(tensor.parent).discard(key)
        self._count_importer(tensor.imported, -1)
        self.put(key, None)
        self.forgotten.append(key)

    def restock(self, key: str, backing: str, shown: str = DOUBTFUL, **fields: Any) -> None:
        """The tensor's own storage is no longer what it was."""
        self.withdraw(key, shown)
        self.update(key, backing=backing, contents="", **fields)
        self.forgotten.append(key)

    def withdraw(self, key: str, shown: str) -> None:
        """The addresses that a tensor and its views have shown may no longer be used."""
        tensor = self.get(key)
        if tensor.at or tensor.shown:
            over = tensor.shown in ("", FREED) or (tensor.shown, shown) == (UNMAPPED, DOUBTFUL)
            self.update(key, at=None, shown=tensor.shown if over else shown)
        for name in self.views(key).names():
            self.withdraw(name, shown)

    def orphan_views(self, key: str) -> None:
        for name in self.views(key).names():
            if not self.get(name).orphan:
                self.withdraw(name, FREED)
                self.update(name, orphan=True)
                self.orphan_views(name)

    def root(self, key: str) -> tuple[str, Tensor, int]:
        """The tensor whose storage this one uses, and how far into that it maps."""
        offset, tensor = 0, self.get(key)
        while tensor.parent and not (tensor.imported or tensor.orphan):
            offset, key = offset + tensor.offset, tensor.parent
            tensor = self.get(key)
        return key, tensor, offset

    def backing(self, tensor: Tensor) -> str:
        if not tensor.lifetime or tensor.backing != NONE:
            return tensor.backing
        pool = self.pool(tensor)
        if not pool.acquired:
            return MAYBE if pool.muddled else NONE
        plain = tensor.size and tensor.kind != "importable" and not tensor.imported
        return SURE if plain and pool.planned and not pool.muddled else MAYBE

    def has_storage(self, tensor: Tensor) -> bool:
        return not tensor.doubt and bool(tensor.imported or self.backing(tensor) == SURE)

    # Lifetimes.

    def pool(self, tensor: Tensor | None = None) -> Pool:
        """That of a tensor, or else the one that the call names."""
        return self.get(tensor.pool if tensor else self.pool_key) or _NO_POOL

    @property
    def pool_key(self) -> str:
        return f"pool {self.args['manager']}" if self.args.get("manager") else "pool"

    def update_pool(self, key: str, /, **fields: Any) -> None:
        self.put(key, replaced(self.get(key) or _NO_POOL, fields))

    def _shown_in(self, pool: str) -> Index:
        """The pooled tensors whose storage has been seen since the pool was last emptied."""
        return Index(self.world, f"shown in {pool}")

    def lifetime(self, tensor: Tensor) -> Lifetime | None:
        """As far as it decides who may share the storage that the tensor uses now."""
        if not tensor.lifetime or tensor.imported:
            return None
        # One that ends before it begins overlaps no other.
        return Lifetime(tensor.pool, NEVER, -1) if self.pool(tensor).muddled else tensor.lifetime

    def begin_lifetime(self) -> None:
        me, pool = self.me, self.pool(self.me)
        if not me.lifetime:
            now, count = pool.round + pool.closing, pool.open_lifetimes + 1
            self.restock(self.key, NONE, lifetime=Lifetime(me.pool, now), allocated=False)
            self.update_pool(me.pool, used=True, round=now, closing=False, open_lifetimes=count)

    def end_lifetime(self) -> None:
        me, pool = self.me, self.pool(self.me)
        if me.lifetime and me.lifetime.last == NEVER:
            self.update(allocated=True, lifetime=me.lifetime._replace(last=pool.round))
            self.update_pool(me.pool, closing=True, open_lifetimes=pool.open_lifetimes - 1)

    def muddle(self, pool: str) -> None:
        """After a lapse that implementations answer differently, only a map shows storage."""
        self._empty(pool, DOUBTFUL)
        self.update_pool(pool, muddled=True)

    def _empty(self, pool: str, shown: str) -> None:
        index = self._shown_in(pool)
        for name in index.names():
            self.restock(name, NONE, shown)
            index.discard(name)
        self.forgotten.append(pool)

    def before_acquire(self) -> None:
        pool = self.pool()
        self.owe(t.ALTERNATE, not pool.acquired, strict=pool.used, harmless=True)
        self.owe(t.CLOSE_LIFETIMES, not pool.open_lifetimes, strict=False, harmless=True)
        self.owe(t.KEEP_POOLED, not pool.bereft, strict=False)

    def after_acquire(self) -> None:
        pool = self.pool()
        if pool.acquired and pool.used:
            self.muddle(self.pool_key)
        self._empty(self.pool_key, DOUBTFUL)
        self.update_pool(self.pool_key, acquired=True, planned=not pool.open_lifetimes)

    def before_release(self) -> None:
        pool = self.pool()
        self.owe(t.ALTERNATE, pool.acquired, strict=pool.used, harmless=True)
        self.owe(t.KEEP_POOLED, not pool.bereft, strict=False)

    def after_release(self) -> None:
        if self.backend.acquire_allocates:
            for name in self._shown_in(self.pool_key).names():
                if self.get(name).kind == "managed":
                    self.expect_back(name)
        self._empty(self.pool_key, FREED)
        self.update_pool(self.pool_key, acquired=False, planned=False)

    # Memory that is due back.

    def expect_back(self, key: str) -> None:
        """If the address that the tensor showed is inspected, it should have been freed."""
        tensor = self.get(key)
        is_known = tensor.shown in (CURRENT, UNMAPPED) and not tensor.imported
        if tensor.size >= LARGE and is_known and not self.backend.map_allocates:
            self.put(f"{key} owed", Owed(tensor.size))

    def after_inspect(self) -> None:
        address, seen = self.args["address"], self.outcome
        owed = address and self.get(f"{address.base} owed")
        # A block that is much larger is an arena, which outlives its tensors.
        if owed and isinstance(seen, Spot) and 0 < seen.block_size < 2 * owed.size:
            self.check(
                t.GIVEN_BACK, seen.freed, "the tensor's memory is still held", "freed memory"
            )

    # Addresses.

    def owe_for_use(self, needs_storage: bool) -> None:
        _, root, _ = self.root(self.key)
        self.owe(t.KEEP_PARENT, not root.orphan)
        self.owe(t.KEEP_BUFFER, not root.imported or self.get(root.imported.base), not root.doubt)
        if needs_storage:
            self.owe(t.NEED_STORAGE, self.has_storage(root), strict=False)

    def imported_at(self) -> Address | None:
        _, root, offset = self.root(self.key)
        return root.imported and _moved(root.imported, offset)

    def is_staged(self, root: Tensor) -> bool:
        """Whether what a tensor has imported maps to an address of the implementation's."""
        buffer = self.buffer_at(root.imported)
        return bool(buffer and (buffer.dmabuf or self.backend.stages_imports))

    def judge_mapping(self, law: Law | None = None) -> None:
        """`law` takes the blame for an address that is not where it was due."""
        me, seen = self.me, self.outcome
        key, root, offset = self.root(self.key)
        law = law or _ON_TRIAL.get(me.on_trial) or (self.view_law if key != self.key else None)
        if me.on_trial:
            self.update(on_trial="")
        if root.imported and self._judge_import(key, _moved(root.imported, offset), law):
            return
        if isinstance(seen, Spot):
            self._judge_own_memory(seen, key, offset, law or t.MAP_IS_USABLE)
            return
        absent = self.refused or seen == NULL
        self.check(t.MAP_IS_USABLE, absent, "that is no address of any memory", "an address")
        root = self.get(key)
        due = root.imported or self.backing(root) == SURE
        self.check(law or t.MAP_IS_USABLE, not due, "the tensor has storage", "an address")

    def _judge_import(self, key: str, due: Address, law: Law | None) -> bool:
        """Returns whether that settles it, so that the address is none of its own memory."""
        root, seen = self.get(key), self.outcome
        there = isinstance(seen, Spot) and seen.address == due
        if self.is_staged(root) and not there:
            if root.doubt and not isinstance(seen, Spot):
                self._settle_doubt(key, root, kept=False)
            return False
        if root.doubt:
            self._settle_doubt(key, root, there)
        if root.doubt and not there:
            return False
        self.applied.append(t.IMPORT_ALIASES)
        self.check(law or t.IMPORT_ALIASES, there, "that is not the address last imported", due)
        if isinstance(seen, Spot) and self.get(due.base):
            reason = "the caller's buffer has been freed"
            self.check(t.OWNERSHIP, not (there and seen.freed), reason, due)
        return True

    def _settle_doubt(self, key: str, root: Tensor, kept: bool) -> None:
        self.update(key, doubt="", imported=root.imported if kept else None)
        if root.doubt != "several":
            self.choose(("earlier import", root.doubt, root.kind), "kept" if kept else "dropped")
        if root.doubt not in ("unimport", "several"):
            reason = "the refusal dropped the earlier import"
            self.check(t.REFUSAL_CHANGES_NOTHING, kept, reason, root.imported)

    def _judge_own_memory(self, seen: Spot, key: str, offset: int, law: Law) -> None:
        me, root, start = self.me, self.get(key), _moved(seen.address, -offset)
        own, usable = "the tensor's own storage", "live memory that covers the tensor"
        # A view whose element is wider than its parent's gets what alignment there is.
        misaligned = seen.misaligned and not (me.kind and root.kind and me.element > root.element)
        moved = "the view is not at its place in its parent" if me.parent else "the storage moved"
        if not (
            self.check(law, not seen.in_buffer, "the tensor has not imported that buffer", own)
            and self.check(law, root.at in (None, start), moved, "where an earlier map showed it")
            and self.check(law, not seen.freed, "that memory has been freed", usable)
            and self.check(t.MAP_IS_USABLE, not seen.short, "the block is too small", usable)
            and self.check(
                self.alignment_law,
                not misaligned,
                "the address is misaligned",
                f"a multiple of {max(me.alignment, me.element)}",
            )
        ):
            self.withdraw(key, DOUBTFUL)
            return
        if not me.size or root.doubt:
            return
        if not root.at:
            self.update(key, at=start, backing=root.backing if root.imported else SURE)
            if root.lifetime:
                self._shown_in(root.pool).add(key)
        if me.shown != CURRENT:
            self.update(shown=CURRENT)
            if me.size >= LARGE:
                self.put(f"{self.key} owed", None)
            owner, first = self.storage_name(key), seen.address.offset + me.inset
            self.placement = Placement(
                self.key, owner, seen.address, first, first + me.extent, self.lifetime(root)
            )

    # Bytes.

    def storage_name(self, key: str) -> str:
        """The buffer or the tensor whose bytes these are."""
        owner, root, _ = self.root(key)
        return root.imported.base if root.imported else owner

    def move_bytes(
        self, key: str, rows: list[tuple[int, int]], data: bytes | None, way: str
    ) -> None:
        """`rows` are offsets from the address that the tensor maps to, and lengths."""
        owner, root, offset = self.root(key)
        start = _moved(root.imported or Address(owner), offset)
        spans = tuple([Read(_moved(start, at), size, bool(root.imported)) for at, size in rows])
        base = root.at if self.is_staged(root) else root.imported or root.at
        shown = base and _moved(base, offset + rows[0][0])
        law = t.IMPORT_ALIASES if root.imported and owner == key else t.ROUND_TRIP
        if owner != key and way == BY_MAPPING and self.view_law is t.VIEW_ALIASES:
            law = t.VIEW_ALIASES
        self.transfer = Transfer(law, spans, shown, data, way, self.lifetime(root))
        if data is not None and self.backend.pairs_maps:
            contents = DIRTY if way == BY_MAPPING else WRITTEN
            if root.contents != contents:
                self.update(owner, contents=contents)

    def _touched(self) -> tuple[Address | None, int]:
        return self.args["address"], self.args.get("size") or len(self.args.get("data", b""))

    def before_peek(self) -> None:
        address, size = self._touched()
        if not address or address.space is Space.BUFFER:
            self.owe(t.STAY_INSIDE, self.in_live_buffer(address, size))
        elif address.space is not Space.REFERENCE:
            self.owe(t.STAY_INSIDE, False)
        elif not isinstance(tensor := self.get(address.base), Tensor):
            self.owe(t.WHILE_MAPPED, False)
        elif not tensor.covers(address.offset, size):
            self.owe(t.STAY_INSIDE, False)
        elif tensor.shown != CURRENT:
            # Whatever the backend, freed memory is gone and a late write may be lost.
            strict = tensor.shown == FREED or (tensor.shown == UNMAPPED and "data" in self.args)
            self.owe(t.WHILE_MAPPED, False, strict, remedy=lambda: self._remapping(address.base))
        elif (imported := self.root(address.base)[1].imported) and not self.get(imported.base):
            self.owe(t.KEEP_BUFFER, False)

    def _remapping(self, key: str) -> Iterator[str]:
        _, root, _ = self.root(key)
        if root.imported and not self.is_staged(root):
            return
        mapping = type(self)(self.world, self.family.call(f"map {key}"))
        first = [call.text for call in mapping.remedies()]
        if not mapping.duty or (mapping.duty is t.MAP_IN_TURN and first):
            yield from (*first, f"map {key}")

    def after_peek(self) -> None:
        (address, size), data = self._touched(), self.args.get("data")
        assert address
        if address.space is Space.BUFFER:
            law = t.IMPORT_ALIASES if self.get(address.base).importers else t.OWNERSHIP
            self.transfer = Transfer(law, (Read(address, size, True),), address, data, BY_BUFFER)
        elif self.duty is not t.KEEP_BUFFER:
            self.move_bytes(address.base, [(address.offset, size)], data, BY_MAPPING)

    def before_poke(self) -> None:
        self.before_peek()

    def after_poke(self) -> None:
        self.after_peek()
