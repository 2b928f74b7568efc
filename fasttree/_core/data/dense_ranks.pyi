import numpy as np
from numpy.typing import NDArray

from .matrix import Matrix

def dense_rank(matrix: Matrix) -> tuple[NDArray[np.int64], NDArray[np.int32]]: ...
