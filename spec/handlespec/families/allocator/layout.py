"""TensorInfo: shapes, strides and offsets. Dimension 0 is the fastest."""

from math import prod
from typing import NamedTuple

from handlespec.core.values import ELEMENT_BYTES

DTYPES = ("float32", "uint8", "float16", "int32")

Numbers = tuple[int, ...]


class Description(NamedTuple):
    #: Without trailing ones, so that its length is the rank.
    shape: Numbers = ()
    strides: Numbers = ()
    offset: int = 0
    size: int = 0
    resizable: bool = True
    #: 0 if none was asked for.
    alignment: int = 0


def dense(dtype: str, shape: Numbers, alignment: int = 0) -> Description:
    while len(shape) > 1 and shape[-1] == 1:
        shape = shape[:-1]
    element = ELEMENT_BYTES[dtype]
    strides = tuple(element * prod(shape[:dim]) for dim in range(max(len(shape), 2)))
    return Description(shape, strides, size=element * prod(shape), alignment=alignment)


def item(numbers: Numbers, dim: int) -> int:
    """A stride or a coordinate. Those that are missing are 0."""
    return numbers[dim] if dim < len(numbers) else 0


def within_rank(tensor: Description, coords: Numbers) -> bool:
    return not any(coords[len(tensor.shape) :])


def offset_of(tensor: Description, coords: Numbers) -> int:
    return tensor.offset + sum(at * item(tensor.strides, dim) for dim, at in enumerate(coords))


def fits(view: Description, parent: Description, coords: Numbers) -> bool:
    """Only dimensions below the view's rank are checked, so it may still lie outside."""
    return len(view.shape) <= len(parent.shape) and all(
        0 <= item(coords, dim) <= parent.shape[dim] - extent
        for dim, extent in enumerate(view.shape)
    )


def placed(view: Description, parent: Description, coords: Numbers) -> Description:
    """The size ignores the parent's strides, and so understates the bytes that the view spans."""
    offset = offset_of(parent, coords)
    return Description(view.shape, parent.strides, offset, offset + view.size)
