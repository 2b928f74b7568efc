from typing import Any

import numpy as np
from numpy.typing import NDArray

SHOOT: np.dtype[Any]

def sort_rows(
    ends: NDArray[np.intp], places: NDArray[np.int32], n: int, weights: NDArray[np.float64]
) -> tuple[NDArray[np.uint32], NDArray[np.int64]]: ...

class Counter:
    def __init__(
        self,
        n_codes: NDArray[np.int32],
        has_many: NDArray[np.uint8],
        n_classes: int,
        shuffles: bool,
    ) -> None: ...
    def sizes(self, shoots: NDArray[Any]) -> NDArray[np.int64]: ...
    def count(
        self,
        codes: NDArray[Any],
        y: NDArray[np.float64],
        weights: NDArray[np.float64],
        rows: NDArray[np.uint32],
        starts: NDArray[np.int64],
        shoots: NDArray[Any],
        centres: NDArray[np.float64],
    ) -> tuple[NDArray[np.float64], NDArray[np.float64]]: ...
