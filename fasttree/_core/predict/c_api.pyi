import numpy as np
from numpy.typing import NDArray

from ..data.matrix import Matrix
from .compiled_model import CompiledModel

class CApiOwner:
    def __init__(self, router: CompiledModel) -> None: ...
    def capsule(self) -> object: ...

def matrix_to_doubles(matrix: Matrix) -> tuple[NDArray[np.float64], NDArray[np.bool_]]: ...
