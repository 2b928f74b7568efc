from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..base.thread_pool import ThreadPool
from .binned_data import BinnedData
from .gradients import Gradients

def balancing_shift(excess: float) -> float: ...

class Booster:
    slopes: Gradients
    round: int
    drift: list[float]
    def __init__(
        self,
        bins: BinnedData,
        slopes: Gradients,
        shape: dict[str, Any],
        trends: NDArray[np.int8],
        shrinkage: dict[str, float],
        seed: int,
        first_round: int,
        pool: ThreadPool,
        sibling: Booster | None,
    ) -> None: ...
    def advance(self, losses: NDArray[np.float64]) -> None: ...
    def nodes(self) -> NDArray[Any]: ...
