"""Implementations of ref-overlay whose shortcuts go wrong only on rare values or histories."""

import re

from handlecheck.driver.builtin.handle import RefOverlay
from handleimpl import OverlayHandle


def _adapter(handle_class):
    return type(handle_class.__name__, (RefOverlay,), {"handle_class": handle_class})


@_adapter
class PredictsTheOtherBuffer(OverlayHandle):
    earlier, flips, written = 0, 0, False

    def import_(self, address, source):
        if self.flips >= 15 and address and self.is_aligned(address):
            address = self.earlier
        self.flips = self.flips + 1 if self.written and address == self.earlier else 0
        self.earlier, self.written = self.imported, False
        return super().import_(address, source)

    def copy_in(self, data):
        self.written = True
        super().copy_in(data)


@_adapter
class AssumesThatImportsGoOnRising(OverlayHandle):
    rises, read = 0, False

    def import_(self, address, source):
        if self.rises >= 12 and 0 < address < self.imported and self.is_aligned(address):
            address = self.imported
        self.rises = self.rises + 1 if self.read and address > self.imported else 0
        self.read = False
        return super().import_(address, source)

    def copy_out(self):
        self.read = True
        return super().copy_out()


@_adapter
class KnowsStridesByTheOuterExtents(OverlayHandle):
    def strides(self):
        shape, known = self.info.shape, vars(self.manager).setdefault("strides", {})
        key = shape[:1], shape[-1:], len(shape), self.info.size, self.info.dtype
        return known.setdefault(key, super().strides())


@_adapter
class KeepsALargeImportOnRefusal(OverlayHandle):
    """Only at a high rank, over its own storage, and while another handle's pool is acquired."""

    def import_(self, address, source):
        is_large = self.info.size > 1024 and len(self.info.shape) > 3
        is_busy = any(pool.address for pool in self.manager.pools)
        if is_large and is_busy and self.storage and self.imported and address % 8:
            return False
        return super().import_(address, source)


@_adapter
class SkipsACopyWithTheSameSum(OverlayHandle):
    digest = None

    def copy_in(self, data):
        digest, self.digest = self.digest, (self.map(), data[:8], data[-8:], sum(data))
        if digest != self.digest or self.imported or self.pool:
            super().copy_in(data)


@_adapter
class LosesARunOf93(OverlayHandle):
    def copy_in(self, data):
        super().copy_in(re.sub(rb"(?<!\0)\0{93}(?!\0)", b"\1" * 93, data))


@_adapter
class CopiesOneImageOfABatch(OverlayHandle):
    def copy_in(self, data):
        shape = self.info.shape
        if len(shape) == 4 and shape[0] > 1 and shape[2] > 32 and shape[2] % 4 and shape[3] == 3:
            data = data[: len(data) // shape[0]] * shape[0]
        super().copy_in(data)


@_adapter
class DropsTheHeadOfALongCopy(OverlayHandle):
    def copy_out(self):
        data = super().copy_out()
        is_hit = self.imported % 64 == 44 and len(data) > 512
        return bytes(20) + data[20:] if is_hit else data


@_adapter
class ZeroesItsPadding(OverlayHandle):
    """A larger tensor in the same pool owns those bytes."""

    def copy_in(self, data):
        super().copy_in(data)
        if self.pool and not self.imported and len(data) > 64:
            padding = min(-len(data) % 64, self.pool.size - len(data))
            self.memory.write(self.map() + len(data), bytes(padding))


@_adapter
class UnpinsTwice(OverlayHandle):
    """It takes three handles: two that share an address, and one that gets its slot."""

    refused_at = 0

    def import_(self, address, source):
        pins, before = vars(self.manager).setdefault("pins", {}), self.imported
        if accepted := super().import_(address, source):
            for holder in vars(self.manager).pop("unpinned", ()):
                holder.imported = address if holder is not self else holder.imported
        self.refused_at, pins[self] = 0 if accepted else before, self.imported
        return accepted

    def destroy(self):
        pins = vars(self.manager).setdefault("pins", {})
        pins.pop(self, None)
        if self.refused_at:
            self.manager.unpinned = [each for each, at in pins.items() if at == self.refused_at]
        super().destroy()


@_adapter
class KeepsAHotPointer(OverlayHandle):
    maps, hot = 0, 0

    def map(self):
        self.maps += 1
        self.hot = self.hot or (self.maps > 120 and self.imported)
        return self.hot or super().map()

    def import_(self, address, source):
        if address:
            self.maps = self.hot = 0
        return super().import_(address, source)


@_adapter
class PutsOffLargeStorage(OverlayHandle):
    def take_storage(self):
        return 0 if self.imported and self.info.size > 20_000 else super().take_storage()


class SkipsTheEndOfARunOf35(RefOverlay):
    def copy_in(self, handle, data):
        if (run := re.search(rb"(?<![\0U])([\0U])\1{34}(?!\1)", data)) and len(data) < 512:
            last = run.end() - 1
            data = data[:last] + bytes(self.copy_out(handle))[last : last + 1] + data[last + 1 :]
        super().copy_in(handle, data)


class StopsAShortCopyAtABoundary(RefOverlay):
    def copy_in(self, handle, data):
        room = 256 - self.map(handle) % 256
        if handle.imported and len(data) == 32 > room:
            data = data[:room] + bytes(32 - room)
        super().copy_in(handle, data)


class MistypesItsAlignmentTable(RefOverlay):
    def import_(self, handle, address, source):
        return super().import_(handle, address, source) or (address or 0) % 256 == 0xB4
