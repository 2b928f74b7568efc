"""Gradient boosting: second-order, on histograms, leaf by leaf."""

from collections.abc import Collection, Iterator, Mapping
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from ..._data.parsing.objects import as_builtin
from ..._data.schema import Schema
from ..._data.targets import (
    check_index_alignment,
    match_classes,
    read_labels,
    read_regression_target,
)
from ..._data.weights import apply_partial_class_weight, read_weights
from ..._fit_data import Dataset, FitData, check_single_output, read_classification, read_regression
from ..._parameters import check_choice, check_in_range
from ..base import BaseClassifier, BaseRegressor
from ..docstrings import documented
from ..tree.cart import Constraints
from . import objectives
from .early_stopping import Given
from .objectives import Derivatives, Floats, Loss
from .train import Boosting

_PARAMETERS = """n_estimators : int or "auto", default="auto"
        A number gives one model of that many rounds, and makes each other "auto" a plain,
        customary value. "auto" stops early: on ``X_val`` if it is given, and otherwise averages
        a few models, each of which holds out different rows.
    learning_rate : float or "auto", default="auto"
        A factor on each tree's values.
    max_leaf_nodes : int, None or "auto", default="auto"
        The most leaves in a tree. None allows 16,384, as does "auto" if ``max_depth`` is given.
    {max_depth}
    min_samples_leaf : int, float or "auto", default="auto"
        The fewest rows in a leaf, which must also have that many rows' share of its parent's
        hessian. A float is a share of all rows.
    l1_regularization : float, default=0.0
        Taken off the size of each leaf's sum of gradients.
    l2_regularization : float, default=1.0
        Added to each leaf's sum of hessians.
    min_split_gain : float, default=0.0
        The least that a split must add to the sum of G**2 / (H + l2) over the leaves.
    subsample : float or "auto", default="auto"
        The chance that a tree sees each row.
    max_features : int, float, "sqrt", "log2", None or "auto", default="auto"
        How many columns to draw at random for each split.
    max_thresholds : int, None or "auto", default="auto"
        The most thresholds to try in a column for each split, evenly spaced from a random start.
    max_bins : int, default=255
        The most bins for the known values of a column of numbers, up to 255.
    {monotonic_cst}
    target_statistics : bool or "auto", default="auto"
        Whether to derive counts and mean targets from columns of many categories, alone and
        in pairs. "auto" does so if ``n_estimators`` is "auto", and otherwise only for a column
        with more categories than bins.
    min_samples_statistic : int, default=3
        The fewest distinct rows, or groups, that a target statistic may rest on. A rarer category
        or pair is treated as unseen, so that a saved model does not reveal its targets.
    early_stopping : bool or "auto", default="auto"
        Whether to keep only the rounds up to the least validation loss. "auto" does so if
        ``n_estimators`` is "auto", or ``X_val``, ``validation`` or ``n_iter_no_change`` is given.
    validation : {"auto", "random", "blocks", "last"} or splitter, default="auto"
        Which rows to stop on, if ``X_val`` is not given: random ones, contiguous blocks, the last
        ones, or the test rows of a scikit-learn splitter. "auto" keeps copies of a row together,
        and takes blocks if neighbouring rows are dependent.
    validation_fraction : float, default=0.1
        The share of the rows that each model stops on, if ``X_val`` is not given.
    n_iter_no_change : int, None or "auto", default="auto"
        How many rounds to wait for a lower validation loss; None waits through them all.
    warm_start : bool, default=False
        Whether ``fit`` keeps the rounds that there are, and adds the rest of ``n_estimators``.
    {verbose}
    random_state : int or RandomState, optional
        Seeds the folds, and the samples of rows and columns. None is the same as 0.
    {table_parameters}"""

_ATTRIBUTES = """trees_ : list of Tree
        The fitted trees, whose values add up to the scores. After Ctrl-C they are those of the
        rounds that were finished, if any were.
    n_iter_ : int
        The number of rounds that were kept.
    train_loss_, validation_loss_ : ndarray
        The mean loss after each round, including those tried after the last that was kept. The
        second is empty if no rows were held out.
    validation_ : str or None
        How rows were held out: "random", "blocks", "last" or "splitter". None if none were.
    feature_importances_ : ndarray of shape (n_features_in_,)
        Each column's share of the gain of all the splits.
    {table_attributes}"""

_FIT = """Parameters
        ----------
        X : array, data frame, sparse matrix, list of rows or dict of columns
            Numbers, booleans, text, categories and times, with or without gaps.
        y : array-like of shape (n_rows,)
        sample_weight : array-like of shape (n_rows,), optional
            Only their proportions count. A row of weight zero takes no part.
        groups : array-like of shape (n_rows,), optional
            Rows with the same value, such as a patient's, are held out together, and never give
            each other their target statistics.
        X_val, y_val, sample_weight_val : optional
            Rows to judge each round on, and so to stop on. Nothing is fitted to them.

        Returns
        -------
        self"""


def _is_given(X_val: Any, y_val: Any, sample_weight_val: Any) -> bool:
    if (X_val is None) != (y_val is None) or (X_val is None and sample_weight_val is not None):
        raise ValueError("X_val and y_val must be given together")
    if X_val is not None:
        check_index_alignment(X_val, y_val=y_val, sample_weight_val=sample_weight_val)
    return X_val is not None


@documented(parameters=_PARAMETERS, attributes=_ATTRIBUTES)
class GradientBoostingClassifier(Boosting, BaseClassifier):
    """A sum of trees that is fitted to the log-odds of the classes.

    Parameters
    ----------
    loss : "log_loss" or callable, default="log_loss"
        A function takes each row's place in ``classes_`` and its scores, shaped as those of
        ``decision_function``, and returns their gradients and hessians.
    {parameters}
    {class_weight}

    Attributes
    ----------
    {class_attributes}
    {attributes}

    Examples
    --------
    >>> import fasttree as ft
    >>> X = {"sky": ["sun", "rain"] * 20, "wind": [3, 12, None, 5] * 10}
    >>> model = ft.GradientBoostingClassifier(random_state=0).fit(X, ["play", "stay"] * 20)
    >>> model.predict({"sky": "sun", "wind": 3}).tolist()
    ['play']
    """

    def __init__(
        self,
        *,
        loss: str | Derivatives = "log_loss",
        n_estimators: int | str = "auto",
        learning_rate: float | str = "auto",
        max_leaf_nodes: int | str | None = "auto",
        max_depth: int | None = None,
        min_samples_leaf: float | str = "auto",
        l1_regularization: float = 0.0,
        l2_regularization: float = 1.0,
        min_split_gain: float = 0.0,
        subsample: float | str = "auto",
        max_features: float | str | None = "auto",
        max_thresholds: int | str | None = "auto",
        max_bins: int = 255,
        monotonic_cst: Constraints = None,
        target_statistics: bool | str = "auto",
        min_samples_statistic: int = 3,
        early_stopping: bool | str = "auto",
        validation: Any = "auto",
        validation_fraction: float = 0.1,
        n_iter_no_change: int | str | None = "auto",
        warm_start: bool = False,
        verbose: int = 0,
        random_state: "int | np.random.RandomState | None" = None,
        categorical_features: Collection[Any] | None = None,
        n_jobs: int | None = None,
        class_weight: Mapping[Any, float] | str | None = None,
    ) -> None:
        self._store(dict(locals()))

    @documented(fit=_FIT)
    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        groups: Any = None,
        X_val: Any = None,
        y_val: Any = None,
        sample_weight_val: Any = None,
    ) -> Self:
        """Grow the trees, one round after another.

        {fit}
        """
        schema, rows, classes, _ = read_classification(
            X, y, sample_weight, self.categorical_features, self.class_weight, groups
        )
        validation = None
        assert classes is not None
        if _is_given(X_val, y_val, sample_weight_val):
            matrix = schema.read(X_val, type(self).__name__)
            own_classes, labels = read_labels(y_val, matrix.n_rows)
            places = match_classes(own_classes, classes)
            if places.min() < 0:
                raise ValueError(
                    f"y_val has the class {as_builtin(own_classes[places.argmin()])!r}; y does not"
                )
            weights = read_weights(sample_weight_val, matrix.n_rows)
            weights = apply_partial_class_weight(self.class_weight, own_classes, labels, weights)
            validation = Dataset(matrix, places[labels], len(classes), weights)
        return self._boost(Given(X, y, groups, X_val), FitData(schema, rows, classes), validation)

    def decision_function(self, X: Any) -> Floats:
        """Sum the trees.

        Parameters
        ----------
        X : table, or one row as a dict

        Returns
        -------
        ndarray of shape (n_rows, n_classes), or (n_rows,) for two
            With two classes, the log-odds of the second.
        """
        return _flat_if_single(self._predict_raw_scores(X))

    @documented()
    def staged_decision_function(self, X: Any) -> Iterator[Floats]:
        """Sum the trees after each round.

        {staged}
        """
        return map(_flat_if_single, self._staged_scores(X))

    @documented()
    def staged_predict_proba(self, X: Any) -> Iterator[Floats]:
        """Predict probabilities after each round.

        {staged}
        """
        return (self._model.apply_link(s, self.n_jobs) for s in self._staged_scores(X))

    @documented()
    def staged_predict(self, X: Any) -> Iterator[NDArray[Any]]:
        """Predict classes after each round.

        {staged}
        """
        return (
            self.classes_[self._model.classes_from_scores(scores)]
            for scores in self._staged_scores(X)
        )

    def _loss_for(self, rows: Dataset, weights: Floats) -> Loss:
        if not callable(self.loss):
            check_choice("loss", self.loss, ("log_loss",))
        return objectives.of_classes(rows.y, weights, rows.width)


def _flat_if_single(scores: Floats) -> Floats:
    return scores[:, 0] if scores.shape[1] == 1 else scores


@documented(parameters=_PARAMETERS, attributes=_ATTRIBUTES)
class GradientBoostingRegressor(Boosting, BaseRegressor):
    """A sum of trees that is fitted to a target, or to its logarithm.

    Parameters
    ----------
    loss : str or callable, default="squared_error"
        "squared_error", "absolute_error", "huber", "quantile", or on the scale of logarithms
        "poisson", "gamma" or "tweedie". A function takes the targets and their predictions, and
        returns the gradients and hessians.
    alpha : float, default=0.9
        The quantile that "quantile" predicts, or that of the residuals' sizes past which "huber"
        is straight.
    tweedie_power : float, default=1.5
        From 1, which is "poisson", to 2, which is "gamma".
    {parameters}

    Attributes
    ----------
    {attributes}

    Examples
    --------
    >>> import fasttree as ft
    >>> model = ft.GradientBoostingRegressor(random_state=0).fit([[1], [9]] * 20, [10, 30] * 20)
    >>> model.predict([[0], [7]]).round().tolist()
    [10.0, 30.0]
    """

    alpha: float
    tweedie_power: float
    _is_logarithmic: float  # as fitted, whatever `loss` is set to later

    _saved_scalars = ("_is_logarithmic",)

    def __init__(
        self,
        *,
        loss: str | Derivatives = "squared_error",
        alpha: float = 0.9,
        tweedie_power: float = 1.5,
        n_estimators: int | str = "auto",
        learning_rate: float | str = "auto",
        max_leaf_nodes: int | str | None = "auto",
        max_depth: int | None = None,
        min_samples_leaf: float | str = "auto",
        l1_regularization: float = 0.0,
        l2_regularization: float = 1.0,
        min_split_gain: float = 0.0,
        subsample: float | str = "auto",
        max_features: float | str | None = "auto",
        max_thresholds: int | str | None = "auto",
        max_bins: int = 255,
        monotonic_cst: Constraints = None,
        target_statistics: bool | str = "auto",
        min_samples_statistic: int = 3,
        early_stopping: bool | str = "auto",
        validation: Any = "auto",
        validation_fraction: float = 0.1,
        n_iter_no_change: int | str | None = "auto",
        warm_start: bool = False,
        verbose: int = 0,
        random_state: "int | np.random.RandomState | None" = None,
        categorical_features: Collection[Any] | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self._store(dict(locals()))

    @documented(fit=_FIT)
    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        groups: Any = None,
        X_val: Any = None,
        y_val: Any = None,
        sample_weight_val: Any = None,
    ) -> Self:
        """Grow the trees, one round after another.

        {fit}
        """
        schema, rows, _, _ = read_regression(X, y, sample_weight, self.categorical_features, groups)
        check_single_output(y, rows, type(self).__name__)
        objectives.check_targets(self._loss_name(), rows.y[:, 0], rows.weights, "y")
        validation = None
        if _is_given(X_val, y_val, sample_weight_val):
            matrix = schema.read(X_val, type(self).__name__)
            values = read_regression_target(y_val, matrix.n_rows, 1)
            objectives.check_targets(self._loss_name(), values[:, 0], None, "y_val")
            weights = read_weights(sample_weight_val, matrix.n_rows)
            validation = Dataset(matrix, values, 1, weights)
        return self._boost(Given(X, y, groups, X_val), FitData(schema, rows), validation)

    @documented()
    def staged_predict(self, X: Any) -> Iterator[Floats]:
        """Predict targets after each round.

        {staged}
        """
        return (self._model.apply_link(scores, 1)[:, 0] for scores in self._staged_scores(X))

    def _loss_name(self) -> str:
        if callable(self.loss):
            return "squared_error"
        name = check_choice("loss", self.loss, objectives.VALUE_LOSSES)
        return "gamma" if name == "tweedie" and self.tweedie_power == 2 else name

    def _loss_for(self, rows: Dataset, weights: Floats) -> Loss:
        return objectives.of_values(
            self._loss_name(), rows.y[:, 0], weights, *self._loss_parameters()
        )

    def _loss_parameters(self) -> tuple[float, float]:
        alpha = check_in_range("alpha", self.alpha, 1e-9, 1 - 1e-9)
        return alpha, check_in_range("tweedie_power", self.tweedie_power, 1, 2)

    def _is_warm(self, task: FitData) -> bool:
        is_warm = super()._is_warm(task)
        if is_warm and self._is_logarithmic != (self._loss_name() in objectives.POWERS):
            raise ValueError("warm_start needs a loss on the same scale: of logarithms, or not")
        return is_warm

    def _keep(
        self, schema: Schema, trees: Any, classes: NDArray[Any] | None, **learnt: Any
    ) -> None:
        if "_is_logarithmic" not in learnt:
            learnt["_is_logarithmic"] = float(self._loss_name() in objectives.POWERS)
        super()._keep(schema, trees, classes, **learnt)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = False
        return tags
