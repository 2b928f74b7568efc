import numpy as np
from numpy.typing import NDArray

def count_draws(n_rows: int, n_draws: int, seed: int) -> NDArray[np.float64]: ...
