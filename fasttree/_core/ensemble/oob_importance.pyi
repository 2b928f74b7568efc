import numpy as np
from numpy.typing import NDArray

from ..data.matrix import Matrix
from ..tree.tree_view import TreeView
from ..split.targets import Targets
from ..base.thread_pool import ThreadPool

def compute_permutation_losses(
    tree: TreeView,
    matrix: Matrix,
    targets: Targets,
    rows: NDArray[np.int64],
    slots: NDArray[np.intp],
    shifts: NDArray[np.int64],
    pool: ThreadPool,
) -> NDArray[np.float64]: ...
