import numpy as np
from numpy.typing import NDArray

from .cuts import Cuts
from .matrix import Matrix
from .team import Team

def find_missed(
    matrix: Matrix, coverage: Cuts, eligible: NDArray[np.uint8], team: Team
) -> tuple[NDArray[np.int64], NDArray[np.int32]]: ...
