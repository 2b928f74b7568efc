import numpy as np
from numpy.typing import NDArray

from .matrix import Matrix

def hash_rows(matrix: Matrix, columns: NDArray[np.intp]) -> NDArray[np.uint64]: ...
def copy_values(
    matrix: Matrix, rows: NDArray[np.uint32] | None, columns: NDArray[np.intp]
) -> tuple[NDArray[np.float64], NDArray[np.bool_]]: ...
