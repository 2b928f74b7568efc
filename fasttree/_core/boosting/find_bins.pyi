import numpy as np
from numpy.typing import NDArray

from ..base.thread_pool import ThreadPool
from ..data.bin_mapper import BinMapper
from ..data.matrix import Matrix

def find_bins(
    matrix: Matrix,
    rows: NDArray[np.uint32],
    max_bins: int,
    pool: ThreadPool,
    eligible: NDArray[np.uint8] | None = None,
) -> BinMapper: ...
def find_coverage(
    matrix: Matrix, rows: NDArray[np.uint32], max_bins: int, pool: ThreadPool
) -> BinMapper: ...
