import numpy as np
from numpy.typing import NDArray

from ..data.matrix import Matrix
from .binned_trees import BinnedForest

def predict_in_blocks(
    forest: BinnedForest, matrix: Matrix, n_threads: int
) -> NDArray[np.float64]: ...
