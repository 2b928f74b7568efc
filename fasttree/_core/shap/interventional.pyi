from typing import Literal

import numpy as np
from numpy.typing import NDArray

from ..data.matrix import Matrix
from .compile import ShapPrograms

def add_interventional_values(
    programs: ShapPrograms,
    matrix: Matrix,
    background: Matrix,
    sources: tuple[NDArray[np.int64], NDArray[np.int32], NDArray[np.float64]],
    divisor: float,
    out: NDArray[np.float64],
    n_threads: int,
    method: Literal["auto", "tables", "pairs"] = "auto",
) -> None: ...
