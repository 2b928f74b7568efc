import numpy as np
from numpy.typing import NDArray

from .matrix import Matrix
from .nodes import TreeView

class Branches:
    size: int
    def __init__(
        self, tree: TreeView, tests: NDArray[np.int32], ranks: NDArray[np.int32]
    ) -> None: ...
    def first_rules(
        self, rules: NDArray[np.int32], matrix: Matrix, n_threads: int
    ) -> NDArray[np.intp]: ...
