from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..data.encoded_table import EncodedTable
from .cart_splitter import HistogramSplitter

class DriverTree:
    def __init__(
        self, splitter: HistogramSplitter, rules: dict[str, float], max_features: int
    ) -> None: ...
    @property
    def root_weight(self) -> float: ...
    def to_arrays(self, table: EncodedTable) -> dict[str, NDArray[Any]]: ...
    def split_nodes(
        self,
        nodes: NDArray[Any],
        centres: NDArray[np.float64],
        histograms: NDArray[np.float64],
        extremes: NDArray[np.float64],
    ) -> tuple[NDArray[Any], NDArray[np.float64]]: ...
