import numpy as np
from numpy.typing import NDArray

from .cuts import BinMapper
from .matrix import Matrix
from .nodes import TreeView

class BinnedForest:
    n_trees: int
    def __init__(self, trees: list[TreeView], bin_mapper: BinMapper) -> None: ...
    def predict_values(self, matrix: Matrix, n_threads: int) -> NDArray[np.float64]: ...
