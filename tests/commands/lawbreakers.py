"""For each law an implementation that breaks it, and lawful ones that are unlike Ref."""

import ctypes
from math import prod

from handlecheck.driver.builtin.acl import Acl2311, AclAux
from handlecheck.driver.builtin.handle import Ref24, RefOverlay
from handlecheck.driver.builtin.workmem import WorkmemOverlay
from handleimpl import MemoryManager, OverlayHandle, Ref24View, TensorInfo
from handleimpl.errors import Abort

#: The name of each broken adapter, and the law that must catch it.
BROKEN = {}


def adapter_for(name, base=RefOverlay, **attributes):
    return type(name, (base,), {"spec": None, "__module__": __name__, **attributes})


def lawful(part):
    """The class's name then stands for an adapter that uses it, and declares nothing."""
    if issubclass(part, OverlayHandle):
        return adapter_for(part.__name__, handle_class=part)
    if issubclass(part, MemoryManager):
        return adapter_for(part.__name__, manager_class=part)
    return adapter_for(part.__name__, part)


def breaks(law):
    def register(part):
        BROKEN[part.__name__] = law
        return lawful(part)

    return register


@breaks("caller-keeps-ownership")
class FreesTheBuffer(OverlayHandle):
    def destroy(self):
        super().destroy()
        self.memory.free(self.imported)


@breaks("no-leak")
class LeaksCoveredStorage(OverlayHandle):
    def destroy(self):
        if not self.imported:
            super().destroy()


@breaks("no-double-free")
class FreesTwice(OverlayHandle):
    def destroy(self):
        super().destroy()
        super().destroy()


@breaks("no-overrun")
class WritesOneByteMore(OverlayHandle):
    def copy_in(self, data):
        super().copy_in(data)
        if not (self.imported or self.pool):
            ctypes.memset(self.map() + len(data), 0, 1)


@breaks("valid-calls-succeed")
class CannotAcquireTwoPools(MemoryManager):
    def acquire(self):
        if len(self.pools) > 1:
            raise Abort("one pool is enough")
        super().acquire()


@breaks("map-is-usable")
class PoolNeverGrows(MemoryManager):
    def reserve(self, pool, size):
        pass


@breaks("live-tensors-are-disjoint")
class OnePoolForAll(MemoryManager):
    def manage(self, size):
        self.on_offer = self.pools[:1]
        return super().manage(size)


@breaks("import-aliases")
class StorageHidesTheImport(OverlayHandle):
    def map(self):
        return self.storage or super().map()


@breaks("last-import-wins")
class KeepsTheFirstImport(OverlayHandle):
    def import_(self, address, source):
        return self.can_import(address, source) and (
            bool(self.imported) or super().import_(address, source)
        )


@breaks("refusal-is-clean")
class MapsTheRefusedBuffer(OverlayHandle):
    def import_(self, address, source):
        self.imported = address
        return self.can_import(address, source)


@breaks("flags-tell-the-truth")
class TakesAnySource(OverlayHandle):
    def imports_from(self, source):
        return True


@breaks("probe-predicts-import")
class ProbeAlwaysAgrees(OverlayHandle):
    def can_import(self, address, source):
        return True


@breaks("unimport-is-safe")
class UnimportNeedsAnImport(OverlayHandle):
    def unimport(self):
        if not self.imported:
            raise Abort("nothing is imported")


@breaks("bytes-round-trip")
class MissesHalfFloats(OverlayHandle):
    def copy_in(self, data):
        if self.imported or self.info.dtype != "float16":
            super().copy_in(data)


@breaks("layout-is-stable")
class StridesInElements(OverlayHandle):
    def strides(self):
        return [stride // self.info.element_size for stride in super().strides()]


@breaks("profile-is-kept")
class RefusesImportsOnceFull(OverlayHandle):
    def import_(self, address, source):
        full = not self.importable and self.info.size != 4 * self.info.element_size
        return not (full and not self.imported) and super().import_(address, source)


class Rows(Ref24View):
    """A sub-tensor that is whole rows of its parent."""

    def __init__(self, info, viewed, offset):
        super().__init__(info, viewed)
        self.offset = offset

    def map(self):
        return self.viewed.map() + self.offset

    def parent(self):
        return self.viewed

    def import_flags(self):
        return 0

    copy_in, copy_out = OverlayHandle.copy_in, OverlayHandle.copy_out


class _WithViews(Ref24):
    def decorate(self, handle, dtype, shape):
        return None

    def fits(self, whole, shape, origin):
        return origin[0] + shape[0] <= whole[0]

    def offset(self, handle, origin):
        return origin[0] * prod(handle.info.shape[1:]) * handle.info.element_size

    def subtensor(self, handle, shape, origin):
        whole = handle.info.shape
        if shape[1:] != whole[1:] or any(origin[1:]) or not self.fits(whole, shape, origin):
            return None
        return Rows(TensorInfo(handle.info.dtype, shape), handle, self.offset(handle, origin))


@lawful
class HasViews(_WithViews):
    pass


@breaks("view-aliases-parent")
class ViewsIgnoreTheOrigin(_WithViews):
    def offset(self, handle, origin):
        return 0


@breaks("view-stays-inside")
class ViewsIgnoreTheEnd(_WithViews):
    def fits(self, whole, shape, origin):
        return True


@breaks("alignment-is-honoured")
class ForgetsTheAlignment(Acl2311):
    def new(self, dtype, shape, alignment):
        return super().new(dtype, shape, 0)


@breaks("move-transfers-storage")
class MoveDropsTheStorage(Acl2311):
    def move(self, target, source):
        if target is not source:
            source.free()
        super().move(target, source)


@breaks("aux-borrows-or-owns")
class WrapNeverBorrows(AclAux):
    def wrap(self, *arguments):
        return super().wrap(*arguments[:-1], True)


@breaks("pack-tells-the-truth")
class RemoveDoesNothing(AclAux):
    def remove(self, slot):
        pass


@breaks("working-memory-cycles")
class FreeDoesNothing(WorkmemOverlay):
    def free(self, memory):
        pass


@breaks("bindings-are-exact")
class AnyIdsPass(WorkmemOverlay):
    def validate(self, memory, ids):
        pass


@lawful
class Arena(MemoryManager):
    """All pools in one block, with padding between them."""

    block = 0

    def acquire(self):
        sizes = [-(-pool.size // 64) * 64 + 64 for pool in self.pools]
        self.block = self.memory.allocate(sum(sizes) + 1)
        for at, pool in enumerate(self.pools):
            pool.address = self.block + sum(sizes[:at])

    def release(self):
        self.memory.free(self.block)
        self.block = 0
        for pool in self.pools:
            pool.address = 0

    destroy = release


@lawful
class AllocatesOnDemand(OverlayHandle):
    """As VSI's does. It also keeps an earlier import, and has a real unimport."""

    def allocate(self):
        if not self.storage:
            super().allocate()

    def manage(self):
        pass

    def map(self):
        self.allocate()
        return super().map()

    def import_(self, address, source):
        return self.can_import(address, source) and super().import_(address, source)

    def unimport(self):
        self.imported = 0


@lawful
class PadsItsRows(AllocatesOnDemand.handle_class):
    def strides(self):
        *outer, length = self.info.shape
        row = (length + 3) * self.info.element_size
        return [*(row * prod(outer[n + 1 :]) for n in range(len(outer))), self.info.element_size]

    def take_storage(self):
        return self.memory.allocate(4 * self.info.size)

    def rows(self):
        size = self.info.shape[-1] * self.info.element_size
        step = size + 3 * self.info.element_size
        return [(self.map() + n * step, n * size, size) for n in range(prod(self.info.shape[:-1]))]

    def copy_in(self, data):
        for address, start, size in self.rows():
            self.memory.write(address, data[start : start + size])

    def copy_out(self):
        return b"".join(self.memory.span(address, size) for address, _, size in self.rows())


PadsItsRows.scalars = False
PadsItsRows.device_write = staticmethod(PadsItsRows.handle_class.copy_in)
PadsItsRows.device_read = staticmethod(PadsItsRows.handle_class.copy_out)
ReleaseBuild = adapter_for("ReleaseBuild", assertions=False)
Impostor = adapter_for("Impostor", spec="ref-legacy")
Bare = adapter_for("Bare", observes_heap=False)
