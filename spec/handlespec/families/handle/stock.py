"""The tensors, addresses and contents that one caller uses."""

from collections.abc import Callable, Sequence

from handlespec.core.boundaries import Tensor, data
from handlespec.core.palette import Palette

_ROOM, _FURTHEST = 1 << 16, 1 << 14
BUFFER = f"buffer u0 size={_ROOM}"
#: The least and the most bytes of each of a few tensors.
_SIZES = ((1, 32), (16, 128), (64, 200), (100, 600), (1025, 3000))
#: These end an import, or are refused.
_ODD = (*["null malloc", "u0+1 malloc", "u0+4 malloc"] * 2, "u0+2 malloc", "null dmabuf")
_LONGEST_WALK = 40


class Stock:
    """A few values that other traces share, if the palette has such. If not, ever new ones."""

    def __init__(self, palette: Palette) -> None:
        self._palette, self._one = palette, palette.one
        self.is_varied = palette.familiar is None
        self._tensors = palette.shared("tensors", lambda: [palette.within(*s) for s in _SIZES])
        self._offsets = palette.shared("offsets", lambda: palette.rng.sample(range(0, 2048, 8), 3))
        self._contents: dict[tuple[int, int], str] = {}

    def tensors(self) -> Callable[[], Tensor]:
        """One again and again, or a new one each time."""
        if self.is_varied and self._palette.chance(0.5):
            return self._new_tensor
        is_new = self.is_varied and self._palette.chance(0.7)
        tensor = self._new_tensor() if is_new else self._one(self._tensors)
        return lambda: tensor

    def _new_tensor(self) -> Tensor:
        self._tensors.append(tensor := self._palette.tensor())
        return tensor

    def addresses(self, odd: bool) -> Sequence[str]:
        """To import in turn: one, a few, or a walk at a steady stride. Or an `odd` one."""
        palette = self._palette
        if self.is_varied and palette.chance(0.7):
            self._offsets[palette.below(3)] = self._new_offset()
        offsets = palette.shuffled(self._offsets)
        good = [f"u0+{offset} malloc" for offset in offsets]
        if odd:
            wrong_source = good[0].replace("malloc", "dmabuf")
            return [self._one((*_ODD, wrong_source)), *good[: palette.below(2)]]
        if count := self._one((1, 1, 2, 2, 3, 0)):
            return good[:count]
        strides = (1, 2, 4, 8, -8, 8 * palette.below(32), 256) if self.is_varied else (256,)
        stride = self._one(strides)
        return [f"u0+{abs(offsets[0] + stride * n)} malloc" for n in range(_LONGEST_WALK)]

    def _new_offset(self) -> int:
        palette = self._palette
        near = abs(self._one(self._offsets) + palette.number(1100) * self._one((1, -1)))
        offset = self._one((near, palette.offset(1))) % _FURTHEST
        return offset & -self._one((8, 8, 8, 4, 2, 1))

    def content(self, size: int, number: int) -> str:
        """The same for the same number."""
        if not self.is_varied:
            return data(size, number)
        if (size, number) not in self._contents:
            self._contents[size, number] = self._palette.content(size).hex()
        return self._contents[size, number]
