import numpy as np
from numpy.typing import NDArray

from .matrix import Matrix
from .nodes import TreeView
from .targets import Targets
from .team import ThreadPool

def compute_permutation_losses(
    tree: TreeView,
    matrix: Matrix,
    targets: Targets,
    rows: NDArray[np.int64],
    slots: NDArray[np.intp],
    shifts: NDArray[np.int64],
    pool: ThreadPool,
) -> NDArray[np.float64]: ...
