from typing import Any

import numpy as np
from numpy.typing import NDArray

from .bins import Bins

def choose_units(gradients: float, hessians: float, n_rows: int) -> tuple[float, float]: ...
def count_report_words(outline: Bins) -> int: ...

class RemoteTree:
    def __init__(
        self,
        outline: Bins,
        shape: dict[str, Any],
        trends: NDArray[np.int8],
        units: tuple[float, float],
        seeds: tuple[int, int, int],
        report: NDArray[np.int64],
        squares: float,
    ) -> None: ...
    @property
    def divisions(self) -> NDArray[Any]: ...
    def plan(self) -> int: ...
    def learn(self, reports: NDArray[np.int64]) -> None: ...
    def finish(
        self, stepping: dict[str, float], round_: int
    ) -> tuple[NDArray[Any], NDArray[np.int32]]: ...
