import numpy as np
from numpy.typing import NDArray

from .route_rows import RowTraversal

def estimate_errors(
    weights: NDArray[np.float64], errors: NDArray[np.float64], confidence: dict[str, float]
) -> NDArray[np.float64]: ...
def prune_and_raise(
    traversal: RowTraversal,
    split_sources: NDArray[np.int32],
    depth: int,
    confidence: dict[str, float],
    raising: bool,
) -> None: ...
