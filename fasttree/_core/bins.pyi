import numpy as np
from numpy.typing import NDArray

from .cuts import BinMapper
from .matrix import Matrix
from .team import ThreadPool

class BinnedData:
    bin_mapper: BinMapper
    n_rows: int
    n_train: int
    n_columns: int

def bin_matrices(matrices: list[Matrix], bin_mapper: BinMapper, pool: ThreadPool) -> BinnedData: ...
def from_binned_columns(columns: NDArray[np.uint8], bin_mapper: BinMapper) -> BinnedData: ...
def make_histogram_layout(bin_mapper: BinMapper) -> BinnedData: ...
