import numpy as np
from numpy.typing import NDArray

from ..tree.tree_view import TreeView

class CompiledModel:
    def __init__(
        self, trees: list[TreeView], votes: NDArray[np.float64] | None = None, average: bool = True
    ) -> None: ...
    @property
    def is_packed(self) -> bool: ...
