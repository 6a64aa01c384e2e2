"""What a caller knows of a tensor's storage, and the laws on it that all families share."""

from collections.abc import Iterator
from itertools import product
from math import prod
from typing import Any, NamedTuple

from handlespec.core.outcomes import NULL, Read
from handlespec.core.step import Freed
from handlespec.core.values import ELEMENT_BYTES, Address
from handlespec.laws import terms as t
from handlespec.laws.monitor import Monitor, Spot, Topic, Transfer
from handlespec.laws.terms import Law

#: Whether a tensor has storage apart from an import. Implementations differ on a `MAYBE`.
NONE, MAYBE, SURE = "none", "maybe", "sure"
_TENSORS, _POOL = "tensors", "pool"


class Tensor(NamedTuple):
    dtype: str = "uint8"
    #: The slowest dimension first.
    shape: tuple[int, ...] = (0,)
    #: Empty until it is known that they are not dense.
    strides: tuple[int, ...] = ()
    kind: str = ""
    alignment: int = 0
    flags: int | None = None
    pooled: bool = False
    allocated: bool = False
    #: The pooled tensors whose lifetimes overlap its own.
    rivals: frozenset[str] = frozenset()
    backing: str = NONE
    #: Where its own or pooled storage was seen.
    at: Address | None = None
    imported: Address | None = None
    #: What may have removed the import, until a map shows whether it did.
    doubt: str = ""
    #: The law that the next map puts to the test.
    on_trial: str = ""
    parent: str = ""
    #: Of the mapped address from the parent's, and of the first element from the mapped address.
    offset: int = 0
    inset: int = 0
    #: A view or borrower whose storage may have gone.
    orphan: bool = False

    @property
    def element(self) -> int:
        return ELEMENT_BYTES[self.dtype]

    @property
    def size(self) -> int:
        return self.element * prod(self.shape)

    @property
    def steps(self) -> tuple[int, ...]:
        dense = (self.element * prod(self.shape[dim + 1 :]) for dim in range(len(self.shape)))
        return self.strides or tuple(dense)

    @property
    def extent(self) -> int:
        """From its first byte to its last, padding included."""
        if not (self.strides and self.size):
            return self.size
        return self.element + self.distance(tuple(extent - 1 for extent in self.shape))

    @property
    def has_storage(self) -> bool:
        return not self.doubt and bool(self.imported or self.backing == SURE)

    def distance(self, coords: tuple[int, ...]) -> int:
        return sum(at * step for at, step in zip(coords, self.steps, strict=False))

    def rows(self) -> Iterator[tuple[int, int]]:
        """The offset and length of each run of its bytes."""
        if self.extent == self.size:
            yield 0, self.size
        else:
            for coords in product(*map(range, self.shape[:-1])):
                yield self.distance(coords), self.element * self.shape[-1]


class Pool(NamedTuple):
    used: bool = False
    populated: bool = False
    acquired: bool = False
    #: A pooled tensor has gone, and the pool may still point at it.
    bereft: bool = False


_ON_TRIAL = {
    law.name: law
    for law in (t.LAST_IMPORT_WINS, t.REFUSAL_IS_CLEAN, t.UNIMPORT_IS_SAFE, t.MOVE_TRANSFERS,
                t.BORROWS_OR_OWNS)
}  # fmt: skip


def _moved(address: Address, by: int) -> Address:
    return Address(address.base, address.offset + by)


class StorageMonitor(Monitor):
    #: The laws that a view's address, and a misaligned one, answer to.
    view_law, alignment_law = t.VIEW_ALIASES, t.MAP_IS_USABLE

    @property
    def me(self) -> Tensor:
        tensor: Tensor = self.get(self.key)
        return tensor

    @property
    def pool(self) -> Pool:
        return self.get(_POOL) or Pool()

    @property
    def situation(self) -> Topic:
        me, op = self.get(self.key), self.call.op.name
        if not isinstance(me, Tensor):
            return op, self.args.get("kind"), self.args.get("dtype")
        state = me.pooled, me.backing, bool(me.imported), me.doubt, me.on_trial, bool(me.parent)
        return op, me.kind, self.args.get("source"), *state, me.dtype

    def tensors(self) -> list[tuple[str, Tensor]]:
        return [(name, self.get(name)) for name in sorted(self.get(_TENSORS) or ())]

    def update(self, key: str = "", /, **fields: Any) -> None:
        self.put(key or self.key, self.get(key or self.key)._replace(**fields))

    def update_pool(self, **fields: bool) -> None:
        self.put(_POOL, self.pool._replace(**fields))

    def make(self, tensor: Tensor) -> None:
        self.put(self.key, tensor)
        self.put(_TENSORS, frozenset({self.key, *(self.get(_TENSORS) or ())}))

    def remove(self, key: str) -> None:
        self.orphan_views(key)
        if self.get(key).pooled:
            self.update_pool(bereft=True)
        self.put(key, None)
        self.put(_TENSORS, self.get(_TENSORS) - {key} or None)
        self.forgotten.append(Freed(key))
        for name, other in self.tensors():
            if key in other.rivals:
                self.update(name, rivals=other.rivals - {key})

    def give_up(self) -> None:
        for key in (*(name for name, _ in self.tensors()), _TENSORS, _POOL):
            self.put(key, None)
        super().give_up()

    def restock(self, key: str, backing: str, **fields: Any) -> None:
        """The tensor's own storage is no longer what it was."""
        self.update(key, backing=backing, at=None, **fields)
        self.forgotten.append(Freed(key))

    def orphan_views(self, key: str) -> None:
        for name, other in self.tensors():
            if other.parent == key and not other.orphan:
                self.update(name, orphan=True)
                self.orphan_views(name)

    def root(self, key: str) -> tuple[str, Tensor, int]:
        """The tensor whose storage this one uses, and how far into that it maps."""
        offset, tensor = 0, self.get(key)
        while tensor.parent and not (tensor.imported or tensor.orphan):
            offset, key = offset + tensor.offset, tensor.parent
            tensor = self.get(key)
        return key, tensor, offset

    # Lifetimes.

    def open_lifetimes(self) -> frozenset[str]:
        return frozenset(n for n, other in self.tensors() if other.pooled and not other.allocated)

    def begin_lifetime(self) -> None:
        rivals = self.open_lifetimes()
        for name in rivals:
            self.update(name, rivals=self.get(name).rivals | {self.key})
        self.restock(self.key, NONE, pooled=True, rivals=rivals)
        self.update_pool(used=True)

    def before_acquire(self) -> None:
        self.owe(t.ALTERNATE, not self.pool.acquired, strict=self.pool.used)
        self.owe(t.CLOSE_LIFETIMES, not self.open_lifetimes(), strict=False)
        self.owe(t.KEEP_POOLED, not self.pool.bereft, strict=False)

    def after_acquire(self) -> None:
        planned = not self.open_lifetimes()
        self.update_pool(acquired=True)
        for name, tensor in self.tensors():
            if tensor.pooled:
                plain = tensor.size and tensor.kind != "importable" and tensor.backing == NONE
                self.restock(name, SURE if planned and plain and not tensor.imported else MAYBE)

    def before_release(self) -> None:
        self.owe(t.ALTERNATE, self.pool.acquired, strict=self.pool.used)
        self.owe(t.KEEP_POOLED, not self.pool.bereft, strict=False)

    def after_release(self) -> None:
        self.update_pool(acquired=False)
        for name, tensor in self.tensors():
            if tensor.pooled:
                self.restock(name, NONE)

    # Addresses.

    def owe_for_use(self, needs_storage: bool) -> None:
        _, root, _ = self.root(self.key)
        self.owe(t.KEEP_PARENT, not root.orphan)
        self.owe(t.KEEP_BUFFER, not root.imported or self.get(root.imported.base), not root.doubt)
        if needs_storage:
            self.owe(t.NEED_STORAGE, root.has_storage, strict=False)

    def judge_mapping(self, law: Law | None = None) -> None:
        """`law` takes the blame for an address that is not where it was due."""
        me, seen = self.me, self.outcome
        key, root, offset = self.root(self.key)
        law = law or _ON_TRIAL.get(me.on_trial) or (self.view_law if key != self.key else None)
        if me.on_trial:
            self.update(on_trial="")
        if root.imported:
            there = isinstance(seen, Spot) and seen.address == _moved(root.imported, offset)
            if root.doubt:
                self._settle_doubt(key, root, there)
            if there or not root.doubt:
                self.applied.append(t.IMPORT_ALIASES)
                self.check(law or t.IMPORT_ALIASES, there, "it is not the address imported")
                if isinstance(seen, Spot) and self.get(root.imported.base):
                    self.check(t.OWNERSHIP, not (there and seen.freed), "the buffer was freed")
                return
        if isinstance(seen, Spot):
            self._judge_own_storage(seen, key, offset, law or t.MAP_IS_USABLE)
        else:
            absent = self.failed or seen == NULL
            self.check(t.MAP_IS_USABLE, absent, "that is no memory")
            self.check(law or t.MAP_IS_USABLE, root.backing != SURE, "storage is due")

    def _settle_doubt(self, key: str, root: Tensor, kept: bool) -> None:
        self.update(key, doubt="", imported=root.imported if kept else None)
        if root.doubt != "several":
            self.choose(("earlier import", root.doubt, root.kind), "kept" if kept else "dropped")
        if root.doubt not in ("unimport", "several"):
            self.check(t.REFUSAL_CHANGES_NOTHING, kept, "the earlier import is gone")

    def _judge_own_storage(self, seen: Spot, key: str, offset: int, law: Law) -> None:
        root, start = self.get(key), _moved(seen.address, -offset)
        if not (
            self.check(law, not seen.in_buffer, "no import of that buffer is in place")
            and self.check(law, root.at in (None, start), "it is not where the storage lies")
            and self.check(law, not seen.freed, "that memory has been freed")
            and self.check(t.MAP_IS_USABLE, not seen.short, "it does not cover the tensor")
            and self.check(self.alignment_law, not seen.misaligned, "it is misaligned")
        ):
            return
        if root.at or not root.size:
            return
        self.update(key, at=start, backing=SURE)
        for name, other in self.tensors():
            if name != key and other.at and not self._may_share(root, name):
                apart = other.at.base != start.base or not (
                    -root.extent < start.offset - other.at.offset < other.extent
                )
                self.check(t.DISJOINT, apart, "another live tensor has those bytes")

    def _may_share(self, one: Tensor, other: str) -> bool:
        return bool(one.pooled and self.get(other).pooled and other not in one.rivals)

    # Bytes.

    def move_bytes(self, key: str, rows: list[tuple[int, int]], data: bytes | None) -> None:
        """`rows` are offsets from the address that the tensor maps to, and lengths."""
        owner, root, offset = self.root(key)
        start = _moved(root.imported or Address(owner), offset)
        spans = tuple(Read(_moved(start, at), size, bool(root.imported)) for at, size in rows)
        shown = (base := root.imported or root.at) and _moved(base, offset + rows[0][0])
        law = t.IMPORT_ALIASES if root.imported and owner == key else t.ROUND_TRIP
        self.transfer = Transfer(law, spans, shown, data)
        if data is not None and root.pooled and not root.imported:
            sharers = (n for n, _ in self.tensors() if n != owner and self._may_share(root, n))
            self.forgotten += map(Freed, sharers)

    def _touched(self) -> tuple[Address, int]:
        return self.args["address"], self.args.get("size") or len(self.args.get("data", b""))

    def _mapped_there(self, address: Address, size: int) -> Iterator[tuple[str, int]]:
        for name, tensor in self.tensors():
            at = tensor.at
            if not at or at.base != address.base or tensor.imported:
                continue
            if 0 <= (offset := address.offset - at.offset) <= tensor.extent - size:
                yield name, offset

    def before_peek(self) -> None:
        address, size = self._touched()
        if address and address.base[0] != "u":
            self.owe(t.STAY_INSIDE, any(self._mapped_there(address, size)), strict=False)
        else:
            self.owe(t.STAY_INSIDE, self.in_live_buffer(address, size))

    def after_peek(self) -> None:
        (address, size), data = self._touched(), self.args.get("data")
        if address.base[0] == "u":
            imports = (other.imported for _, other in self.tensors() if other.imported)
            lent = any(imported.base == address.base for imported in imports)
            law = t.IMPORT_ALIASES if lent else t.OWNERSHIP
            self.transfer = Transfer(law, (Read(address, size, True),), address, data)
        else:
            name, offset = next(self._mapped_there(address, size))
            self.move_bytes(name, [(offset, size)], data)

    before_poke, after_poke = before_peek, after_peek
