import numpy as np
from numpy.typing import NDArray

from ..base.thread_pool import ThreadPool
from ..data.matrix import Matrix
from ..split.targets import Targets
from ..tree.tree_view import TreeView

def compute_permutation_losses(
    tree: TreeView,
    matrix: Matrix,
    targets: Targets,
    rows: NDArray[np.int64],
    columns: NDArray[np.intp],
    shifts: NDArray[np.int64],
    pool: ThreadPool,
) -> NDArray[np.float64]: ...
