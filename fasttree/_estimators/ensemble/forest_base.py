"""What random forests and extra trees share: CART members, and columns drawn for each split."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import NDArray

from ..._core.predict.leaf_quantiles import LeafDistributions
from ..._data.weights import balance_weights
from ..._fit_data import Dataset
from ..._parameters import check_bool, check_non_negative, check_quantiles, resolve_max_samples
from ..._tree.tree import Tree
from ..base import BaseClassifier, BaseRegressor
from ..docstrings import documented
from ..tree.base import BaseDecisionTree
from ..tree.cart import DecisionTreeClassifier, DecisionTreeRegressor
from ..tree.spec import FitData
from . import oob, quantiles
from .sampling import RandomSample
from .train import SAMPLING, Bagged
from .warm_start import Grove

if TYPE_CHECKING:
    from ..._files.contents import Contents

_PARAMETERS = f"""{{max_depth}}
    {{cart_limits}}
    bootstrap : bool, default={{bootstrap}}
        Whether each tree gets its own sample of the rows, drawn by weight with replacement.
    max_samples : int or float, optional
        The size of that sample, or its share of the rows. By default it is as large as the table.
    oob_importance : bool, default=False
        Whether to measure ``oob_importances_``.
    {SAMPLING}
    ccp_alpha : float, default=0.0
        Cost-complexity pruning for each tree.
    {{monotonic_cst}}
    {{table_parameters}}"""

_ATTRIBUTES = """{ensemble_attributes}
    oob_importances_, oob_importances_std_ : ndarray of shape (n_features_in_,)
        With ``oob_importance``, how much a tree's {loss} on the rows that it did not
        see rises when the column is shuffled among them: the mean over the trees, and the spread.
    oob_score_ : float
        With ``oob_score``, the ``score`` of the rows that some tree left out."""

CLASSIFIER_SECTIONS = f"""Parameters
    ----------
    n_estimators : int, default=100
        The number of trees.
    criterion : {{"gini", "entropy", "log_loss", "misclassification", "gain_ratio"}}, default="gini"
        What a split must improve.
    max_features : int, float, "sqrt", "log2" or None, default="sqrt"
        How many columns to draw at random for each split.
    {_PARAMETERS}
    class_weight : dict, "balanced" or "balanced_subsample", optional
        A factor on the weights of each class's rows, by which a bootstrap sample is drawn.
        "balanced" gives every class the same total weight. "balanced_subsample" does not change
        the draws, and weighs each class inversely to its number in each tree's sample.

    Attributes
    ----------
    {{class_attributes}}
    {_ATTRIBUTES.replace("{loss}", "error rate")}
    oob_decision_function_ : ndarray of shape (n_rows, n_classes)
        With ``oob_score``, those rows' probabilities; NaN for a row that no tree left out."""

REGRESSOR_SECTIONS = f"""Parameters
    ----------
    n_estimators : int, default=100
        The number of trees.
    criterion : {{"squared_error", "poisson", "absolute_error"}}, default="squared_error"
        What a split must improve.
    max_features : int, float, "sqrt", "log2" or None, default=1.0
        How many columns to draw at random for each split.
    {_PARAMETERS}
    keep_targets : bool, default=False
        Whether to keep the training targets, and the leaves that they fall in, for
        ``predict_quantiles`` and ``predict_interval``. A model file then holds them too.

    Attributes
    ----------
    n_outputs_ : int
        The number of columns in ``y``.
    {_ATTRIBUTES.replace("{loss}", "mean squared error")}
    oob_prediction_ : ndarray of shape (n_rows,) or (n_rows, n_outputs)
        With ``oob_score``, those rows' estimates; NaN for a row that no tree left out."""

_IMPORTANCES = "oob_importances_", "oob_importances_std_"
_TARGETS = "_leaves", "_targets", "_target_weights"


class _Forest(Bagged):
    ccp_alpha: float
    oob_importance: bool

    _splitter: str
    _tree_class: type[BaseDecisionTree]
    _arrays: tuple[str, ...] = _IMPORTANCES

    def _make_member(self) -> BaseDecisionTree:
        check_non_negative("ccp_alpha", self.ccp_alpha)
        shared = self._tree_class._defaults().keys() & self._defaults().keys()
        params = {name: getattr(self, name) for name in shared - {"class_weight", "random_state"}}
        return self._tree_class().set_params(**params, splitter=self._splitter)

    def _wants_out_of_bag(self) -> str | None:
        measures = check_bool("oob_importance", self.oob_importance)
        return super()._wants_out_of_bag() or ("oob_importance" if measures else None)

    def _count_draws(self, n_rows: int) -> int | None:
        if not self.bootstrap and self.max_samples is not None:
            raise ValueError("max_samples needs bootstrap=True")
        return resolve_max_samples(self.max_samples, n_rows) if self.bootstrap else None

    def _score_out_of_bag(
        self, X: Any, rows: Dataset, grove: Grove, bags: list[RandomSample]
    ) -> None:
        super()._score_out_of_bag(X, rows, grove, bags)
        if self.oob_importance:
            n_threads = self._count_threads(len(rows.y))
            found = oob.importances(grove.trees, self._read(X), rows, bags, n_threads)
            vars(self).update(found)

    def _are_sound(self, contents: "Contents") -> bool:
        if not contents.arrays.keys() & _IMPORTANCES:
            return True
        arrays = (contents.arrays.get(name, np.empty(())) for name in _IMPORTANCES)
        return all(a.shape == (len(contents.schema.features),) and a.dtype == float for a in arrays)


class ForestClassifier(_Forest, BaseClassifier):
    """A forest whose class shares are averaged."""

    _tree_class = DecisionTreeClassifier

    @documented()
    def fit(self, X: Any, y: Any, sample_weight: Any = None, *, groups: Any = None) -> Self:
        """Grow the trees. A row is out of bag only where its whole group is.

        {fit_classes_in_groups}
        """
        preset = self.class_weight if isinstance(self.class_weight, str) else None
        if preset not in ("balanced", "balanced_subsample"):
            return self._grow(X, self._read_task(X, y, sample_weight, groups, self.class_weight))
        task = self._read_task(X, y, sample_weight, groups)
        per_bag = preset == "balanced_subsample" and bool(self.bootstrap)
        if not per_bag:
            rows = task.rows
            weights = np.ones(len(rows.y)) if rows.weights is None else rows.weights
            rows.weights = balance_weights(rows.y, weights)
        return self._grow(X, task, per_bag)


class ForestRegressor(_Forest, quantiles.Distributing, BaseRegressor):
    """A forest whose estimates are averaged."""

    keep_targets: bool

    _tree_class = DecisionTreeRegressor
    _arrays = (*_IMPORTANCES, *_TARGETS)
    _leaves: NDArray[np.int32]  # by tree and training row
    _targets: NDArray[np.float64]
    _target_weights: NDArray[np.float64]

    @documented()
    def fit(self, X: Any, y: Any, sample_weight: Any = None, *, groups: Any = None) -> Self:
        """Grow the trees. A row is out of bag only where its whole group is.

        {fit_values_in_groups}
        """
        task = self._read_task(X, y, sample_weight, groups)
        if check_bool("keep_targets", self.keep_targets) and task.rows.width > 1:
            raise ValueError(f"keep_targets needs one output; y has {task.rows.width}")
        return self._grow(X, task)

    def predict_quantiles(self, X: Any, quantiles: Any = 0.5) -> NDArray[np.float64]:
        """Predict quantiles of each row's target. Needs ``keep_targets=True``.

        They are those of the training targets, each weighted by its share of the row's leaves.

        Parameters
        ----------
        X : table, or one row as a dict
        quantiles : float or array-like of float, default=0.5
            From 0 to 1, in any order.

        Returns
        -------
        ndarray of shape (n_rows,), or (n_rows, n_quantiles) for an array of them
            The least training target that has this much of the weight at or below it.
        """
        self._check_is_fitted()
        levels = check_quantiles("quantiles", quantiles)
        if not hasattr(self, "_targets"):
            raise ValueError("quantiles need a forest that was fitted with keep_targets=True")
        ascending, places = np.unique(levels, return_inverse=True)
        return self._quantiles(X, ascending)[:, places.reshape(levels.shape)]

    def predict_interval(self, X: Any, coverage: float = 0.9) -> NDArray[np.float64]:
        """Predict a range for each row's target. Needs ``keep_targets=True``.

        Parameters
        ----------
        X : table, or one row as a dict
        coverage : float, default=0.9
            The share of targets that it is meant to hold, with equal shares above and below.

        Returns
        -------
        ndarray of shape (n_rows, 2)
            The lower and upper ends, which are included.
        """
        tail = (1 - check_non_negative("coverage", coverage, 1)) / 2
        return self.predict_quantiles(X, [tail, 1 - tail])

    def _distribute(self) -> LeafDistributions:
        return quantiles.of_training_rows(
            self._trees, self._leaves, self._targets, self._target_weights
        )

    def _trees_to_keep(self, X: Any, task: FitData, n_trees: int) -> list[Tree]:
        trees = super()._trees_to_keep(X, task, n_trees)
        if trees and self.keep_targets and not _fill_every_leaf(self._find_leaves(X, task), trees):
            raise ValueError("keep_targets with warm_start needs the same rows as before")
        return trees

    def _look_back(self, X: Any, task: FitData) -> None:
        if not self.keep_targets:
            return
        rows, kept = task.rows, task.rows.has_weight
        leaves = self._find_leaves(X, task)
        if not _fill_every_leaf(leaves, self._trees):
            raise ValueError("X was changed during fit, so keep_targets cannot place its rows")
        weights = np.ones(len(rows.y)) if rows.weights is None else rows.weights
        self._leaves, self._targets, self._target_weights = leaves, rows.y[kept, 0], weights[kept]

    def _find_leaves(self, X: Any, task: FitData) -> NDArray[np.int32]:
        return np.ascontiguousarray(self._ends(X)[task.rows.has_weight].T, np.int32)

    def _are_sound(self, contents: "Contents") -> bool:
        if not contents.arrays.keys() & _TARGETS:
            return super()._are_sound(contents)
        leaves, targets, weights = (contents.arrays.get(name, np.empty(())) for name in _TARGETS)
        return bool(
            super()._are_sound(contents)
            and contents.trees[0].n_values == 1
            and leaves.dtype == np.int32
            and targets.dtype == weights.dtype == np.float64
            and leaves.shape == (len(contents.trees), targets.size)
            and targets.shape == weights.shape == (targets.size,)
            and np.isfinite(targets).all()
            and ((weights > 0) & (weights < np.inf)).all()
            and _fill_every_leaf(leaves, contents.trees)
        )


def _fill_every_leaf(leaves: NDArray[np.int32], trees: Sequence[Tree]) -> bool:
    return all(
        (tree.missing_child >= 0).all()
        and np.array_equal(np.unique(ends), np.flatnonzero(tree.kind == Tree.LEAF))
        for ends, tree in zip(leaves, trees, strict=True)
    )
