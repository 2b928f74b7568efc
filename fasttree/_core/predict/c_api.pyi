from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from ..data.matrix import Matrix
from .binned_trees import BinnedForest
from .compiled_model import CompiledModel
from .engine_bitvector import BitvectorForest

class CApiOwner:
    def __init__(
        self,
        model: CompiledModel,
        binned: BinnedForest | None = None,
        bitvectors: BitvectorForest | None = None,
        ranks: Sequence[int] = (),
    ) -> None: ...
    def capsule(self) -> object: ...

def matrix_to_doubles(matrix: Matrix) -> tuple[NDArray[np.float64], NDArray[np.bool_]]: ...
