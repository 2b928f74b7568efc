import numpy as np
from numpy.typing import NDArray

from ..data.matrix import Matrix
from .binned_trees import BinnedForest

class BitvectorForest:
    def predict_values(self, matrix: Matrix) -> NDArray[np.float64]: ...

def compile_bitvectors(forest: BinnedForest) -> BitvectorForest | None: ...
