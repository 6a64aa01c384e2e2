import weakref

import numpy as np
import pytest

from handleimpl import (
    Abort,
    Heap,
    LegacyHandle,
    MemoryManager,
    OverlayHandle,
    Segfault,
    TensorInfo,
    acl,
)


def overlay(shape=(2, 3), assertions=True):
    return OverlayHandle(TensorInfo("float32", shape), MemoryManager(Heap(), assertions))


def test_an_array_shares_the_handles_bytes():
    handle = overlay()
    handle.allocate()
    array = handle.array()
    array[:] = 2
    assert array.ctypes.data == handle.map()
    assert array.strides == handle.strides() == (12, 4)
    assert handle.copy_out() == np.full(6, 2, np.float32).tobytes()


def test_an_imported_array_lives_as_long_as_the_handle():
    handle, array = overlay(), np.ones(6, np.float32)
    alive = weakref.ref(array)
    assert handle.import_buffer(array)
    del array
    assert handle.array().sum() == 6
    handle.destroy()
    assert alive() is None


@pytest.mark.parametrize(
    ("buffer", "reason"),
    [
        (bytes(24), "read-only"),
        (np.zeros(12, np.float32)[::2], "contiguous"),
        (bytearray(23), "needs 24"),
    ],
)
def test_an_unfit_buffer_is_refused(buffer, reason):
    with pytest.raises(ValueError, match=reason):
        overlay().import_buffer(buffer)


def test_a_legacy_managed_handle_refuses_a_buffer():
    handle = LegacyHandle(TensorInfo("uint8", (4,)), MemoryManager(Heap()))
    assert not handle.import_buffer(bytearray(4))


def test_a_copy_through_a_made_up_address_is_an_exception():
    handle = overlay()
    assert handle.import_(4096)
    with pytest.raises(Segfault):
        handle.copy_in(bytes(24))


def test_a_release_build_lets_misuse_pass():
    checked, released = overlay(), overlay(assertions=False)
    checked.manage()
    with pytest.raises(Abort):
        checked.map()
    released.manage()
    assert released.map() == 0


def test_a_release_build_does_not_leak_storage_under_a_late_pool():
    handle = overlay(assertions=False)
    handle.allocate()
    handle.manage()
    handle.destroy()
    assert handle.memory.leaks() == []


@pytest.mark.parametrize("tensor_class", [acl.Tensor1805, acl.Tensor2311])
def test_a_subtensors_array_is_a_window_on_its_parent(tensor_class):
    heap, array = Heap(), np.arange(12, dtype=np.int32)
    parent, view = tensor_class(heap, acl.TensorInfo("int32", (4, 3))), tensor_class(heap)
    assert parent.import_buffer(array)
    view.init_subtensor(parent, (1, 1), acl.TensorInfo("int32", (2, 2)))
    assert view.array().tolist() == [[5, 9], [6, 10]]
    assert np.shares_memory(view.array(), array)


def test_a_view_of_a_dead_region_is_an_exception():
    heap, info = Heap(), acl.TensorInfo("uint8", (4,))
    parent, view = acl.Tensor2311(heap, info), acl.Tensor2311(heap)
    parent.allocate()
    view.init_subtensor(parent, (), info)
    parent.free()
    with pytest.raises(Segfault):
        view.buffer()
