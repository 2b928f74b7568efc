import numpy as np
from numpy.typing import NDArray

from .cuts import Cuts
from .matrix import Matrix
from .nodes import TreeView

class Sieve:
    n_trees: int
    def __init__(self, trees: list[TreeView], cuts: Cuts) -> None: ...
    def sums(self, matrix: Matrix, n_threads: int) -> NDArray[np.float64]: ...
