"""Python implementations of ref-overlay: correct on other memory, or with unruly processes."""

import ctypes
import mmap
import os
import sys
import time
from pathlib import Path

from handlecheck.driver import HandleAdapter
from handlecheck.driver.builtin.handle import RefOverlay
from handleimpl import Memory, OverlayHandle
from handleimpl.memory import address_of, malloc


def target(name):
    return f"python:{__file__}:{name}"


class Buffers(Memory):
    def __init__(self, make):
        self.make, self.held = make, {}

    def allocate(self, size, alignment=16, zeroed=False):
        buffer = self.make(size)
        self.held[address_of(buffer)] = buffer
        return address_of(buffer)

    def free(self, address):
        self.held.pop(address, None)


class Malloc(RefOverlay):
    """The C allocator hands a freed address straight out again."""

    observes_heap = False
    make = staticmethod(malloc)

    def memory(self):
        return Buffers(self.make)


class Mmap(Malloc):
    make = staticmethod(lambda size: mmap.mmap(-1, size or 1))


class Numpy(Malloc):
    @staticmethod
    def make(size):
        import numpy as np

        return np.empty(size, np.uint8)


class Chunks(Memory):
    """Carves tensors out of larger blocks of the observed heap, and frees only those."""

    def __init__(self, heap):
        self.heap, self.chunks, self.next, self.limit = heap, [], 0, 0

    def allocate(self, size, alignment=16, zeroed=False):
        size = -(-size // 16) * 16
        if self.next + size >= self.limit:
            self.chunks.append(self.heap.allocate(size + 2048))
            self.next, self.limit = self.chunks[-1], self.chunks[-1] + size + 2048
        self.next += size
        return self.next - size

    def free(self, address):
        pass


class Arena(RefOverlay):
    def memory(self):
        self.arena = Chunks(self.heap)
        return self.arena

    def end(self):
        super().end()
        for chunk in self.arena.chunks:
            self.heap.free(chunk)


class Padding(Memory):
    def __init__(self, heap):
        self.heap = heap

    def allocate(self, size, alignment=16, zeroed=False):
        return self.heap.allocate(size + 80) + 48

    def free(self, address):
        self.heap.free(address and address - 48)


class OverAllocated(RefOverlay):
    def memory(self):
        return Padding(self.heap)


class NoAssertions(RefOverlay):
    assertions = False


def on_mapping_own_storage(act):
    class Handle(OverlayHandle):
        def map(self):
            return (self.storage and act()) or super().map()

    return type("Adapter", (RefOverlay,), {"handle_class": Handle})


def last_words_then(act):
    def speak_and_act():
        print("last words", flush=True)
        act()

    return on_mapping_own_storage(speak_and_act)


def hang():
    Path("hanging").write_text(str(os.getpid()))
    time.sleep(600)


def wrong_the_first_time():
    if not Path("once").exists():
        Path("once").touch()
        raise RuntimeError


Segfault = last_words_then(lambda: ctypes.string_at(0))
Abort = last_words_then(os.abort)
Exit = last_words_then(lambda: sys.exit(3))
Hang = last_words_then(hang)
Unstable = on_mapping_own_storage(wrong_the_first_time)


class Flood(RefOverlay):
    def end(self):
        os.write(1, b"ok\nclean\n\xff" * 500)
        print("crash abort" * 500, file=sys.stderr)
        super().end()


class LeakyHandle(OverlayHandle):
    def destroy(self):
        pass


class GreedyHandle(OverlayHandle):
    def destroy(self):
        self.memory.free(self.imported)
        super().destroy()


class OverrunningHandle(OverlayHandle):
    def copy_in(self, data):
        ctypes.memmove(
            self.map(), data + b"\1" * (not self.imported), len(data) + (not self.imported)
        )


class Leak(RefOverlay):
    handle_class = LeakyHandle


class FreesCallersBuffer(RefOverlay):
    handle_class = GreedyHandle


class Overrun(RefOverlay):
    handle_class = OverrunningHandle


class Shallow(RefOverlay):
    def import_flags(self, handle):
        return 3


class ShallowAndDeep(Shallow):
    """Also reuses the pool that was offered first."""

    class manager_class(RefOverlay.manager_class):
        def manage(self, size):
            self.on_offer.reverse()
            pool = super().manage(size)
            self.on_offer.reverse()
            return pool


class LeakAndDeep(Leak):
    manager_class = ShallowAndDeep.manager_class


class Eager(HandleAdapter):
    """Meets the specification in examples/specs/eager.py, and offers little else."""

    observes_heap = True

    def new(self, dtype, shape, kind):
        size = 4
        for extent in shape:
            size *= extent
        return self.heap.allocate(size)

    def map(self, handle):
        return handle

    def import_(self, handle, address, source):
        return False

    def destroy(self, handle):
        self.heap.free(handle)


class Tires(RefOverlay):
    """Breaks the adapter's contract, but only after many traces."""

    traces = 0

    def begin(self):
        self.traces += 1
        super().begin()

    def allocate(self, handle):
        return "done" if self.traces > 5 else handle.allocate()
