from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..base.thread_pool import ThreadPool
from .binned_data import BinnedData
from .gradients import Gradients

def vector_record_dtype(n_outputs: int) -> np.dtype[Any]: ...
def intercept_shift(ratio: float) -> float: ...

class Booster:
    gradients: Gradients
    round: int
    drift: list[float]
    def __init__(
        self,
        bins: BinnedData,
        gradients: Gradients,
        params: dict[str, Any],
        constraints: tuple[NDArray[np.int8], Any],
        shrinkage: dict[str, float],
        refits: dict[str, float],
        seed: int,
        first_round: int,
        pool: ThreadPool,
        sibling: Booster | None,
        has_vector_leaves: bool,
        sketch_directions: NDArray[np.float32] | None,
    ) -> None: ...
    def use_all_columns(self) -> NDArray[np.float64]: ...
    def use_selection(self, selection: BinnedData) -> None: ...
    def advance(self, losses: NDArray[np.float64]) -> None: ...
    def finish(self) -> NDArray[Any]: ...
