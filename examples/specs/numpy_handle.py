"""NumPy's arrays as tensor handles, which meet the specification in eager.py."""

import numpy as np
from eager import EAGER

from handlecheck.driver import HandleAdapter


class Arrays(HandleAdapter[np.ndarray]):
    spec, dtypes = EAGER, EAGER.dtypes

    def new(self, dtype: str, shape: tuple[int, ...], kind: str) -> np.ndarray:
        return np.empty(shape, dtype)

    def map(self, array: np.ndarray) -> np.ndarray:
        return array

    def import_(self, array: np.ndarray, address: int, source: str) -> bool:
        return False

    def destroy(self, array: np.ndarray) -> None:
        """The array goes with the last reference to it."""
