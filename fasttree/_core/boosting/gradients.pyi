from typing import Any

import numpy as np
from numpy.typing import NDArray

class Gradients:
    scores: NDArray[np.float64]
    values: NDArray[np.float32]
    sums: NDArray[np.float64]
    totals: list[float]
    parameter: float
    origin: float
    def __init__(
        self,
        loss: dict[str, Any],
        targets: NDArray[np.float64],
        weights: NDArray[np.float64] | None,
        held_out: NDArray[np.uint8],
        scores: NDArray[np.float64],
        validation_weights: NDArray[np.float32] | None = None,
    ) -> None: ...
    def compute(self) -> None: ...
