import numpy as np
from numpy.typing import NDArray

def reachable_ranges(
    splits: NDArray[np.int64],
    n_left: NDArray[np.int64],
    parent: NDArray[np.int32],
    first_child: NDArray[np.int64],
    feature: NDArray[np.int32],
) -> tuple[NDArray[np.int64], NDArray[np.int64]]: ...
