import numpy as np
from numpy.typing import NDArray

from ..tree.tree_view import TreeView

MIN_WEIGHT_FRACTION: float

def predict_training_classes(
    tree: TreeView, sizes: NDArray[np.int32], order: NDArray[np.uint32]
) -> NDArray[np.intp]: ...
def sum_correct_and_wrong(
    predictions: NDArray[np.intp], labels: NDArray[np.int32], weights: NDArray[np.float64]
) -> tuple[float, float]: ...
def update_weights(
    predictions: NDArray[np.intp],
    labels: NDArray[np.int32],
    weights: NDArray[np.float64],
    if_correct: float,
    if_wrong: float,
    total: float,
) -> NDArray[np.float64]: ...
def multiply_weights(
    weights: NDArray[np.float64], factors: NDArray[np.float64], total: float
) -> NDArray[np.float64]: ...
