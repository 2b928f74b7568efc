from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..boosting.binned_data import BinnedData
from ..boosting.gradients import Gradients

def sketch_gradients(
    gradients: Gradients, seed: int, round_: int
) -> tuple[NDArray[np.float32], NDArray[np.float64]]: ...

class ReportWorkspace:
    layout: BinnedData
    def __init__(self, data: BinnedData, layout: BinnedData) -> None: ...

class WorkerShard:
    def __init__(self, columns: NDArray[np.uint8]) -> None: ...
    def start(
        self,
        gradients: Gradients,
        values: NDArray[np.float32],
        sums: NDArray[np.float64],
        tree_scale: tuple[float, float],
        refines: bool,
        left_out: NDArray[np.uint8],
    ) -> float: ...
    def apply_splits(self, splits: NDArray[Any]) -> None: ...
    def add_leaf_values(
        self, leaves: NDArray[np.int32], values: NDArray[np.float64], scores: NDArray[np.float64]
    ) -> None: ...
    def add_leaf_vectors(
        self, leaves: NDArray[np.int32], values: NDArray[np.float64], scores: NDArray[np.float64]
    ) -> None: ...
    def sum_leaves(
        self, leaves: NDArray[np.int32], scales: NDArray[np.float64]
    ) -> NDArray[np.int64]: ...
    def report(
        self,
        workspace: ReportWorkspace,
        nodes: NDArray[np.int64],
        reports: NDArray[np.int64],
    ) -> None: ...
