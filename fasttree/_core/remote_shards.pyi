from typing import Any

import numpy as np
from numpy.typing import NDArray

from .bins import Bins
from .slopes import Slopes

class RemoteShard:
    def __init__(self, columns: NDArray[np.uint8]) -> None: ...
    def start(
        self,
        slopes: Slopes,
        output: int,
        units: tuple[float, float],
        refines: bool,
        left_out: NDArray[np.uint8],
    ) -> float: ...
    def divide(self, divisions: NDArray[Any]) -> None: ...
    def step(
        self, leaves: NDArray[np.int32], values: NDArray[np.float64], scores: NDArray[np.float64]
    ) -> None: ...
    def report(
        self, bins: Bins, outline: Bins, nodes: NDArray[np.int64], reports: NDArray[np.int64]
    ) -> None: ...
