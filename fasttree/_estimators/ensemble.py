"""What every model that averages trees can do once it is fitted."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from .._core.journey import find_best_classes, find_ends, find_values
from .._core.router import Router
from .._data.schema import Schema
from .._threads import count_threads
from .._tree.importance import impurity_importances
from .._tree.tree import Tree
from .base import Classifier, Estimator

if TYPE_CHECKING:
    from .._files.contents import Contents

_WALKS_PER_THREAD = 2048
_OUT_OF_BAG = "oob_score_", "oob_prediction_", "oob_decision_function_"


@dataclass(frozen=True, eq=False)
class _Grove:
    """Trees, compiled when they first predict."""

    trees: tuple[Tree, ...]

    @cached_property
    def router(self) -> Router:
        return Router([tree._view for tree in self.trees])

    def __reduce__(self) -> tuple[type["_Grove"], tuple[object, ...]]:
        return _Grove, (self.trees,)


class Ensemble(Estimator):
    """A model whose whole state is a schema and a list of trees."""

    categorical_features: Collection[Any] | None
    n_jobs: int | None
    oob_score_: float
    _grove: _Grove

    @property
    def trees_(self) -> list[Tree]:
        """The fitted trees."""
        self._require_fitted()
        return list(self._trees)

    @property
    def feature_importances_(self) -> NDArray[np.float64]:
        """Each column's share of the impurity that a tree removes, averaged over the trees."""
        totals: NDArray[np.float64] = np.sum(list(map(impurity_importances, self.trees_)), axis=0)
        return totals / (totals.sum() or 1.0)

    def apply(self, X: Any) -> NDArray[np.intp]:
        """Find the leaf that each row ends in, in each tree.

        Parameters
        ----------
        X : table, or one row as a dict

        Returns
        -------
        ndarray of shape (n_rows, n_trees)
        """
        matrix = self._read(X)
        return find_ends(self._router, matrix, self._count_threads(matrix.n_rows))

    @property
    def _trees(self) -> tuple[Tree, ...]:
        return self._grove.trees

    @property
    def _router(self) -> Router:
        return self._grove.router

    def _count_threads(self, n_rows: int) -> int:
        n_portions = min(n_rows, n_rows * len(self._trees) // _WALKS_PER_THREAD)
        return 1 if n_rows == 1 else count_threads(self.n_jobs, n_portions)

    def _estimates(self, X: Any) -> NDArray[np.float64]:
        matrix = self._read(X)
        return find_values(self._router, matrix, self._count_threads(matrix.n_rows))

    def _best_classes(self, X: Any) -> NDArray[np.intp]:
        matrix = self._read(X)
        return find_best_classes(self._router, matrix, self._count_threads(matrix.n_rows))

    def _keep(self, schema: Schema, trees: Sequence[Tree], classes: NDArray[Any] | None) -> None:
        """Become fitted. Nothing changes before this, so a failed fit loses nothing."""
        for stale in _OUT_OF_BAG:
            vars(self).pop(stale, None)
        self._remember(schema, classes, trees[0].n_values)
        self._grove = _Grove(tuple(trees))

    def _contents(self) -> "Contents":
        from .._files.contents import Contents

        trees, classes = self.trees_, getattr(self, "classes_", None)
        learnt = {"oob_score_": self.oob_score_} if hasattr(self, "oob_score_") else {}
        return Contents(*self._recipe(), self._schema, classes, learnt, trees)

    def _restore(self, contents: "Contents") -> None:
        widths = {tree.n_values for tree in contents.trees}
        if len(widths) != 1 or (contents.classes is None) == isinstance(self, Classifier):
            raise ValueError(f"its trees or classes are not those of a {type(self).__name__}")
        if contents.learnt.keys() - {"oob_score_"}:
            raise ValueError(f"its attributes are not those of a {type(self).__name__}")
        self._keep(contents.schema, contents.trees, contents.classes)
        vars(self).update(contents.learnt)
