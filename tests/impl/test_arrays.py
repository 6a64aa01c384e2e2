"""The library as Python calls it: NumPy views, imported buffers and default arguments."""

import weakref
from collections.abc import Callable
from typing import Any

import numpy as np
import pytest
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, rule

import handleimpl
from handleimpl import Heap, Memory, MemoryManager, Segfault, acl
from handleimpl.dtypes import ELEMENT_SIZES, numpy_name
from handleimpl.memory import Buffer, address_of
from impl.machines import run

_DTYPES = st.sampled_from(list(ELEMENT_SIZES))
_SHAPES = st.lists(st.integers(1, 5), min_size=1, max_size=4).map(tuple)
_SLACK = st.sampled_from([0, 0, 5])
_HANDLES = st.sampled_from([
    handleimpl.SampleHandle, handleimpl.Ref2008Handle, handleimpl.LegacyHandle,
    handleimpl.OverlayHandle, handleimpl.Ref24Handle,
])  # fmt: skip
_TENSORS = st.sampled_from([acl.Tensor1805, acl.Tensor2311])


class _Plain(Memory):
    """Memory with no ledger, as a user would define it."""

    def __init__(self) -> None:
        self._heap = Heap()

    def allocate(self, size: int, alignment: int = 16, zeroed: bool = False) -> int:
        return self._heap.allocate(size, alignment, zeroed)

    def free(self, address: int) -> None:
        self._heap.free(address)


def _counting(size: int) -> Any:
    return np.arange(1, size + 1).astype(np.uint8)


def _refuses_unfit_buffers(import_buffer: Callable[[Buffer], bool], size: int) -> None:
    unfit = {
        "read-only": bytes(size),
        "contiguous": _counting(2 * size + 2)[::2],
        f"needs {size}": bytearray(size - 1),
    }
    for reason, buffer in unfit.items():
        with pytest.raises(ValueError, match=reason):
            import_buffer(buffer)


class ArrayMachine(RuleBasedStateMachine):
    """Each rule is the life of one tensor, and all share one memory."""

    @initialize(kind=st.sampled_from([Heap, _Plain]))
    def open(self, kind: Callable[[], Memory]) -> None:
        self.memory = kind()
        with pytest.raises(Segfault):
            self.memory.span(0, 1)

    @rule(kind=_HANDLES, dtype=_DTYPES, shape=_SHAPES, slack=_SLACK, importable=st.booleans())
    def handle(
        self, kind: Any, dtype: str, shape: tuple[int, ...], slack: int, importable: bool
    ) -> None:
        info, manager = handleimpl.TensorInfo(dtype, shape), MemoryManager(self.memory)
        twin = kind(info, manager, importable)
        handle = kind(info, manager, True) if importable else kind(info, manager)
        _refuses_unfit_buffers(handle.import_buffer, info.size)
        buffer = _counting(info.size + slack)
        address, kept = address_of(buffer), weakref.ref(buffer)
        accepted = handle.import_buffer(buffer)
        del buffer
        assert accepted is twin.import_(address) is (kept() is not None)
        if not accepted:
            handle.allocate()
        assert (handle.map() == address) or not accepted
        for each in (handle, *([handle.decorate(info)] if hasattr(handle, "decorate") else ())):
            array = each.array()
            assert (array.ctypes.data, array.strides) == (each.map(), each.strides())
            assert (array.dtype, array.shape) == (numpy_name(dtype), shape)
        if hasattr(handle, "copy_in"):
            data = np.arange(array.size).astype(array.dtype).reshape(shape)
            handle.copy_in(data)
            assert array.tobytes() == handle.copy_out() == data.tobytes()
            for size in (info.size - 1, info.size + 1):
                with pytest.raises(ValueError, match=f"got {size} bytes"):
                    handle.copy_in(bytes(size))
        del array
        handle.destroy()
        assert kept() is None

    @rule(kind=_TENSORS, dtype=_DTYPES, shape=_SHAPES, slack=_SLACK, data=st.data())
    def tensor(
        self, kind: Any, dtype: str, shape: tuple[int, ...], slack: int, data: st.DataObject
    ) -> None:
        info = acl.TensorInfo(dtype, shape)
        tensor, view, member = (kind(self.memory, each) for each in (info, None, info))
        with pytest.raises(ValueError, match="no description"):
            view.array()
        _refuses_unfit_buffers(tensor.import_buffer, info.size)
        buffer = _counting(info.size + slack)
        address, kept = address_of(buffer), weakref.ref(buffer)
        acl.MemoryGroup2311(self.memory).manage(member)
        assert (member.import_buffer(buffer), tensor.import_buffer(buffer)) == (False, True)
        del buffer
        assert kept() is not None and tensor.buffer() == address
        start = [data.draw(st.integers(0, extent - 1)) for extent in info.shape]
        extents = [data.draw(st.integers(1, n - at)) for n, at in zip(shape, start, strict=False)]
        view.init_subtensor(tensor, start, acl.TensorInfo(dtype, extents, alignment=slack))
        assert view.info.alignment == 0
        for each in (tensor, view):
            array = each.array()
            assert (array.dtype, array.shape) == (numpy_name(dtype), each.info.shape)
            for coords in np.ndindex(array.shape):
                assert array[(*coords, ...)].tobytes() == each.read(array.itemsize, coords)
            assert array.ctypes.data == each.element_address()
        del array
        view.destroy()
        tensor.destroy()
        assert kept() is None

    @rule(kind=_HANDLES, dtype=_DTYPES)
    def defaults(self, kind: Any, dtype: str) -> None:
        """An argument that is left out asks for nothing special."""
        memory, manager = self.memory, MemoryManager(self.memory)
        assert manager.assertions
        assert not kind(handleimpl.TensorInfo(dtype, ()), manager).importable
        info, pack = acl.TensorInfo(dtype), acl.TensorPack()
        assert (info.shape, info.alignment) == ((1,), 0)
        own = acl.AuxTensorHandler.for_slot(memory, 0, info.copy(), pack).tensor
        assert own.buffer() and pack.get(0) is None
        pack.add(0, own)
        borrower = acl.AuxTensorHandler.for_slot(memory, 0, info.copy(), pack)
        wrapper = acl.AuxTensorHandler.wrap(memory, info.copy(), own)
        assert borrower.tensor.buffer() == wrapper.tensor.buffer() == own.buffer()

    @rule(describe=st.sampled_from([handleimpl.TensorInfo, acl.TensorInfo]), shape=_SHAPES)
    def bad_description(self, describe: Callable[..., object], shape: tuple[int, ...]) -> None:
        with pytest.raises(ValueError, match="no data type 'float'"):
            describe("float", shape)
        with pytest.raises(ValueError, match="negative extent"):
            describe("uint8", (*shape, -1))


def test_arrays_and_imported_buffers_show_the_tensors_bytes():
    run(ArrayMachine, examples=15)


def test_the_machine_notices_a_refused_buffer(monkeypatch):
    monkeypatch.setattr(handleimpl.TensorHandle, "import_buffer", lambda self, buffer: False)
    with pytest.raises((AssertionError, pytest.fail.Exception)):
        run(ArrayMachine, examples=15)
