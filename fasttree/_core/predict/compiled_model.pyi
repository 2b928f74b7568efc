import numpy as np
from numpy.typing import NDArray

from ..tree.tree_view import TreeView

class CompiledModel:
    n_trees: int
    def __init__(
        self,
        trees: list[TreeView],
        votes: NDArray[np.float64] | None = None,
        climbs: bool = True,
        average: bool = True,
    ) -> None: ...
