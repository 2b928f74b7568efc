import numpy as np
from numpy.typing import NDArray

from .branches import Branches
from .matrix import Matrix
from .team import Team

class Evidence:
    def __init__(
        self,
        branches: Branches,
        matrix: Matrix,
        labels: NDArray[np.int32],
        n_classes: int,
        weights: NDArray[np.float64] | None,
        team: Team,
    ) -> None: ...
