"""One broken implementation of each family."""

from handlecheck.driver.builtin.acl import Acl2311, AclAux
from handlecheck.driver.builtin.handle import RefOverlay
from handlecheck.driver.builtin.workmem import WorkmemOverlay
from handleimpl import MemoryManager, OverlayHandle


class _OldestFirst(MemoryManager):
    def allocate(self, pool):
        self.on_offer.insert(0, pool)


class _OnePool(MemoryManager):
    def manage(self, size):
        self.on_offer = self.pools[:1]
        return super().manage(size)


class _Leaky(OverlayHandle):
    def destroy(self):
        pass


class ReusesOldestPool(RefOverlay):
    manager_class = _OldestFirst


class SharesOnePool(RefOverlay):
    manager_class = _OnePool


class Leaks(RefOverlay):
    handle_class = _Leaky


class LeaksUnseen(Leaks):
    observes_heap = False


class IgnoresCoordinates(Acl2311):
    def write(self, tensor, coords, data):
        tensor.write(data)


class NeverBorrows(AclAux):
    def wrap(self, info, tensor, bypass_import):
        return super().wrap(info, tensor, bypass_import=True)


class NeverSwaps(WorkmemOverlay):
    def swap(self, memory, side, id_, handle):
        pass
