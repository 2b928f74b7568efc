import numpy as np
from numpy.typing import NDArray

from ..base.thread_pool import ThreadPool
from .binned_data import BinnedData

def build_feature_groups(data: BinnedData, min_samples_leaf: int, pool: ThreadPool) -> None: ...
def find_splittable(bin_counts: NDArray[np.int64], min_samples_leaf: int) -> NDArray[np.intp]: ...
