import numpy as np
from numpy.typing import NDArray

def subtree_sums(values: NDArray[np.float64], parent: NDArray[np.int32]) -> NDArray[np.float64]: ...
def find_splits_to_keep(
    benefits: NDArray[np.float64], parent: NDArray[np.int32], margins: NDArray[np.float64]
) -> NDArray[np.bool_]: ...
def renumber_nodes(
    split_sources: NDArray[np.int32], first_child: NDArray[np.int32], n_children: NDArray[np.int32]
) -> tuple[NDArray[np.int32], NDArray[np.int32]]: ...
