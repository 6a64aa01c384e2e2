"""The data types, under their NumPy names where NumPy has them."""

from collections.abc import Sequence
from math import prod

ELEMENT_SIZES = {
    "uint8": 1, "float16": 2, "int32": 4, "float32": 4, "int64": 8,
    "int8": 1, "qsymm8": 1, "int16": 2, "bfloat16": 2, "bool": 1,
}  # fmt: skip


def numpy_name(dtype: str) -> str:
    """The type of an array that shows such a tensor. That of `bfloat16` holds the bits."""
    return {"qsymm8": "int8", "bfloat16": "uint16"}.get(dtype, dtype)


def dense_size(dtype: str, shape: Sequence[int]) -> int:
    """The bytes that a tensor without padding needs."""
    if dtype not in ELEMENT_SIZES:
        raise ValueError(f"no data type {dtype!r}; choose from {', '.join(ELEMENT_SIZES)}")
    if any(extent < 0 for extent in shape):
        raise ValueError(f"the shape {tuple(shape)} has a negative extent")
    return ELEMENT_SIZES[dtype] * prod(shape)
