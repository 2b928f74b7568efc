import numpy as np
from numpy.typing import NDArray

def average_children(
    lefts: NDArray[np.int64],
    starts: NDArray[np.int64],
    weight: NDArray[np.float64],
    values: NDArray[np.float64],
) -> None: ...
def xor_with_estimates(
    lefts: NDArray[np.int64],
    starts: NDArray[np.int64],
    n_samples: NDArray[np.uint32],
    weight: NDArray[np.float64],
    values: NDArray[np.float64],
    restores: bool,
) -> None: ...
