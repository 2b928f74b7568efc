import numpy as np
from numpy.typing import NDArray

def probabilities(scores: NDArray[np.float64], n_threads: int) -> NDArray[np.float64]: ...
