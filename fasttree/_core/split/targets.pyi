import numpy as np
from numpy.typing import NDArray

class Targets:
    def __init__(
        self,
        criterion: str,
        y: NDArray[np.int32] | NDArray[np.float64],
        width: int,
        weights: NDArray[np.float64] | None,
        excluded: NDArray[np.bool_] | None = None,
    ) -> None: ...
