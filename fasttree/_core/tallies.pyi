from typing import Any

import numpy as np
from numpy.typing import NDArray

from .descent import Descent

def losses_saved(
    descent: Descent, unit: float
) -> tuple[NDArray[np.float64], NDArray[np.float64]]: ...
def recount_classes(descent: Descent, parent: NDArray[np.int32]) -> dict[str, NDArray[Any]]: ...
