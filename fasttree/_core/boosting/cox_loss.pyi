import numpy as np
from numpy.typing import NDArray

from .listwise_loss import ListwiseLoss

def relative_risks(scores: NDArray[np.float64]) -> NDArray[np.float64]: ...

class CoxLoss(ListwiseLoss):
    def __init__(
        self,
        rows: NDArray[np.uint32],
        times: NDArray[np.float64],
        is_event: NDArray[np.uint8],
        weights: NDArray[np.float64],
    ) -> None: ...
