from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..boosting.binned_data import BinnedData

def choose_quantization_scale(
    gradients: float, hessians: float, n_rows: int
) -> tuple[float, float]: ...
def report_size(layout: BinnedData) -> int: ...
def fit_vector_leaves(
    tree: NDArray[Any],
    leaf_sums: NDArray[np.int64],
    scales: NDArray[np.float64],
    params: dict[str, Any],
    shrinkage: dict[str, float],
    round_: int,
) -> NDArray[Any]: ...

class DriverGrower:
    def __init__(
        self,
        layout: BinnedData,
        params: dict[str, Any],
        constraints: tuple[NDArray[np.int8], Any],
        scale: tuple[float, float],
        seeds: tuple[int, int, int],
        report: NDArray[np.int64],
        squared_gradients: float,
    ) -> None: ...
    @property
    def requested_splits(self) -> NDArray[Any]: ...
    def request_splits(self) -> int: ...
    def add_reports(self, reports: NDArray[np.int64]) -> None: ...
    def finish(
        self, shrinkage: dict[str, float], round_: int
    ) -> tuple[NDArray[Any], NDArray[np.int32]]: ...
