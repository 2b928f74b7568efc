import numpy as np
from numpy.typing import NDArray

from ..base.thread_pool import ThreadPool
from ..data.bin_mapper import BinMapper
from ..data.matrix import Matrix

class BinnedData:
    bin_mapper: BinMapper
    n_rows: int
    n_train: int
    n_columns: int

def bin_matrices(matrices: list[Matrix], bin_mapper: BinMapper, pool: ThreadPool) -> BinnedData: ...
def from_binned_columns(columns: NDArray[np.uint8], bin_mapper: BinMapper) -> BinnedData: ...
def select_columns(data: BinnedData, is_selected: NDArray[np.uint8]) -> BinnedData: ...
def make_histogram_layout(bin_mapper: BinMapper) -> BinnedData: ...
