import numpy as np
from numpy.typing import NDArray

from .matrix import Matrix

def hash_rows(matrix: Matrix, columns: NDArray[np.intp]) -> NDArray[np.uint64]: ...
def mix_into_keys(keys: NDArray[np.uint64], words: NDArray[np.uint64]) -> None: ...
def copy_values(
    matrix: Matrix, rows: NDArray[np.uint32] | None, columns: NDArray[np.intp]
) -> tuple[NDArray[np.float64], NDArray[np.bool_]]: ...
