from typing import Any

import numpy as np
from numpy.typing import NDArray

from .matrix import Matrix

class BinMapper:
    arrays: tuple[NDArray[Any], NDArray[Any], NDArray[Any], NDArray[Any]]
    def __init__(
        self,
        starts: NDArray[np.int64],
        edges: NDArray[np.float64],
        remainders: NDArray[np.int16],
        categorical: NDArray[np.uint8],
    ) -> None: ...
    def transform(self, matrix: Matrix) -> NDArray[np.uint8]: ...
