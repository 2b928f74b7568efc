import numpy as np
from numpy.typing import NDArray

from ..data.matrix import Matrix
from .compiled_model import CompiledModel

def predict_leaves(model: CompiledModel, matrix: Matrix, n_threads: int) -> NDArray[np.intp]: ...
def predict_classes(model: CompiledModel, matrix: Matrix, n_threads: int) -> NDArray[np.intp]: ...
def predict_values(
    model: CompiledModel, matrix: Matrix, n_threads: int, in_bag: NDArray[np.uint8] | None = None
) -> NDArray[np.float64]: ...
