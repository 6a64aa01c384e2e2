"""Faults in Compute Library's auxiliary handler and its pack."""

from handlecheck.driver.builtin.acl import AclAux
from handleimpl.acl import AuxTensorHandler, TensorPack

from .calls import tensor
from .registry import fault

INJECT = "pack_inject=true"


def handler(number=0, shape=4, flags="", slot=0, dtype="uint8"):
    return f"handler a{number} slot={slot} dtype={dtype} shape={shape} {flags}"


@fault(AclAux, f"{handler(flags=INJECT)}; destroy a0; get slot=0")
class PackKeepsADestroyedHandler(AuxTensorHandler):
    def withdraw(self):
        pass


@fault(AclAux, f"{handler(flags=INJECT)}; {handler(1, flags='bypass_alloc=true')}; map a1")
class ExactFitIsNotBorrowed(AuxTensorHandler):
    def fits_in(self, lender):
        return super().fits_in(lender) and self.tensor.info.size != lender.info.size


@fault(AclAux, f"{handler(flags=INJECT)}; {handler(1, dtype='float32')}; map a1")
class FitIsJudgedByElements(AuxTensorHandler):
    def fits_in(self, lender):
        info = self.tensor.info
        return super().fits_in(lender) or 0 < info.size // info.stride(0) <= lender.info.size


@fault(AclAux, f"{tensor()}; add t0 slot=0 const=true; get slot=0")
class ConstEntryIsHandedOut(TensorPack):
    def get(self, slot, const=False):
        return super().get(slot, True)


@fault(AclAux, f"{tensor()}; add t0 slot=0 const=true; add t0 slot=0; get slot=0")
class SlotStaysConst(TensorPack):
    def add(self, slot, tensor, const=False):
        super().add(slot, tensor, const or self.entries.get(slot, (None, False))[1])


@fault(AclAux, f"{handler(flags=INJECT, slot=1024)}; get slot=0")
class SlotIsKeptInEightBits(TensorPack):
    def add(self, slot, tensor, const=False):
        super().add(slot % 256, tensor, const)

    def remove(self, slot):
        super().remove(slot % 256)

    def get(self, slot, const=False):
        return super().get(slot % 256, const)


@fault(AclAux, f"{handler(flags=INJECT)}; add a0 slot=1; add a0 slot=2; get slot=0")
class PackHoldsTwoEntries(TensorPack):
    def add(self, slot, tensor, const=False):
        super().add(slot, tensor, const)
        if len(self.entries) > 2:
            self.remove(next(iter(self.entries)))


@fault(AclAux, f"{handler(flags=INJECT)}; {handler(1, 8, INJECT)}; destroy a1; get slot=0")
class EvictedEntryComesBack(AuxTensorHandler):
    evicted = None

    def inject(self, pack, slot):
        self.evicted = pack.get(slot)
        super().inject(pack, slot)

    def withdraw(self):
        super().withdraw()
        if self.evicted:
            pack, slot = self.injected
            pack.add(slot, self.evicted)


@fault(AclAux, f"{handler(flags=INJECT)}; {handler(1)}; destroy a1; map a0")
class BorrowerFreesTheLendersBlock(AuxTensorHandler):
    lender = None

    def borrow(self, lender):
        super().borrow(lender)
        self.lender = lender

    def destroy(self):
        if self.lender and self.lender.buffer() == self.tensor.buffer():
            self.lender.clear_region()
        super().destroy()


@fault(
    AclAux, f"{tensor()}; allocate t0; wrap a0 t0 info=t0; allocate t0; wrap a1 t0 info=t0; map a1"
)
class LendersAddressIsCached(AuxTensorHandler):
    def borrow(self, lender):
        address = lender.buffer()
        self.tensor.import_memory(address and vars(lender).setdefault("first_lent", address))


@fault(AclAux, f"{handler(flags=INJECT)}; {handler(1)}; {handler(2)}; {handler(3)}; map a3")
class ThirdBorrowerGetsNothing(AuxTensorHandler):
    def borrow(self, lender):
        lender.borrowers = vars(lender).get("borrowers", 0) + 1
        if lender.borrowers != 3:
            super().borrow(lender)


@fault(
    AclAux,
    f"{handler(flags=INJECT)}; map a0; poke m0+0 01; {handler(1)}; peek m0+0 size=1",
)
class BorrowingClearsTheWorkspace(AuxTensorHandler):
    def borrow(self, lender):
        super().borrow(lender)
        if self.tensor.buffer() and lender.region.on_death:
            self.tensor.write(bytes(1))
