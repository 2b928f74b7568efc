import numpy as np
from numpy.typing import NDArray

from .matrix import Matrix

def scan_columns(
    matrix: Matrix, columns: NDArray[np.intp], is_counted: NDArray[np.uint8]
) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]: ...
def find_splits_with_missing(
    matrix: Matrix,
    columns: NDArray[np.intp],
    is_counted: NDArray[np.uint8],
    leaves: NDArray[np.intp],
    parent: NDArray[np.int32],
    feature: NDArray[np.int32],
) -> NDArray[np.bool_]: ...
