import numpy as np
from numpy.typing import NDArray

def add_concordant_pairs(
    scores: NDArray[np.float64],
    labels: NDArray[np.int64],
    weights: NDArray[np.float64],
    starts: NDArray[np.int64],
    positives: NDArray[np.float64],
    weight_before: NDArray[np.float64],
    totals: NDArray[np.float64],
) -> None: ...
