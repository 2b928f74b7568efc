import numpy as np
from numpy.typing import NDArray

from .matrix import Matrix
from .router import Router

def find_ends(router: Router, matrix: Matrix, n_threads: int) -> NDArray[np.intp]: ...
def find_best_classes(router: Router, matrix: Matrix, n_threads: int) -> NDArray[np.intp]: ...
def find_values(
    router: Router, matrix: Matrix, n_threads: int, in_bag: NDArray[np.uint8] | None = None
) -> NDArray[np.float64]: ...
