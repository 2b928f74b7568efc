import numpy as np
from numpy.typing import NDArray

from .coverage import RuleCoverage

def find_first_rules(coverage: RuleCoverage, rules: NDArray[np.int32]) -> NDArray[np.int32]: ...
def find_best_insertions(
    coverage: RuleCoverage,
    rules: NDArray[np.int32],
    classes: NDArray[np.int32],
    first: NDArray[np.int32],
    is_correct: NDArray[np.uint8],
    n_listed: int,
) -> tuple[NDArray[np.float64], NDArray[np.int32]]: ...
