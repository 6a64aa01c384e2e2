"""A tensor's description."""

from collections.abc import Sequence
from math import prod

from ..dtypes import ELEMENT_SIZES, dense_size


class TensorInfo:
    """Dimension 0 is the fastest. With no data type, the description is empty.

    `has_format` says that it was made from a `Format`, which a sub-tensor's must be.
    """

    def __init__(
        self,
        dtype: str | None = None,
        shape: Sequence[int] = (),
        alignment: int = 0,
        has_format: bool = True,
    ) -> None:
        self.dtype = dtype
        self.shape: tuple[int, ...] = ()
        self.strides: tuple[int, ...] = ()
        self.size = 0
        self.offset = 0
        self.alignment = alignment  # 0 asks for none
        self.has_format = has_format
        self.resizable = True
        self.destroyed = False
        if dtype is not None:
            self.size = dense_size(dtype, shape)
            self.shape = tuple(shape) or (1,)
            while self.rank > 1 and self.shape[-1] == 1:
                self.shape = self.shape[:-1]
            self.strides = tuple(
                ELEMENT_SIZES[dtype] * prod(self.shape[:n]) for n in range(max(self.rank, 2))
            )

    @property
    def rank(self) -> int:
        return len(self.shape)

    def stride(self, dimension: int) -> int:
        return self.strides[dimension] if dimension < len(self.strides) else 0

    def offset_of(self, coords: Sequence[int]) -> int:
        """An element's distance from the start of the buffer. Missing coordinates are 0."""
        return self.offset + sum(coord * self.stride(n) for n, coord in enumerate(coords))

    def contains(self, view: TensorInfo, coords: Sequence[int]) -> bool:
        """Whether a view fits, judged, as in the C++, by the view's dimensions alone."""
        starts = (*coords, *[0] * view.rank)
        return view.rank <= self.rank and all(
            start >= 0 and start + extent <= limit
            for start, extent, limit in zip(starts, view.shape, self.shape, strict=False)
        )

    def copy(self) -> TensorInfo:
        twin = object.__new__(type(self))
        vars(twin).update(vars(self))
        return twin
