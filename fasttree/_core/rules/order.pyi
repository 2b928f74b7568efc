import numpy as np
from numpy.typing import NDArray

from .coverage import RuleCoverage

def order_rules(
    coverage: RuleCoverage,
    rules: NDArray[np.int32],
    classes: NDArray[np.int32],
    class_starts: NDArray[np.int64],
) -> tuple[NDArray[np.int32], int]: ...
