import numpy as np
from numpy.typing import NDArray

from .nodes import TreeView

LEAST_SHARE: float

def classes_of_leaves(
    tree: TreeView, sizes: NDArray[np.int32], order: NDArray[np.uint32]
) -> NDArray[np.intp]: ...
def weigh_errors(
    answers: NDArray[np.intp], labels: NDArray[np.int32], weights: NDArray[np.float64]
) -> tuple[float, float]: ...
def stress_errors(
    answers: NDArray[np.intp],
    labels: NDArray[np.int32],
    weights: NDArray[np.float64],
    if_right: float,
    if_wrong: float,
    total: float,
) -> NDArray[np.float64]: ...
def stress_by(
    weights: NDArray[np.float64], factors: NDArray[np.float64], total: float
) -> NDArray[np.float64]: ...
