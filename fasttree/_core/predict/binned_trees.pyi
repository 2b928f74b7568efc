import numpy as np
from numpy.typing import NDArray

from ..data.bin_mapper import BinMapper
from ..tree.tree_view import TreeView

class BinnedForest:
    def __init__(
        self, trees: list[TreeView], bin_mapper: BinMapper, sources: NDArray[np.int32]
    ) -> None: ...
