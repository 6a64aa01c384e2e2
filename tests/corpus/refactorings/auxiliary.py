"""Slips in Compute Library's auxiliary handler and its pack."""

from handlecheck.driver.builtin.acl import AclAux
from handleimpl.acl import AuxTensorHandler, Tensor2311, TensorPack

from ..calls import tensor
from ..registry import fault

T0 = tensor()
INJECT = "pack_inject=true"
NO_ALLOC = "bypass_alloc=true"


def handler(number=0, shape=4, flags="", slot=0):
    return f"handler a{number} slot={slot} dtype=uint8 shape={shape} {flags}"


def wrap(number, lender, shape=4):
    return f"wrap a{number} {lender} dtype=uint8 shape={shape}"


A0 = handler(flags=INJECT)


@fault(AclAux, f"{A0}; {handler(1, flags=INJECT)}; destroy a1; get slot=0")
class BorrowerAskedToInjectEmptiesTheSlot(AuxTensorHandler):
    @classmethod
    def for_slot(cls, memory, slot, info, pack, **flags):
        made = super().for_slot(memory, slot, info, pack, **flags)
        if info.size and flags["pack_inject"]:
            made.injected = pack, slot
        return made


@fault(AclAux, f"{A0}; add a0 slot=1; destroy a0; get slot=1")
class WithdrawalErasesByTensorInsteadOfBySlot(AuxTensorHandler):
    def withdraw(self):
        if self.injected:
            pack, _ = self.injected
            for slot in list(pack.entries):
                if pack.get(slot, True) is self.tensor:
                    pack.remove(slot)


class _LendingHandler(AuxTensorHandler):
    loan = None

    def borrow(self, lender):
        super().borrow(lender)
        if lender.region:
            self.loan = lender.region
            self.loan.loans = vars(self.loan).get("loans", 0) + 1

    def destroy(self):
        if self.loan:
            self.loan.loans -= 1
        super().destroy()


class _LendingAux(AclAux):
    handler_class = _LendingHandler


@fault(_LendingAux, f"{T0}; allocate t0; {wrap(0, 't0')}; free t0; end")
class BlockOnLoanIsNeverFreed(Tensor2311):
    def free(self):
        if self.region and vars(self.region).get("loans"):
            self.owns_region = False
        super().free()


@fault(AclAux, f"{handler(0, 8, INJECT)}; {handler(1)}; {handler(2, 8, NO_ALLOC)}; map a2")
class LoanShrinksTheLenderToTheRequest(AuxTensorHandler):
    def fits_in(self, lender):
        room = vars(lender).get("room", lender.info.size)
        return super().fits_in(lender) and self.tensor.info.size <= room

    def borrow(self, lender):
        super().borrow(lender)
        if self.tensor.buffer():
            lender.room = self.tensor.info.size


@fault(AclAux, f"{handler(0, 8)}; {wrap(1, 'a0')}; {wrap(2, 'a1', 8)}; map a2")
class BorrowerLendsOnItsLendersCapacity(AuxTensorHandler):
    def fits_in(self, lender):
        return super().fits_in(lender) or self.tensor.info.size <= vars(lender).get("capacity", 0)

    def borrow(self, lender):
        super().borrow(lender)
        self.tensor.capacity = vars(lender).get("capacity", lender.info.size)


@fault(AclAux, f"{handler()}; add a0 slot=0; {handler(1, flags=NO_ALLOC)}; map a1")
class MissOnASlotIsRememberedUntilAnInjection(AuxTensorHandler):
    @classmethod
    def for_slot(cls, memory, slot, info, pack, **flags):
        misses = vars(pack).setdefault("misses", set())
        if info.size and not pack.get(slot):
            misses.add(slot)
        seen = TensorPack() if slot in misses else pack
        made = super().for_slot(memory, slot, info, seen, **flags)
        if made.injected:
            made.inject(pack, slot)
            misses.discard(slot)
        return made


@fault(AclAux, f"{handler(flags=INJECT, slot=1)}; remove slot=0; get slot=1")
class RemoveErasesTheLowerBoundUnchecked(TensorPack):
    def remove(self, slot):
        super().remove(min((each for each in self.entries if each >= slot), default=slot))


@fault(AclAux, f"{A0}; add a0 slot=0 const=true; remove slot=0; get slot=0")
class RemoveUncoversTheEntryUnderAConstOne(TensorPack):
    def __init__(self):
        super().__init__()
        self.mutable = {}

    def add(self, slot, tensor, const=False):
        super().add(slot, tensor, const)
        if not const:
            self.mutable[slot] = tensor

    def remove(self, slot):
        was_const = self.entries.get(slot, (None, False))[1]
        super().remove(slot)
        if was_const and slot in self.mutable:
            super().add(slot, self.mutable[slot])
        else:
            self.mutable.pop(slot, None)


class _LateTensor(Tensor2311):
    awaited = None

    def buffer(self):
        if self.awaited and not self.region:
            self.import_memory(Tensor2311.buffer(self.awaited))
        return super().buffer()


@fault(AclAux, f"{T0}; {wrap(0, 't0')}; allocate t0; map a0")
class NullLoanIsRetriedAtFirstUse(AuxTensorHandler):
    tensor_class = _LateTensor

    def borrow(self, lender):
        super().borrow(lender)
        self.tensor.awaited = lender


@fault(AclAux, f"{A0}; {handler(1, 8, INJECT)}; map a0")
class InjectionFreesTheOutgrownWorkspace(AuxTensorHandler):
    def inject(self, pack, slot):
        outgrown = pack.get(slot)
        super().inject(pack, slot)
        if outgrown and self.tensor.buffer():
            outgrown.free()
