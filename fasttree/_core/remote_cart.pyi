from typing import Any

import numpy as np
from numpy.typing import NDArray

from .remote_search import RemoteSearch
from .table import Table

class Crown:
    def __init__(self, search: RemoteSearch, rules: dict[str, float], n_draws: int) -> None: ...
    @property
    def weight(self) -> float: ...
    def arrays(self, table: Table) -> dict[str, NDArray[Any]]: ...
    def grow(
        self,
        shoots: NDArray[Any],
        centres: NDArray[np.float64],
        sums: NDArray[np.float64],
        extremes: NDArray[np.float64],
    ) -> tuple[NDArray[Any], NDArray[np.float64]]: ...
