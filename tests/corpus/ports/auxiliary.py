"""Slips in Compute Library's auxiliary handler and its pack."""

from handlecheck.driver.builtin.acl import AclAux
from handleimpl.acl import AuxTensorHandler, TensorPack

from ..calls import BUFFER, tensor
from ..registry import fault

T0 = tensor()
INJECT = "pack_inject=true"


def handler(number=0, shape=4, flags="", slot=0, dtype="uint8"):
    return f"handler a{number} slot={slot} dtype={dtype} shape={shape} {flags}"


A0 = handler(flags=INJECT)


@fault(AclAux, f"{A0}; {handler(1, flags=f'{INJECT} bypass_import=true')}; get slot=0")
class BypassedImportFallsThroughToInjection(AuxTensorHandler):
    @classmethod
    def for_slot(cls, memory, slot, info, pack, **flags):
        made = super().for_slot(memory, slot, info, pack, **flags)
        if info.size and flags["pack_inject"] and flags["bypass_import"]:
            made.inject(pack, slot)
        return made


@fault(AclAux, f"{A0}; {handler(1, flags=INJECT, slot=1)}; destroy a0; get slot=0")
class HandlersShareOneInjectedSlot(AuxTensorHandler):
    def inject(self, pack, slot):
        super().inject(pack, slot)
        pack.injected_slot = slot

    def withdraw(self):
        if self.injected:
            pack, _ = self.injected
            pack.remove(pack.injected_slot)


@fault(AclAux, f"{A0}; get slot=0; add a0 slot=0 const=true; get slot=0")
class ConstAddLeavesTheLookUpCache(TensorPack):
    latest = None

    def add(self, slot, tensor, const=False):
        super().add(slot, tensor, const)
        if not const:
            self.latest = None

    def remove(self, slot):
        super().remove(slot)
        self.latest = None

    def get(self, slot, const=False):
        if not self.latest or self.latest[0] != (slot, const):
            self.latest = (slot, const), super().get(slot, const)
        return self.latest[1]


@fault(AclAux, f"{A0}; add a0 slot=1 const=true; remove slot=0; get slot=1")
class SwapAndPopLeavesTheConstFlagBehind(TensorPack):
    def remove(self, slot):
        if slot in self.entries:
            last = next(reversed(self.entries))
            self.entries[last] = self.entries[last][0], self.entries[slot][1]
        super().remove(slot)


@fault(
    AclAux,
    f"{handler(0, 8, INJECT)}; {T0}; add t0 slot=0; {handler(1, 8)}; map a1",
)
class SlotRemembersItsInjectedCapacity(AuxTensorHandler):
    @classmethod
    def for_slot(cls, memory, slot, info, pack, **flags):
        capacity = vars(pack).setdefault("capacities", {}).get(slot, 0)
        packed = pack.get(slot)
        if not (packed and 0 < info.size <= capacity):
            return super().for_slot(memory, slot, info, pack, **flags)
        made = cls(memory)
        made.tensor.info = info
        if not flags["bypass_import"]:
            made.borrow(packed)
        return made

    def inject(self, pack, slot):
        super().inject(pack, slot)
        pack.capacities[slot] = self.tensor.info.size

    def withdraw(self):
        super().withdraw()
        if self.injected:
            pack, slot = self.injected
            pack.capacities.pop(slot, None)


@fault(AclAux, f"{T0}; allocate t0; wrap a0 t0 info=t0; free t0; wrap a1 a0 info=t0; map a1")
class ChainOfBorrowersIsCutShortToItsRoot(AuxTensorHandler):
    def borrow(self, lender):
        root = vars(lender).get("root", lender)
        if root.destroyed:
            root = lender
        super().borrow(root)
        if self.tensor.buffer():
            self.tensor.root = root


@fault(AclAux, f"{handler()}; wrap a1 a0 info=a0; destroy a1; resizable a0")
class OnlyTheLastHandlerUnlocksADescription(AuxTensorHandler):
    @classmethod
    def for_slot(cls, *arguments, **flags):
        return super().for_slot(*arguments, **flags).counted()

    @classmethod
    def wrap(cls, *arguments, **flags):
        return super().wrap(*arguments, **flags).counted()

    def counted(self):
        info = self.tensor.info
        info.users = vars(info).get("users", 0) + 1
        return self

    def destroy(self):
        info = self.tensor.info
        resizable = info.resizable
        super().destroy()
        info.users -= 1
        if info.users:
            info.resizable = resizable


class _NotingPack(TensorPack):
    def __init__(self):
        super().__init__()
        self.addresses = {}

    def add(self, slot, tensor, const=False):
        super().add(slot, tensor, const)
        self.addresses[slot] = tensor.buffer()


class _NotingAux(AclAux):
    pack_class = _NotingPack


@fault(_NotingAux, f"{T0}; allocate t0; add t0 slot=0; free t0; {handler()}; map a0")
class PackLendsTheAddressThatItSawAtAdd(AuxTensorHandler):
    @classmethod
    def for_slot(cls, memory, slot, info, pack, **flags):
        packed = pack.get(slot)
        made = super().for_slot(memory, slot, info, pack, **flags)
        if packed and info.size and made.fits_in(packed) and not flags["bypass_import"]:
            made.tensor.import_memory(pack.addresses[slot])
        return made


@fault(
    AclAux,
    f"{BUFFER}; {T0}; import t0 u0+1; add t0 slot=0; {handler(0, 1, dtype='float32')}; map a0",
)
class MisalignedWorkspaceIsReplacedByOwnBlock(AuxTensorHandler):
    @classmethod
    def for_slot(cls, memory, slot, info, pack, **flags):
        made = super().for_slot(memory, slot, info, pack, **flags)
        address = made.tensor.buffer()
        if address and address % info.stride(0) and not flags["bypass_alloc"]:
            made.tensor.allocate()
        return made


@fault(AclAux, f"{A0}; map a0; poke m0+0 01; {handler(1)}; destroy a1; peek m0+0 size=1")
class DestructorScrubsBorrowedScratch(AuxTensorHandler):
    def destroy(self):
        address = self.tensor.buffer()
        block = address and self.tensor.memory.find(address)
        if block:
            room = block.base + block.size - address
            self.tensor.write(bytes(min(self.tensor.info.size, room)))
        super().destroy()
