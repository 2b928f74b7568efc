import numpy as np
from numpy.typing import NDArray

from .branches import BranchConditions
from .matrix import Matrix
from .team import ThreadPool

class RuleCoverage:
    def __init__(
        self,
        branches: BranchConditions,
        matrix: Matrix,
        labels: NDArray[np.int32],
        n_classes: int,
        weights: NDArray[np.float64] | None,
        pool: ThreadPool,
    ) -> None: ...
