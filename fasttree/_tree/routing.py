"""Send rows through compiled trees, for an estimator or a `Predictor`."""

from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from .._core.journey import find_best_classes, find_ends, find_values
from .._core.matrix import Matrix
from .._core.router import Router
from .._threads import count_threads

_WALKS_PER_THREAD = 2048


class Routing:
    """Needs a router, and a way to read rows for it."""

    n_jobs: int | None

    if TYPE_CHECKING:

        def _read(self, X: Any) -> Matrix: ...

    @property
    def _router(self) -> Router:
        raise NotImplementedError

    def _count_threads(self, n_rows: int) -> int:
        if n_rows == 1:
            return 1
        n_walks = n_rows * self._router.n_trees
        return count_threads(self.n_jobs, min(n_rows, n_walks // _WALKS_PER_THREAD))

    def _ends(self, X: Any) -> NDArray[np.intp]:
        matrix = self._read(X)
        return find_ends(self._router, matrix, self._count_threads(matrix.n_rows))

    def _estimates(self, X: Any) -> NDArray[np.float64]:
        matrix = self._read(X)
        return find_values(self._router, matrix, self._count_threads(matrix.n_rows))

    def _best_classes(self, X: Any) -> NDArray[np.intp]:
        matrix = self._read(X)
        return find_best_classes(self._router, matrix, self._count_threads(matrix.n_rows))
