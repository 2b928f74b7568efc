import numpy as np
from numpy.typing import NDArray

class LeafDistributions:
    def __init__(
        self,
        values: NDArray[np.float64],
        roots: NDArray[np.int64],
        starts: NDArray[np.int64],
        ranks: NDArray[np.int32],
        weights: NDArray[np.float64],
    ) -> None: ...
    def find_quantiles(
        self, leaves: NDArray[np.intp], levels: NDArray[np.float64], n_threads: int
    ) -> NDArray[np.float64]: ...

def running_medians(
    estimates: NDArray[np.float64], order: NDArray[np.intp], votes: NDArray[np.float64]
) -> NDArray[np.float64]: ...
