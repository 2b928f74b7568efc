"""Send rows through compiled trees, for an estimator or a `Predictor`."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from .._core.data.matrix import Matrix
from .._core.predict.batch_predict import predict_classes, predict_leaves, predict_values
from .._core.predict.compiled_model import CompiledModel
from .._threads import count_threads
from .._tree.tree import Tree
from .._tree.tree_arrays import TreeArrays

if TYPE_CHECKING:
    from .._core.predict.engine_binned import BinnedForest

_WALKS_PER_THREAD = 2048
SIFTS_PER_THREAD = 1 << 16  # rows times trees
_FEWEST_SIFTED_ROWS = 24


def are_votes(numbers: NDArray[np.float64]) -> bool:
    """Whether they are positive, and too small for their sum to overflow."""
    return bool(((numbers > 0) & (numbers < 1e300)).all())


class Routing:
    """Needs a router, and a way to read rows for it."""

    n_jobs: int | None

    if TYPE_CHECKING:

        def _read(self, X: Any, ordered: bool = True) -> Matrix: ...

        @property
        def _trees(self) -> Sequence[Tree]: ...

    @property
    def _compiled(self) -> CompiledModel:
        raise NotImplementedError

    @property
    def _sieve(self) -> "BinnedForest | None":
        """A quicker way to the router's values, which small trees that are summed may have."""
        return None

    def _find_used_columns(self) -> NDArray[np.bool_]:
        """Those that some tree splits."""
        parts = [trees] if isinstance(trees := self._trees, TreeArrays) else trees
        is_used = np.zeros(parts[0].n_features + 1, bool)  # the last is for leaves
        for part in parts:
            is_used[part.arrays["feature"]] = True
        return is_used[:-1]

    def _count_threads(self, n_rows: int) -> int:
        if n_rows == 1:
            return 1
        n_walks = n_rows * self._compiled.n_trees
        return count_threads(self.n_jobs, min(n_rows, n_walks // _WALKS_PER_THREAD))

    def _ends(self, X: Any) -> NDArray[np.intp]:
        matrix = self._read(X, ordered=False)
        return predict_leaves(self._compiled, matrix, self._count_threads(matrix.n_rows))

    def _predict_values(self, X: Any) -> NDArray[np.float64]:
        return self._scores(self._read(X, ordered=False))

    def _scores(self, matrix: Matrix) -> NDArray[np.float64]:
        """By row and value."""
        n_rows = matrix.n_rows
        if n_rows >= _FEWEST_SIFTED_ROWS and (sieve := self._sieve):
            n_portions = min(n_rows // 256, n_rows * sieve.n_trees // SIFTS_PER_THREAD)
            return sieve.predict_values(matrix, count_threads(self.n_jobs, n_portions))
        return predict_values(self._compiled, matrix, self._count_threads(n_rows))

    def _predict_class_indices(self, X: Any) -> NDArray[np.intp]:
        matrix = self._read(X, ordered=False)
        return predict_classes(self._compiled, matrix, self._count_threads(matrix.n_rows))
