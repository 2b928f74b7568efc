from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..data.matrix import Matrix
from .features import RowEncoder
from .model import RecallModel

def find_top_k(
    model: RecallModel,
    encoder: RowEncoder,
    matrix: Matrix,
    n_probes: int,
    n_threads: int,
    k: int,
    with_probabilities: bool,
) -> tuple[NDArray[np.intp], Any]: ...
def find_probabilities(
    model: RecallModel, encoder: RowEncoder, matrix: Matrix, n_probes: int, n_threads: int
) -> NDArray[np.float64]: ...
