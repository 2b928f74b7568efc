import numpy as np
from numpy.typing import NDArray

from .listwise_loss import ListwiseLoss

class LambdarankLoss(ListwiseLoss):
    def __init__(
        self,
        rows: NDArray[np.uint32],
        gains: NDArray[np.float64],
        ends: NDArray[np.int64],
        weights: NDArray[np.float64],
        discounts: NDArray[np.float64],
        queries: NDArray[np.int32],
        k: int,
        n_top: int,
        total_weight: float,
        min_gap: float,
    ) -> None: ...
