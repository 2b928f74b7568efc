import numpy as np
from numpy.typing import NDArray

def node_depths(parent: NDArray[np.int32]) -> NDArray[np.int32]: ...
def decision_paths(
    leaves: NDArray[np.intp], parent: NDArray[np.int32], stops: NDArray[np.int64]
) -> NDArray[np.int32]: ...
