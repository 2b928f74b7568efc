from typing import Any

import numpy as np
from numpy.typing import NDArray

from .route_rows import RowTraversal

def compute_node_losses(
    traversal: RowTraversal, unit: float
) -> tuple[NDArray[np.float64], NDArray[np.float64]]: ...
def recount_classes(
    traversal: RowTraversal, parent: NDArray[np.int32]
) -> dict[str, NDArray[Any]]: ...
