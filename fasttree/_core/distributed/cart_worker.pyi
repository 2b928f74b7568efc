from typing import Any

import numpy as np
from numpy.typing import NDArray

PENDING_NODE: np.dtype[Any]

def group_rows_by_node(
    leaves: NDArray[np.intp], groups: NDArray[np.int32], n: int, weights: NDArray[np.float64]
) -> tuple[NDArray[np.uint32], NDArray[np.int64]]: ...

class CartHistogramBuilder:
    def __init__(
        self,
        n_codes: NDArray[np.int32],
        high_cardinality: NDArray[np.uint8],
        n_classes: int,
        shuffle_features: bool,
    ) -> None: ...
    def histogram_sizes(self, nodes: NDArray[Any]) -> NDArray[np.int64]: ...
    def build(
        self,
        codes: NDArray[Any],
        y: NDArray[np.float64],
        weights: NDArray[np.float64],
        rows: NDArray[np.uint32],
        starts: NDArray[np.int64],
        nodes: NDArray[Any],
        centres: NDArray[np.float64],
    ) -> tuple[NDArray[np.float64], NDArray[np.float64]]: ...
