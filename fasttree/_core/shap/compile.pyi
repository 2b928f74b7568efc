import numpy as np
from numpy.typing import NDArray

from ..tree.tree_view import TreeView

class ShapPrograms:
    n_operations: int
    expected_values: NDArray[np.float64]
    def __init__(self, trees: list[TreeView], first_output: int) -> None: ...
