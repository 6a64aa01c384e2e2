"""Maps that must be paired with unmaps, since a mapping may be a staged copy of the bytes."""

from collections.abc import Callable, Iterator

from handlespec.core.values import Address, Space
from handlespec.laws import terms as t
from handlespec.laws.index import Index
from handlespec.laws.monitor import Mapping, Spot
from handlespec.laws.records import CURRENT, DIRTY, DOUBTFUL, UNMAPPED, WRITTEN, Tensor
from handlespec.laws.storage import StorageMonitor

#: A caller who maps this often without unmapping relies on a backend that does not count.
_UNCOUNTED = 3


class PairingMonitor(StorageMonitor):
    @property
    def _held(self) -> Index:
        return Index(self.world, "held")

    def _unmaps(self, wanted: Callable[[str], object]) -> Iterator[str]:
        for name in filter(wanted, self._held.names()):
            for _ in range(self.get(name).maps):
                yield f"unmap {name}"

    def _owe_unmaps(self, wanted: Callable[[str], object], harmless: bool = False) -> None:
        self.owe(t.MAP_IN_TURN, False, False, harmless, remedy=lambda: self._unmaps(wanted))

    def owe_unmapped(self, harmless: bool = False) -> None:
        """No mapping of the subject's storage may be held."""
        key, root, _ = self.root(self.key)
        if root.holders or (root.imported and getattr(self.get(root.imported.base), "staged", 0)):
            storage = self.still_mapped = root.imported.base if root.imported else key
            self._owe_unmaps(
                lambda name: self.root(name)[0] == key or self.get(name).holding == storage,
                harmless,
            )

    def _owe_unstaged(self, address: Address | None) -> None:
        if address and (buffer := self.buffer_at(address)) and buffer.staged:
            self.still_mapped = address.base
            self._owe_unmaps(lambda name: self.get(name).holding == address.base)

    def owe_pool_unmapped(self, pool: str) -> None:
        def in_pool(name: str) -> bool:
            _, root, _ = self.root(name)
            return bool(root.lifetime) and root.pool == pool

        if self.get(pool) and self.get(pool).holders:
            self._owe_unmaps(in_pool)

    def owe_for_mapping(self) -> None:
        me, root, backend = self.me, self.root(self.key)[1], self.backend
        self.owe(t.HEED_CAPABILITIES, backend.can_map, strict=False)
        if me.maps:
            nests = backend.nests_maps and me.maps == root.holders == 1 and me.shown == CURRENT
        else:
            nests = bool(backend.nests_views and root.holders and (root.at or self._is_lent(root)))
        # A nested map may stage the bytes afresh, and so lose what was written.
        if not nests or root.contents == DIRTY:
            self.owe_unmapped(harmless=me.maps == root.holders == 1)

    def _is_lent(self, root: Tensor) -> bool:
        return bool(root.imported) and not self.is_staged(root)

    def hold(self) -> None:
        """Counts a map, if it gave an address."""
        me, seen = self.me, self.outcome
        if not (self.backend.pairs_maps and isinstance(seen, Spot)) or me.maps == _UNCOUNTED:
            return
        self.update(maps=me.maps + 1)
        if not me.maps:
            key, root, _ = self.root(self.key)
            holding = root.imported.base if root.imported else ""
            self.update(holding=holding, staged=bool(holding) and not seen.in_buffer)
            self._count_holder(self.key, 1)
            self._held.add(self.key)
            self.mapping = Mapping(self.storage_name(key), self.lifetime(root), begins=True)

    def _count_holder(self, name: str, change: int) -> None:
        key, root, _ = self.root(name)
        self.update(key, holders=max(root.holders + change, 0))
        if root.lifetime:
            self.update_pool(root.pool, holders=max(self.pool(root).holders + change, 0))
        holder = self.get(name)
        if holder.holding and (buffer := self.get(holder.holding)):
            holders, staged = buffer.holders + change, buffer.staged + change * holder.staged
            self.put(holder.holding, buffer._replace(holders=holders, staged=staged))

    def _let_go(self, name: str) -> None:
        self._count_holder(name, -1)
        self.update(name, maps=0, holding="", staged=False)
        self._held.discard(name)

    def before_unmap(self) -> None:
        if self.backend.pairs_maps:
            self.owe(t.MAP_IN_TURN, self.me.maps, strict=False, harmless=True)
            self.owe(t.KEEP_PARENT, not self.me.orphan, strict=False)

    def after_unmap(self) -> None:
        me, (key, root, _) = self.me, self.root(self.key)
        if me.shown == CURRENT and me.maps < 2:
            self.update(shown=UNMAPPED)
        # Backends differ on whether they count, and on whether a view's unmap is its parent's.
        if root.holders > 1 or me.maps != 1:
            self.withdraw(key, DOUBTFUL)
        self.update(key, at=None, contents=root.contents and WRITTEN)
        self.mapping = Mapping(self.storage_name(key), self.lifetime(root), begins=False)
        if me.maps == 1:
            self._let_go(self.key)
        elif 1 < me.maps < _UNCOUNTED:
            self.update(maps=me.maps - 1)

    def remove(self, key: str) -> None:
        if self.get(key).maps:
            self._let_go(key)
        super().remove(key)

    def before_acquire(self) -> None:
        super().before_acquire()
        self.owe_pool_unmapped(self.pool_key)

    def before_release(self) -> None:
        super().before_release()
        self.owe_pool_unmapped(self.pool_key)

    def before_peek(self) -> None:
        super().before_peek()
        address = self.args["address"]
        if address and address.space is Space.BUFFER:
            self._owe_unstaged(address)

    def before_drop(self) -> None:
        super().before_drop()
        if (buffer := self.get(self.key)) and buffer.holders:
            self._owe_unmaps(lambda name: self.get(name).holding == self.key)

    def before_end(self) -> None:
        if self._held:
            self._owe_unmaps(bool)
