import numpy as np
from numpy.typing import NDArray

from ..base.thread_pool import ThreadPool
from ..data.matrix import Matrix
from .conditions import BranchConditions

class RuleCoverage:
    def __init__(
        self,
        conditions: BranchConditions,
        matrix: Matrix,
        labels: NDArray[np.int32],
        n_classes: int,
        weights: NDArray[np.float64] | None,
        pool: ThreadPool,
    ) -> None: ...
