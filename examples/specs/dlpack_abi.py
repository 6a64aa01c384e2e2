"""DLPack's C structures, version 1, for the adapters in dlpack_adapters.py."""

import ctypes
from collections.abc import Callable
from ctypes import POINTER, c_char_p, c_int32, c_int64, c_uint8, c_uint16, c_uint64, c_void_p
from typing import Any

CPU = 1
UNUSED, USED = b"dltensor_versioned", b"used_dltensor_versioned"
TYPE_CODES_AND_BITS = {"uint8": (1, 8), "float32": (2, 32)}
Deleter = ctypes.CFUNCTYPE(None, c_void_p)


class ManagedTensor(ctypes.Structure):
    """`DLManagedTensorVersioned`, with its `DLTensor` written out."""

    _fields_ = (
        *(("major", c_int32), ("minor", c_int32), ("manager_ctx", c_void_p)),
        *(("deleter", Deleter), ("flags", c_uint64)),
        *(("data", c_void_p), ("device_type", c_int32), ("device_id", c_int32), ("ndim", c_int32)),
        *(("code", c_uint8), ("bits", c_uint8), ("lanes", c_uint16)),
        *(("shape", POINTER(c_int64)), ("strides", POINTER(c_int64)), ("byte_offset", c_uint64)),
    )


def _python_api(name: str, result: Any, *arguments: Any) -> Callable[..., Any]:
    return ctypes.PYFUNCTYPE(result, *arguments)((name, ctypes.pythonapi))


_new_capsule = _python_api("PyCapsule_New", ctypes.py_object, c_void_p, c_char_p, c_void_p)
_capsule_pointer = _python_api("PyCapsule_GetPointer", c_void_p, ctypes.py_object, c_char_p)
rename_capsule = _python_api("PyCapsule_SetName", ctypes.c_int, ctypes.py_object, c_char_p)

#: By address, each structure that a library may still read, and what its deleter is to do.
_handed_out: dict[int, tuple[ManagedTensor, Callable[[], None]]] = {}


@Deleter
def _delete(address: int) -> None:
    _handed_out.pop(address)[1]()


def capsule_of(data: int, dtype: str, shape: tuple[int, ...], deleter: Callable[[], None]) -> Any:
    code, bits = TYPE_CODES_AND_BITS[dtype]
    tensor = ManagedTensor(major=1, deleter=_delete, data=data, device_type=CPU, ndim=len(shape))
    tensor.code, tensor.bits, tensor.lanes = code, bits, 1
    tensor.shape = (c_int64 * len(shape))(*shape)
    _handed_out[ctypes.addressof(tensor)] = tensor, deleter
    return _new_capsule(ctypes.addressof(tensor), UNUSED, None)


class Export:
    """A capsule, as an object that `from_dlpack` takes."""

    def __init__(self, capsule: Any) -> None:
        self.capsule = capsule

    def __dlpack__(self, **options: object) -> Any:
        return self.capsule

    def __dlpack_device__(self) -> tuple[int, int]:
        return CPU, 0

    def address(self) -> int:
        tensor = ManagedTensor.from_address(_capsule_pointer(self.capsule, UNUSED))
        return int((tensor.data or 0) + tensor.byte_offset)
