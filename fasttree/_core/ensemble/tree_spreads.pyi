import numpy as np
from numpy.typing import NDArray

from ..data.matrix import Matrix
from ..tree.tree_view import TreeView

def predict_with_spreads(
    tree: TreeView,
    n_samples: NDArray[np.int32],
    impurity: NDArray[np.float64],
    matrix: Matrix,
    rows: NDArray[np.intp],
    columns: NDArray[np.int32] | None,
) -> NDArray[np.float64]: ...
