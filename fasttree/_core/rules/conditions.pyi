import numpy as np
from numpy.typing import NDArray

from ..data.matrix import Matrix
from ..tree.tree_view import TreeView

class BranchConditions:
    size: int
    def __init__(
        self, tree: TreeView, split_nodes: NDArray[np.int32], branches: NDArray[np.int32]
    ) -> None: ...
    def find_first_match(
        self, rules: NDArray[np.int32], matrix: Matrix, n_threads: int
    ) -> NDArray[np.intp]: ...
