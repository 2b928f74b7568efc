import numpy as np
from numpy.typing import NDArray

from ..base.thread_pool import ThreadPool
from ..data.matrix import Matrix
from ..tree.tree_view import TreeView

def shrink_values(
    values: NDArray[np.float64], parent: NDArray[np.int32], factors: NDArray[np.float64]
) -> None: ...

class ShrunkPredictions:
    sums: NDArray[np.float64]
    def __init__(
        self,
        matrix: Matrix,
        columns: NDArray[np.intp],
        rows: NDArray[np.intp],
        labels: NDArray[np.int32] | None,
        n_outputs: int,
        strengths: NDArray[np.float64],
        unit: float,
    ) -> None: ...
    def add(
        self,
        tree: TreeView,
        sizes: NDArray[np.float64],
        selected: NDArray[np.intp],
        pool: ThreadPool,
    ) -> None: ...
