import numpy as np
from numpy.typing import NDArray

from .matrix import Matrix

def factorize_keys(
    matrix: Matrix, first: int, second: int
) -> tuple[NDArray[np.int64], NDArray[np.intp]]: ...

class TargetEncodingTables:
    def __init__(
        self,
        sources: NDArray[np.int32],
        starts: NDArray[np.int64],
        keys: NDArray[np.int64],
        values: NDArray[np.float32],
    ) -> None: ...
    def look_up(self, matrix: Matrix) -> NDArray[np.float32]: ...
