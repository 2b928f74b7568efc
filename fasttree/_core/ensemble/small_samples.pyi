import numpy as np
from numpy.typing import NDArray

from ..data.matrix import Matrix

def draw_uniformly(n_rows: int, n_draws: int, seed: int) -> NDArray[np.uint32]: ...
def draw_by_weight(
    weights: NDArray[np.float64], cumulative: NDArray[np.float64], n_draws: int, seed: int
) -> NDArray[np.uint32]: ...
def find_ranges(
    matrix: Matrix, rows: NDArray[np.uint32], columns: NDArray[np.uint32]
) -> NDArray[np.float64]: ...
