import numpy as np
from numpy.typing import NDArray

from ..data.matrix import Matrix
from .compile import ShapPrograms

class FeaturePairs:
    def __init__(self, programs: ShapPrograms) -> None: ...
    def __len__(self) -> int: ...

def add_interaction_values(
    pairs: FeaturePairs,
    matrix: Matrix,
    sources: tuple[NDArray[np.int64], NDArray[np.int32], NDArray[np.float64]],
    divisor: float,
    out: NDArray[np.float64],
    n_threads: int,
) -> None: ...
