from typing import Any

import numpy as np
from numpy.typing import NDArray

from .matrix import Matrix

def factorize(values: NDArray[np.object_]) -> tuple[NDArray[np.int32], list[Any]]: ...
def dense_rank(matrix: Matrix) -> tuple[NDArray[np.int64], NDArray[np.int32]]: ...
def read_record(
    record: dict[Any, Any], keys: tuple[Any, ...], readers: tuple[Any, ...]
) -> NDArray[np.float64] | None: ...
