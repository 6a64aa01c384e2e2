"""The data types, under their NumPy names."""

from collections.abc import Sequence
from math import prod

ELEMENT_SIZES = {"uint8": 1, "float16": 2, "int32": 4, "float32": 4, "int64": 8}


def dense_size(dtype: str, shape: Sequence[int]) -> int:
    """The bytes that a tensor without padding needs."""
    if dtype not in ELEMENT_SIZES:
        raise ValueError(f"no data type {dtype!r}; choose from {', '.join(ELEMENT_SIZES)}")
    if any(extent < 0 for extent in shape):
        raise ValueError(f"the shape {tuple(shape)} has a negative extent")
    return ELEMENT_SIZES[dtype] * prod(shape)
