"""Random forests and extra trees: CART trees that draw features at random for each split."""

import math
from collections.abc import Collection
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import NDArray

from ..._data.weights import balance_weights
from ..._fit_data import Dataset
from ..._model.intervals import INTERVAL_ARRAYS, SPREAD_ARRAY, Calibration
from ..._model.quantiles import LeafTargets
from ..._model.tree_model import TreeModel
from ..._parameters import check_bool, check_non_negative, check_quantiles, resolve_max_samples
from ..base import BaseClassifier, BaseRegressor, ClassWeight
from ..docstrings import documented
from ..shrinkage import get_strength, shrink
from ..tree.base import BaseDecisionTree
from ..tree.cart import Constraints, DecisionTreeClassifier, DecisionTreeRegressor
from .base import BaseEnsemble
from .draws import get_samples
from .intervals import predict_interval
from .oob import IMPORTANCES, Metric, are_valid_importances
from .train import UNSAVED_ATTRIBUTES, BaggingParams, fit_bagged

if TYPE_CHECKING:
    from ..._files.contents import Contents

_PARAMETERS = """{max_depth}
    {cart_limits}
    bootstrap : bool, default={bootstrap}
        Whether each tree gets its own sample of the rows, drawn by weight with replacement.
    max_samples : int or float, optional
        The size of that sample, or a fraction of the rows. By default it is as large as the table.
    oob_importance : bool, default=False
        Whether to measure ``oob_importances_``.
    {sampling}
    ccp_alpha : float, default=0.0
        Cost-complexity pruning for each tree.
    {shrinkage}
    {monotonic_cst}
    {table_parameters}"""

_ATTRIBUTES = """{ensemble_attributes}
    {estimators_samples_}
    {shrinkage_}
    oob_importances_, oob_importances_std_ : ndarray of shape (n_features_in_,)
        With ``oob_importance``, how much a tree's {loss} on the rows that it did not
        see rises when the column is shuffled among them: the mean over the trees, and the standard
        deviation.
    oob_score_ : float
        With ``oob_score``, the ``score`` of the rows that some tree left out."""

_CLASSIFIER_SECTIONS = f"""Parameters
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
        the draws, and weighs each class inversely to its number in each tree's sample. If there
        are several labels, give a list of dicts; a row's factors are multiplied.

    Attributes
    ----------
    {{class_attributes}}
    {_ATTRIBUTES.replace("{loss}", "error rate")}
    oob_decision_function_ : ndarray of shape (n_rows, n_classes)
        With ``oob_score``, those rows' probabilities; NaN for a row that no tree left out. Several
        labels add a last axis."""

_REGRESSOR_SECTIONS = f"""Parameters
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
        ``predict_quantiles``. A model file then holds them too.

    Attributes
    ----------
    n_outputs_ : int
        The number of columns in ``y``.
    {_ATTRIBUTES.replace("{loss}", "mean squared error")}
    oob_prediction_ : ndarray of shape (n_rows,) or (n_rows, n_outputs)
        With ``oob_score``, those rows' predictions; NaN for a row that no tree left out."""

_LEAF_TARGET_KEYS = "_leaves", "_targets", "_target_weights"  # in a model file


def resolve_sample_size(forest: Any, n_rows: int) -> int | None:
    """The size of each tree's bootstrap sample; None if it gets the rows as they are."""
    if not forest.bootstrap and forest.max_samples is not None:
        raise ValueError("max_samples needs bootstrap=True")
    return resolve_max_samples(forest.max_samples, n_rows) if forest.bootstrap else None


def _bagging_params(forest: Any, rows: Dataset, **others: Any) -> BaggingParams:
    n_rows = resolve_sample_size(forest, int(rows.has_weight.sum()))
    oob_importance = check_bool("oob_importance", forest.oob_importance)
    return BaggingParams(n_rows, oob_importance=oob_importance, **others)


def _with_forest_params(tree: BaseDecisionTree, forest: Any) -> BaseDecisionTree:
    check_non_negative("ccp_alpha", forest.ccp_alpha)
    names = (tree._defaults().keys() & forest._defaults().keys()) - {"class_weight", "random_state"}
    params = {name: getattr(forest, name) for name in names}
    return tree.set_params(**params, splitter=forest._splitter)


class ForestClassifier(BaseEnsemble, BaseClassifier):
    """A forest whose trees' class probabilities are averaged."""

    bootstrap: bool
    shrinkage: float | str
    oob_score_: float

    shrink = shrink
    shrinkage_ = property(get_strength)
    estimators_samples_ = property(get_samples)

    _saved_scalars, _saved_arrays = ("oob_score_",), IMPORTANCES
    _unsaved_attributes = UNSAVED_ATTRIBUTES

    @documented()
    def fit(self, X: Any, y: Any, sample_weight: Any = None, *, groups: Any = None) -> Self:
        """Grow the trees. A row is out of bag only where its whole group is.

        {fit_classes_in_groups}
        """
        preset = self.class_weight if isinstance(self.class_weight, str) else None
        is_balanced = preset in ("balanced", "balanced_subsample")
        class_weight = None if is_balanced else self.class_weight
        data = self._read_fit_data(X, y, sample_weight, groups, class_weight)
        rows, each_sample = data.rows, preset == "balanced_subsample" and bool(self.bootstrap)
        if is_balanced and not each_sample:
            weights = np.ones(len(rows.y)) if rows.weights is None else rows.weights
            first, *others = (balance_weights(codes, weights) for codes in rows.codes_by_label)
            divisors = np.where(weights > 0, weights, 1)
            rows.weights = math.prod((each / divisors for each in others), start=first)
        fit_bagged(self, X, data, _bagging_params(self, rows, balance_each_sample=each_sample))
        return self

    def _make_member(self) -> BaseDecisionTree:
        return _with_forest_params(DecisionTreeClassifier(), self)

    def _takes_several_labels(self) -> bool:
        return True

    def _are_valid_attributes(self, contents: "Contents") -> bool:
        return are_valid_importances(contents.arrays, len(contents.schema.features))


class ForestRegressor(BaseEnsemble, BaseRegressor):
    """A forest whose trees' predictions are averaged."""

    bootstrap: bool
    keep_targets: bool
    shrinkage: float | str
    oob_score_: float

    shrink = shrink
    shrinkage_ = property(get_strength)
    estimators_samples_ = property(get_samples)

    _leaf_targets: LeafTargets | None = None
    _saved_scalars = ("oob_score_",)
    _saved_arrays = (*IMPORTANCES, *_LEAF_TARGET_KEYS, *INTERVAL_ARRAYS, SPREAD_ARRAY)
    _unsaved_attributes = UNSAVED_ATTRIBUTES

    @documented()
    def fit(self, X: Any, y: Any, sample_weight: Any = None, *, groups: Any = None) -> Self:
        """Grow the trees. A row is out of bag only where its whole group is.

        {fit_values_in_groups}
        """
        data = self._read_fit_data(X, y, sample_weight, groups)
        keep_targets = check_bool("keep_targets", self.keep_targets)
        if keep_targets and data.rows.width > 1:
            raise ValueError(f"keep_targets needs one output; y has {data.rows.width}")
        options = {"keep_targets": keep_targets, "calibrates": data.rows.width == 1}
        fit_bagged(self, X, data, _bagging_params(self, data.rows, **options))
        return self

    def predict_quantiles(self, X: Any, quantiles: Any = 0.5) -> NDArray[np.float64]:
        """Predict quantiles of each row's target. Needs ``keep_targets=True``.

        They are those of the training targets, each weighted by its fraction of the row's leaves.

        Parameters
        ----------
        X : table, or one row as a dict
        quantiles : float or array-like of float, default=0.5
            From 0 to 1, in any order.

        Returns
        -------
        ndarray of shape (n_rows,), or (n_rows, n_quantiles) for an array of them
            The smallest training target that has this much of the weight at or below it.
        """
        model, levels = self._get_model(), check_quantiles("quantiles", quantiles)
        if self._leaf_targets is None:
            raise ValueError("quantiles need a forest that was fitted with keep_targets=True")
        ascending, indices = np.unique(levels, return_inverse=True)
        distributions = self._leaf_targets.distributions
        found = model.predict_quantiles(self._read(X), distributions, ascending, self.n_jobs)
        return found[:, indices.reshape(levels.shape)]

    def predict_interval(self, X: Any, coverage: float = 0.9) -> NDArray[np.float64]:
        """Predict a range for each row's target, calibrated on rows that trees did not see.

        Parameters
        ----------
        X : table, or one row as a dict
        coverage : float, default=0.9
            The fraction of targets that it is meant to hold, with equal tails above and below.

        Returns
        -------
        ndarray of shape (n_rows, 2)
            The lower and upper ends, which are included.

        Raises
        ------
        ValueError
            If the forest has no calibration, or had too few rows for this coverage.
        """
        return predict_interval(self, X, coverage)

    def _make_member(self) -> BaseDecisionTree:
        return _with_forest_params(DecisionTreeRegressor(), self)

    def _to_contents(self) -> "Contents":
        contents = super()._to_contents()
        if kept := self._leaf_targets:
            arrays = kept.leaves, kept.targets, kept.weights
            contents.arrays.update(zip(_LEAF_TARGET_KEYS, arrays, strict=True))
        return contents

    def _are_valid_attributes(self, contents: "Contents") -> bool:
        if contents.arrays.keys() & _LEAF_TARGET_KEYS:
            arrays = (contents.arrays.get(key, np.empty(())) for key in _LEAF_TARGET_KEYS)
            if not LeafTargets(contents.trees, *arrays).is_valid():
                return False
        calibration = Calibration.from_arrays(contents.arrays)
        if calibration is not None and not calibration.is_valid(contents.trees):
            return False
        return are_valid_importances(contents.arrays, len(contents.schema.features))

    def _load_model(self, contents: "Contents") -> tuple[TreeModel, dict[str, Any]]:
        model, attributes = super()._load_model(contents)
        if contents.arrays.keys() & _LEAF_TARGET_KEYS:
            arrays = map(contents.arrays.pop, _LEAF_TARGET_KEYS)
            attributes["_leaf_targets"] = LeafTargets(model.trees, *arrays)
        return model, attributes


@documented(sections=_CLASSIFIER_SECTIONS, bootstrap="True")
class RandomForestClassifier(ForestClassifier):
    """A random forest of exact CART trees, whose probabilities are averaged.

    {sections}

    Examples
    --------
    >>> import fasttree as ft
    >>> X = {"sky": ["sun", "rain"] * 10, "wind": [3, 12, None, 5] * 5}
    >>> model = ft.RandomForestClassifier(random_state=0).fit(X, ["play", "stay"] * 10)
    >>> model.predict({"sky": "sun", "wind": 3}).tolist()
    ['play']
    """

    _splitter = "best"

    def __init__(
        self,
        n_estimators: int = 100,
        *,
        criterion: str = "gini",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: float | str | None = "sqrt",
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        bootstrap: bool = True,
        max_samples: float | None = None,
        oob_score: bool | Metric = False,
        oob_importance: bool = False,
        random_state: "int | np.random.RandomState | None" = None,
        warm_start: bool = False,
        verbose: int = 0,
        ccp_alpha: float = 0.0,
        shrinkage: float | str = 0.0,
        monotonic_cst: Constraints = None,
        categorical_features: Collection[Any] | None = None,
        n_jobs: int | None = None,
        class_weight: ClassWeight = None,
    ) -> None:
        self._store(dict(locals()))


@documented(sections=_REGRESSOR_SECTIONS, bootstrap="True")
class RandomForestRegressor(ForestRegressor):
    """A random forest of exact CART trees, whose predictions are averaged.

    {sections}

    Examples
    --------
    >>> import fasttree as ft
    >>> model = ft.RandomForestRegressor(random_state=0).fit([[1], [9]] * 20, [10, 30] * 20)
    >>> model.predict([[0], [9]]).tolist()
    [10.0, 30.0]
    """

    _splitter = "best"

    def __init__(
        self,
        n_estimators: int = 100,
        *,
        criterion: str = "squared_error",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: float | str | None = 1.0,
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        bootstrap: bool = True,
        max_samples: float | None = None,
        oob_score: bool | Metric = False,
        oob_importance: bool = False,
        random_state: "int | np.random.RandomState | None" = None,
        warm_start: bool = False,
        verbose: int = 0,
        ccp_alpha: float = 0.0,
        shrinkage: float | str = 0.0,
        monotonic_cst: Constraints = None,
        categorical_features: Collection[Any] | None = None,
        n_jobs: int | None = None,
        keep_targets: bool = False,
    ) -> None:
        self._store(dict(locals()))


@documented(sections=_CLASSIFIER_SECTIONS, bootstrap="False")
class ExtraTreesClassifier(ForestClassifier):
    """A forest of extremely randomised trees, whose probabilities are averaged.

    {sections}

    Examples
    --------
    >>> import fasttree as ft
    >>> X = {"sky": ["sun", "rain"] * 10, "wind": [3, 12, None, 5] * 5}
    >>> model = ft.ExtraTreesClassifier(random_state=0).fit(X, ["play", "stay"] * 10)
    >>> model.predict({"sky": "sun", "wind": 3}).tolist()
    ['play']
    """

    _splitter = "random"

    def __init__(
        self,
        n_estimators: int = 100,
        *,
        criterion: str = "gini",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: float | str | None = "sqrt",
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        bootstrap: bool = False,
        max_samples: float | None = None,
        oob_score: bool | Metric = False,
        oob_importance: bool = False,
        random_state: "int | np.random.RandomState | None" = None,
        warm_start: bool = False,
        verbose: int = 0,
        ccp_alpha: float = 0.0,
        shrinkage: float | str = 0.0,
        monotonic_cst: Constraints = None,
        categorical_features: Collection[Any] | None = None,
        n_jobs: int | None = None,
        class_weight: ClassWeight = None,
    ) -> None:
        self._store(dict(locals()))


@documented(sections=_REGRESSOR_SECTIONS, bootstrap="False")
class ExtraTreesRegressor(ForestRegressor):
    """A forest of extremely randomised trees, whose predictions are averaged.

    {sections}

    Examples
    --------
    >>> import fasttree as ft
    >>> model = ft.ExtraTreesRegressor(random_state=0).fit([[1], [9]] * 20, [10, 30] * 20)
    >>> model.predict([[0], [9]]).tolist()
    [10.0, 30.0]
    """

    _splitter = "random"

    def __init__(
        self,
        n_estimators: int = 100,
        *,
        criterion: str = "squared_error",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: float | str | None = 1.0,
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        bootstrap: bool = False,
        max_samples: float | None = None,
        oob_score: bool | Metric = False,
        oob_importance: bool = False,
        random_state: "int | np.random.RandomState | None" = None,
        warm_start: bool = False,
        verbose: int = 0,
        ccp_alpha: float = 0.0,
        shrinkage: float | str = 0.0,
        monotonic_cst: Constraints = None,
        categorical_features: Collection[Any] | None = None,
        n_jobs: int | None = None,
        keep_targets: bool = False,
    ) -> None:
        self._store(dict(locals()))
