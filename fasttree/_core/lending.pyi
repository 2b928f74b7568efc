import numpy as np
from numpy.typing import NDArray

from .matrix import Matrix
from .router import CompiledModel

class CApiOwner:
    def __init__(self, router: CompiledModel) -> None: ...
    def capsule(self) -> object: ...

def matrix_to_doubles(matrix: Matrix) -> tuple[NDArray[np.float64], NDArray[np.bool_]]: ...
