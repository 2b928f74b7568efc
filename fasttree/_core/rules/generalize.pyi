import numpy as np
from numpy.typing import NDArray

from .coverage import RuleCoverage

def generalize_paths(
    coverage: RuleCoverage,
    leaves: NDArray[np.int32],
    classes: NDArray[np.int32],
    parent: NDArray[np.int32],
    condition_of_node: NDArray[np.int32],
    depth: int,
    confidence: dict[str, float],
) -> tuple[NDArray[np.int32], NDArray[np.float64]]: ...
