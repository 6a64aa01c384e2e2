"""Check with: handlecheck test --impl python:adapter.py:MyAdapter"""
# mypy: disable-error-code="import-not-found"

from math import prod
from typing import ClassVar

from my_handle import AlreadyAllocated, MyHandle, MyManager, NoMemory

from handlecheck.driver import HandleAdapter

ELEMENT_SIZES = {"uint8": 1, "float16": 2, "int32": 4, "float32": 4, "int64": 8}


class MyAdapter(HandleAdapter[MyHandle]):
    spec = "ref-overlay"
    dtypes = tuple(ELEMENT_SIZES)
    observes_heap = True  # only because `begin` makes all memory come from self.heap
    exception_names: ClassVar = {
        NoMemory: "NullPointerException",
        AlreadyAllocated: "InvalidArgumentException",
    }

    def begin(self) -> None:
        self.manager = MyManager(self.heap.allocate, self.heap.free)

    def end(self) -> None:
        self.manager.close()

    def new(self, dtype: str, shape: tuple[int, ...], kind: str) -> MyHandle:
        element = ELEMENT_SIZES[dtype]
        return MyHandle(element * prod(shape), element, self.manager, pooled=kind == "managed")

    def acquire(self) -> None:
        self.manager.acquire()

    def release(self) -> None:
        self.manager.release()

    def import_flags(self, handle: MyHandle) -> int:
        return 1  # Malloc

    def unmap(self, handle: MyHandle) -> None:
        pass

    # A method that takes the adapter's arguments already needs no wrapper.
    manage = staticmethod(MyHandle.manage)
    allocate = staticmethod(MyHandle.allocate)
    map = staticmethod(MyHandle.map)
    can_import = staticmethod(MyHandle.can_import)
    import_ = staticmethod(MyHandle.import_memory)
    copy_in = staticmethod(MyHandle.write)
    copy_out = staticmethod(MyHandle.read)
    destroy = staticmethod(MyHandle.close)
