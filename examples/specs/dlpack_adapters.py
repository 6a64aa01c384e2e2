"""NumPy (2.1 or later) and apache-tvm-ffi under the specification in dlpack.py.

handlecheck test --impl python:examples/specs/dlpack_adapters.py:NumPy
"""

from typing import Any

import numpy as np
from dlpack import DLPACK
from dlpack_abi import USED, Export, capsule_of, rename_capsule

from handlecheck.driver import Adapter
from handlespec import tensor_bytes


class NumPy(Adapter):
    spec, dtypes, observes_heap, scalars = DLPACK, DLPACK.dtypes, True, True

    def begin(self) -> None:
        self.storages: set[int] = set()

    def new(self, dtype: str, shape: tuple[int, ...]) -> Any:
        storages, data = self.storages, self.heap.allocate(tensor_bytes(dtype, shape))
        storages.add(data)

        def deleter() -> None:
            storages.discard(data)
            self.heap.free(data)

        return self.consume(Export(capsule_of(data, dtype, shape, deleter)))

    def export(self, tensor: Any) -> Export:
        return Export(tensor.__dlpack__(max_version=(1, 0)))

    def consume(self, export: Export) -> Any:
        return np.from_dlpack(export)

    def map(self, holder: Any) -> int:
        return holder.address() if isinstance(holder, Export) else self._data_of(holder)

    def _data_of(self, tensor: Any) -> Any:
        return tensor.ctypes.data

    def undeleted(self) -> int:
        return len(self.storages)

    def destroy(self, holder: Any) -> None:
        """The driver drops the last reference to a tensor or capsule, which runs its destructor."""


class TvmFfi(NumPy):
    def consume(self, export: Export) -> Any:
        import tvm_ffi

        return tvm_ffi.from_dlpack(export.capsule)

    def _data_of(self, tensor: Any) -> Any:
        return tensor.data_ptr()


class NumPyExportHoldsNoReference(NumPy):
    """A seeded fault: the export describes the array's memory, and does not keep it alive."""

    def export(self, tensor: Any) -> Export:
        return Export(capsule_of(tensor.ctypes.data, tensor.dtype.name, tensor.shape, lambda: None))


class TvmFfiForgetsUnusedExports(TvmFfi):
    """A seeded fault: an export that nobody consumed is marked as used, so nobody deletes it."""

    def destroy(self, holder: Any) -> None:
        if isinstance(holder, Export):
            rename_capsule(holder.capsule, USED)
