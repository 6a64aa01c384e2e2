"""One more operation on the handle family: its specification, and its adapter for NumPy."""

import numpy as np
from eager import EAGER, HANDLE, free_block, take_block
from numpy_handle import Arrays

from handlespec import ALIVE, SHAPE, Context, Op, Param, Row, key, name


def replace_block(ctx: Context) -> None:
    free_block(ctx)
    take_block(ctx)


RESIZE = Op("resize", [Param("handle", name("h")), key("shape", SHAPE)])
TABLE = HANDLE.derive(Row("resize", "resize", ALIVE, does=replace_block))
RESIZABLE = EAGER.derive("resizable", TABLE, ops=[RESIZE])


class ResizableArrays(Arrays):
    spec = RESIZABLE

    def resize(self, array: np.ndarray, shape: tuple[int, ...]) -> None:
        array.resize(shape, refcheck=False)
