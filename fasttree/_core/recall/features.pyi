import numpy as np
from numpy.typing import NDArray

from ..data.matrix import Matrix

UNUSED: int
NUMBER: int
CATEGORY: int
MAX_SCALE_COUNT: int

class RowEncoder:
    width: int
    n_features: int
    def __init__(
        self,
        width: int,
        kinds: NDArray[np.uint8],
        dense_index: NDArray[np.int32],
        scales: NDArray[np.float64],
        category_starts: NDArray[np.int64],
        category_features: NDArray[np.int32],
    ) -> None: ...

def read_distances(
    matrix: Matrix, rows: NDArray[np.uint32], columns: NDArray[np.intp], scales: NDArray[np.float64]
) -> NDArray[np.float64]: ...
def update_magnitudes(
    matrix: Matrix, rows: NDArray[np.uint32], scales: NDArray[np.float64]
) -> None: ...
