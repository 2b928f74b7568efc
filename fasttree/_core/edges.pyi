import numpy as np
from numpy.typing import NDArray

from .cuts import Cuts
from .matrix import Matrix
from .team import Team

def choose_cuts(
    matrix: Matrix,
    rows: NDArray[np.uint32],
    max_bins: int,
    team: Team,
    eligible: NDArray[np.uint8] | None = None,
) -> Cuts: ...
def find_coverage(matrix: Matrix, rows: NDArray[np.uint32], max_bins: int, team: Team) -> Cuts: ...
