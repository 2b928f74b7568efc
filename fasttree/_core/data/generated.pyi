import numpy as np
from numpy.typing import NDArray

from .matrix import Matrix

class FeatureGenerator:
    def __init__(
        self,
        kinds: NDArray[np.int32],
        starts: NDArray[np.int64],
        columns: NDArray[np.int32],
        weights: NDArray[np.float64],
        fills: NDArray[np.float64],
        table_starts: NDArray[np.int64],
        tables: NDArray[np.float64],
    ) -> None: ...
    def evaluate(self, matrix: Matrix, n_threads: int = 1) -> NDArray[np.float32]: ...
