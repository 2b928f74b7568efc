import numpy as np
from numpy.typing import NDArray

def subtree_sums(values: NDArray[np.float64], parent: NDArray[np.int32]) -> NDArray[np.float64]: ...
def worth_keeping(
    benefits: NDArray[np.float64], parent: NDArray[np.int32], margins: NDArray[np.float64]
) -> NDArray[np.bool_]: ...
def lay_out(
    tests: NDArray[np.int32], first_child: NDArray[np.int32], n_children: NDArray[np.int32]
) -> tuple[NDArray[np.int32], NDArray[np.int32]]: ...
