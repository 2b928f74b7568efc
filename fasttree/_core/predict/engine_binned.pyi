import numpy as np
from numpy.typing import NDArray

from ..data.bin_mapper import BinMapper
from ..data.matrix import Matrix
from ..tree.tree_view import TreeView

class BinnedForest:
    n_trees: int
    def __init__(
        self, trees: list[TreeView], bin_mapper: BinMapper, sources: NDArray[np.int32]
    ) -> None: ...
    def predict_values(self, matrix: Matrix, n_threads: int) -> NDArray[np.float64]: ...
