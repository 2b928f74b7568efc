import numpy as np
from numpy.typing import NDArray

from .coverage import RuleCoverage

def select_rules(
    coverage: RuleCoverage,
    rules: NDArray[np.int32],
    class_starts: NDArray[np.int64],
    condition_bits: NDArray[np.float64],
) -> NDArray[np.bool_]: ...
