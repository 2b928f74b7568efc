import numpy as np
from numpy.typing import NDArray

from .cuts import BinMapper
from .matrix import Matrix
from .team import ThreadPool

def find_bins(
    matrix: Matrix,
    rows: NDArray[np.uint32],
    max_bins: int,
    pool: ThreadPool,
    eligible: NDArray[np.uint8] | None = None,
) -> BinMapper: ...
def find_coverage(matrix: Matrix, rows: NDArray[np.uint32], max_bins: int, pool: ThreadPool) -> BinMapper: ...
