import numpy as np
from numpy.typing import NDArray

from ..base.thread_pool import ThreadPool
from .bin_mapper import BinMapper
from .matrix import Matrix

def find_uncovered(
    matrix: Matrix, coverage: BinMapper, eligible: NDArray[np.uint8], pool: ThreadPool
) -> tuple[NDArray[np.int64], NDArray[np.int32]]: ...
def find_first_uncovered(
    matrix: Matrix, coverage: BinMapper, eligible: NDArray[np.uint8], limit: int
) -> list[NDArray[np.int32]]: ...
