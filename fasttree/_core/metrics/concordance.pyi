import numpy as np
from numpy.typing import NDArray

def weigh_concordant_pairs(
    ranks: NDArray[np.int32],
    is_event: NDArray[np.uint8],
    weights: NDArray[np.float64],
    ends: NDArray[np.int64],
) -> tuple[float, float]: ...
