import numpy as np
from numpy.typing import NDArray

def find_weakest_links(
    removed: NDArray[np.float64], n_children: NDArray[np.int32], parent: NDArray[np.int32]
) -> tuple[NDArray[np.float64], NDArray[np.float64]]: ...
