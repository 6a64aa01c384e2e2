import ctypes
import mmap
import weakref

import pytest

from handleimpl import Heap, Segfault
from handleimpl.heap import FREED
from handleimpl.memory import malloc


@pytest.mark.parametrize("source", [malloc, bytearray, lambda size: mmap.mmap(-1, size)])
@pytest.mark.parametrize("alignment", [1, 16, 64, 4096])
def test_a_block_is_aligned_as_asked_and_no_better(source, alignment):
    heap, step = Heap(source), max(alignment, 16)
    assert {heap.allocate(size, alignment) % (2 * step) for size in range(20)} == {step}


@pytest.mark.parametrize("size", [8, 10_000])
def test_a_recycled_block_is_filled_again(size):
    heap = Heap()
    first = heap.allocate(size)
    heap.write(first, bytes(size))
    heap.reset()
    assert heap.find(first) is None
    assert heap.allocate(size) == first
    assert heap.span(first, size) == b"\xa5" * size


def test_a_freed_address_is_not_used_again():
    heap = Heap()
    first = heap.allocate(8)
    heap.free(first)
    second = heap.allocate(8)
    assert second != first
    assert heap.find(first + 8).state == FREED
    assert [block.base for block in heap.leaks()] == [second]


def test_bad_frees_are_noted_and_do_no_harm():
    heap = Heap()
    block, buffer = heap.allocate(8), heap.lend(8)
    for address in (0, block + 1, buffer, block, block):
        heap.free(address)
    assert heap.faults == ["foreign-free", "foreign-free", "double-free"]


@pytest.mark.parametrize("offset", [-1, 8, 71])
@pytest.mark.parametrize("look", [Heap.free, lambda heap, _: heap.check_guards()])
def test_a_raw_write_next_to_a_block_is_an_overrun(offset, look):
    heap = Heap()
    block = heap.allocate(8)
    ctypes.memset(block + offset, 0, 1)
    look(heap, block)
    assert heap.faults == ["overrun"]


def test_damage_that_nobody_looked_at_is_not_blamed_on_the_next_trace():
    heap = Heap()
    ctypes.memset(heap.allocate(8), 0, 9)
    heap.reset()
    heap.free(heap.allocate(8))
    assert heap.faults == []


def test_bad_addresses_never_reach_real_memory():
    heap = Heap()
    block = heap.allocate(8)
    heap.write(block, bytes(1 << 20))
    assert heap.faults == ["overrun"]
    for address, size in [(0, 1), (4096, 1), (block, 1 << 20)]:
        with pytest.raises(Segfault):
            heap.span(address, size)
    with pytest.raises(MemoryError):
        heap.allocate(1 << 70)


def test_memory_goes_back_unless_a_view_still_shows_it():
    taken = []

    def source(size):
        buffer = malloc(size)
        taken.append(weakref.ref(buffer))
        return buffer

    heap = Heap(source)
    heap.allocate(16 << 20)
    view = heap.span(heap.allocate(4), 4)
    heap.reset()
    assert [buffer() is not None for buffer in taken] == [False, True]
    assert view == b"\xa5" * 4
