import numpy as np
from numpy.typing import NDArray

from .search import Search
from .targets import Targets

def next_values(
    search: Search, targets: Targets, features: NDArray[np.int32], bounds: NDArray[np.float64]
) -> NDArray[np.float64]: ...
