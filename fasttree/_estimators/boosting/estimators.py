"""Gradient boosting estimators: second-order boosting of leaf-wise trees on histograms."""

from collections.abc import Collection, Iterator, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from ..._core.data.matrix import Matrix
from ..._data.parsing.objects import as_builtin
from ..._data.targets import (
    match_classes,
    read_labels,
    read_regression_target,
)
from ..._data.weights import apply_partial_class_weight, read_weights
from ..._fit_data import (
    Dataset,
    FitData,
    check_single_output,
    multilabel_rows,
    read_classification,
    read_regression,
)
from ..._model.intervals import INTERVAL_ARRAYS
from ...metrics._scorers import d2_pinball, r2_scorer
from ..base import BaseClassifier, BaseRegressor, ClassWeight, log_probabilities
from ..docstrings import documented
from ..tree.cart import Constraints
from .base import BaseGradientBoosting
from .callbacks import Callback
from .custom_objectives import LossFunction
from .heavy_weights import Floats
from .interactions import Interactions
from .intervals import Calibrator, FinishedFit, HeldOutRows, predict_interval
from .scoring import ScoringFunction

if TYPE_CHECKING:
    pass

PARAMETERS = """n_estimators : int or "auto", default="auto"
        A number gives one model of that many rounds, and makes each other "auto" a
        customary value. "auto" tunes those with short pilot fits, and stops early: on ``X_val`` if
        it is given, and otherwise on held-out rows.
    learning_rate : float or "auto", default="auto"
        A factor on each tree's values.
    max_leaf_nodes : int, None or "auto", default="auto"
        The maximum number of leaves in a tree. None allows 16,384, as does "auto" if
        ``max_depth`` is given.
    {max_depth}
    min_samples_leaf : int, float or "auto", default="auto"
        The minimum number of rows in a leaf, which must also have that many rows' fraction of its
        parent's hessian. A float is a fraction of all rows.
    l1_regularization : float, default=0.0
        Subtracted from the absolute value of each leaf's sum of gradients.
    l2_regularization : float, default=1.0
        Added to each leaf's sum of hessians.
    min_split_gain : float, default=0.0
        The minimum that a split must add to the sum of G**2 / (H + l2) over the leaves.
    subsample : float or "auto", default="auto"
        The probability that a tree sees each row.
    max_features : int, float, "sqrt", "log2", None or "auto", default="auto"
        How many columns to draw at random for each split.
    max_thresholds : int, None or "auto", default="auto"
        The maximum number of thresholds to try in a column for each split. They are evenly spaced
        from a random start.
    max_bins : int, default=255
        The maximum number of bins for the known values of a numeric column, up to 255.
    {monotonic_cst}
    interaction_cst : {"pairwise", "no_interactions"} or list of sets of columns, optional
        The columns on a path from a root to a leaf must all be in one set. A column is a name or
        a position, and those that are not listed form one more set. "pairwise" allows any two
        columns on a path, and "no_interactions" one.
    multi_strategy : {"auto", "per_output", "vector"}, default="auto"
        With several scores, whether a round grows a tree for each, or one tree with a value for
        them all in each leaf. "auto" is "vector" for several quantiles. If ``n_estimators`` is
        "auto", it is also "vector" for five classes or more, and a pilot fit of each decides for
        several labels or outputs. In a warm start it is the model's strategy.
    generate_features : bool or "auto", default="auto"
        Whether to try differences, ratios, products and weighted sums of columns, and parts of
        dates, and to keep them if they lower the loss on held-out rows. "auto" does so if
        ``n_estimators`` is "auto".
    target_statistics : bool or "auto", default="auto"
        Whether to use target encoding: to derive counts and mean targets from high-cardinality
        columns, alone and in pairs. "auto" does so if ``n_estimators`` is "auto", and otherwise
        only for a column with more categories than bins.
    min_samples_statistic : int, default=3
        The minimum number of distinct rows, or groups, behind a target encoding. A rarer category
        or pair is treated as unseen, so that a saved model does not reveal its targets.
    early_stopping : bool or "auto", default="auto"
        Whether to keep only the rounds up to the best on the validation rows. "auto" does so if
        ``n_estimators`` is "auto", or ``X_val``, ``validation``, ``n_iter_no_change``, ``scoring``
        or ``tol`` is given.
    scoring : str, callable or None, default="loss"
        What to stop on: the loss, a name in ``fasttree.metrics`` or a scikit-learn scorer's, or a
        function ``(y, predicted)`` or ``(estimator, X, y)`` for which higher is better. None is
        the metric of ``score``.
    validation : {"auto", "random", "blocks", "last"}, splitter or None, default="auto"
        Which rows to stop on, if ``X_val`` is not given: random ones, contiguous blocks, the last
        ones, or the test rows of a scikit-learn splitter. "auto" keeps copies of a row together,
        and takes blocks if neighbouring rows are dependent. None holds out no rows.
    validation_fraction : float, default=0.1
        The fraction of the rows that each model stops on, if ``X_val`` is not given.
    n_iter_no_change : int, None or "auto", default="auto"
        How many rounds to wait for an improvement; None waits through them all.
    tol : float, default=0.0
        Stop when none of ``n_iter_no_change`` rounds beats the one before them by more than this.
    callbacks : list of callable, optional
        Each is called after every round with an object that has ``round``, ``train_loss`` and
        ``validation``, a dict of metrics for each validation set. A true result stops the fit.
    init : estimator or "zero", optional
        What the trees are added to. By default it is the best constant, and "zero" leaves that
        out. A copy of an estimator is fitted first, and its predictions act as an array of offsets
        that the model computes itself. Such a model can be pickled, but not saved or exported, and
        its SHAP values and importances are those of the trees alone.
    warm_start : bool, default=False
        Whether ``fit`` keeps the rounds that there are, and adds the rest of ``n_estimators``, or
        with "auto" as many as help. The rows may be new, and have new categories but no new class.
    {verbose}
    random_state : int or RandomState, optional
        Seeds the folds, and the samples of rows and columns. None is the same as 0.
    {table_parameters}"""

ATTRIBUTES = """trees_ : list of Tree
        The fitted trees, whose values add up to the scores. After Ctrl-C they are those of the
        rounds that were finished, if any were.
    n_iter_, n_estimators_ : int
        The number of rounds that were kept.
    is_categorical_ : ndarray of bool, or None
        Which columns were read as categories; None if none were.
    init_ : estimator or None
        The fitted copy of ``init``, if that is an estimator.
    train_loss_, validation_loss_ : ndarray
        The mean loss after each round, including those tried after the last that was kept. The
        second is empty if no rows were held out.
    validation_history_ : list of dict
        For each validation set, arrays by round of its "loss" and of the metric of ``scoring``.
    validation_ : str or None
        How rows were held out: "random", "blocks", "last" or "splitter". None if none were.
    params_ : dict
        Each parameter's value in the last fit, with what was chosen in place of each "auto". No
        parameter gives the number of averaged models, or the rise of an automatic learning rate.
    generated_features_ : list of str
        The names of the generated features that the trees split on, such as "price / area".
    feature_importances_ : ndarray of shape (n_features_in_,)
        Each column's fraction of the gain of all the splits.
    {table_attributes}"""


@documented(parameters=PARAMETERS, attributes=ATTRIBUTES)
class GradientBoostingClassifier(BaseGradientBoosting, BaseClassifier):
    """A sum of trees that is fitted to the log-odds of the classes.

    Parameters
    ----------
    loss : "log_loss" or callable, default="log_loss"
        A function takes each row's index in ``classes_`` and its scores, shaped as those of
        ``decision_function``, and returns their gradients and hessians. An attribute
        ``init_score`` of the function sets the starting scores. Several labels need "log_loss".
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

    loss: str | LossFunction

    def __init__(
        self,
        *,
        loss: str | LossFunction = "log_loss",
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
        interaction_cst: Interactions = None,
        multi_strategy: str = "auto",
        generate_features: bool | str = "auto",
        target_statistics: bool | str = "auto",
        min_samples_statistic: int = 3,
        early_stopping: bool | str = "auto",
        scoring: str | ScoringFunction | None = "loss",
        validation: Any = "auto",
        validation_fraction: float = 0.1,
        n_iter_no_change: int | str | None = "auto",
        tol: float = 0.0,
        callbacks: Sequence[Callback] | None = None,
        init: Any = None,
        warm_start: bool = False,
        verbose: int = 0,
        random_state: "int | np.random.RandomState | None" = None,
        categorical_features: Collection[Any] | None = None,
        n_jobs: int | None = None,
        class_weight: ClassWeight = None,
    ) -> None:
        self._store(dict(locals()))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = not callable(self.loss)  # only binary: no `multi_output`
        return tags

    def _read_training_set(self, X: Any, y: Any, sample_weight: Any, groups: Any) -> FitData:
        categorical, class_weight = self.categorical_features, self.class_weight
        return read_classification(X, y, sample_weight, categorical, class_weight, groups, True)

    def _read_validation_set(self, data: FitData, matrix: Matrix, y: Any, weight: Any) -> Dataset:
        if (multilabel := data.rows.multilabel) is not None:
            codes = multilabel.match(y, matrix.n_rows)
            multilabel.check_known((codes < 0) & (multilabel.n_classes > 1), "y_val")
            return multilabel_rows(matrix, multilabel, codes, weight, self.class_weight)
        own_classes, labels = read_labels(y, matrix.n_rows)
        indices = match_classes(own_classes, np.asarray(data.classes))
        if indices.min() < 0:
            unknown = as_builtin(own_classes[indices.argmin()])
            raise ValueError(f"y_val has the class {unknown!r}; y does not")
        weights = read_weights(weight, matrix.n_rows)
        weights = apply_partial_class_weight(self.class_weight, own_classes, labels, weights)
        return Dataset(matrix, indices[labels], data.rows.width, weights)

    @documented()
    def predict(self, X: Any, *, offset: Any = None) -> NDArray[Any]:
        """Predict each row's most probable class; the first in ``classes_`` if there is a tie.

        {rows_with_offset}

        Returns
        -------
        ndarray of shape (n_rows,), or (n_rows, n_labels) if there are several
        """
        scores = self._predict_raw_scores(X, offset)
        return self._decode(self._model.classes_from_scores(scores))

    @documented()
    def predict_proba(self, X: Any, *, offset: Any = None) -> Any:
        """Predict class probabilities.

        {rows_with_offset}

        Returns
        -------
        ndarray of shape (n_rows, n_classes), or a list with one for each of several labels
            In the order of ``classes_``.
        """
        scores = self._predict_raw_scores(X, offset)
        return self._model.probabilities_from_scores(scores, self.n_jobs)

    @documented()
    def predict_log_proba(self, X: Any, *, offset: Any = None) -> Any:
        """Predict the natural logarithms of the class probabilities.

        {rows_with_offset}

        Returns
        -------
        ndarray of shape (n_rows, n_classes), or a list with one for each of several labels
        """
        keywords = {} if offset is None else {"offset": offset}  # a subclass may take none
        return log_probabilities(self.predict_proba(X, **keywords))

    @documented()
    def score(self, X: Any, y: Any, sample_weight: Any = None, *, offset: Any = None) -> float:
        """Measure accuracy.

        {score_with_offset}
        """
        scores = self._predict_raw_scores(X, offset)
        return self._accuracy(X, y, sample_weight, self._model.classes_from_scores(scores))

    @documented()
    def decision_function(self, X: Any, *, offset: Any = None) -> Floats:
        """Sum the trees and any offset.

        {rows_with_offset}

        Returns
        -------
        ndarray of shape (n_rows, n_classes), or (n_rows,) for two
            With two classes, the log-odds of the second. Several labels have a column each.
        """
        return _squeeze_single_output(self._predict_raw_scores(X, offset))

    @documented()
    def staged_decision_function(self, X: Any, *, offset: Any = None) -> Iterator[Floats]:
        """Sum the trees after each round.

        {rows_with_offset}

        {yields_by_round}
        """
        return map(_squeeze_single_output, self._staged_scores(X, offset))

    @documented()
    def staged_predict_proba(self, X: Any, *, offset: Any = None) -> Iterator[Any]:
        """Predict probabilities after each round.

        {rows_with_offset}

        {yields_by_round}
        """
        stages = self._staged_scores(X, offset)
        return (self._model.probabilities_from_scores(s, self.n_jobs) for s in stages)

    @documented()
    def staged_predict(self, X: Any, *, offset: Any = None) -> Iterator[NDArray[Any]]:
        """Predict classes after each round.

        {rows_with_offset}

        {yields_by_round}
        """
        stages = self._staged_scores(X, offset)
        return (self._decode(self._model.classes_from_scores(s)) for s in stages)


def _squeeze_single_output(scores: Floats) -> Floats:
    return scores[:, 0] if scores.shape[1] == 1 else scores


@documented(parameters=PARAMETERS, attributes=ATTRIBUTES)
class GradientBoostingRegressor(BaseGradientBoosting, BaseRegressor):
    """A sum of trees that is fitted to a target, or to its logarithm.

    Parameters
    ----------
    loss : str or callable, default="squared_error"
        "squared_error", "absolute_error", "huber", "quantile", or with a log link
        "poisson", "gamma" or "tweedie". A function takes the targets and their predictions, and
        returns the gradients and hessians. If it has the attribute ``link = "log"``, it takes the
        logarithms of the predictions. An attribute ``init_score`` sets the starting score.
        Several outputs need "squared_error".
    alpha : float or list of float, default=0.9
        The quantile that "quantile" predicts, or that of the absolute residuals beyond which
        "huber" is linear. With a list, "quantile" predicts a column for each, and they never cross.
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

    loss: str | LossFunction
    _is_logarithmic: float  # how a model file records the link
    _quantiles: Floats  # only if `alpha` is a list

    _saved_scalars = ("_is_logarithmic",)
    _saved_arrays = (*BaseGradientBoosting._saved_arrays, *INTERVAL_ARRAYS, "_quantiles")
    _calibration_arrays = INTERVAL_ARRAYS

    def __init__(
        self,
        *,
        loss: str | LossFunction = "squared_error",
        alpha: float | Sequence[float] = 0.9,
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
        interaction_cst: Interactions = None,
        multi_strategy: str = "auto",
        generate_features: bool | str = "auto",
        target_statistics: bool | str = "auto",
        min_samples_statistic: int = 3,
        early_stopping: bool | str = "auto",
        scoring: str | ScoringFunction | None = "loss",
        validation: Any = "auto",
        validation_fraction: float = 0.1,
        n_iter_no_change: int | str | None = "auto",
        tol: float = 0.0,
        callbacks: Sequence[Callback] | None = None,
        init: Any = None,
        warm_start: bool = False,
        verbose: int = 0,
        random_state: "int | np.random.RandomState | None" = None,
        categorical_features: Collection[Any] | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self._store(dict(locals()))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = isinstance(self.loss, str) and self.loss == "squared_error"
        return tags

    def _read_training_set(self, X: Any, y: Any, sample_weight: Any, groups: Any) -> FitData:
        data = read_regression(X, y, sample_weight, self.categorical_features, groups)
        if data.rows.width == 1:  # for its warning about a column vector
            check_single_output(y, data.rows, type(self).__name__)
        return data

    def _read_validation_set(self, data: FitData, matrix: Matrix, y: Any, weight: Any) -> Dataset:
        values = read_regression_target(y, matrix.n_rows, data.rows.width)
        return Dataset(matrix, values, data.rows.width, read_weights(weight, matrix.n_rows))

    def _prepare_calibration(self, fit: FinishedFit) -> Calibrator | None:
        unseen = HeldOutRows.collect(fit)
        return None if unseen is None else unseen.calibrate

    @documented()
    def predict(self, X: Any, *, offset: Any = None, raw_score: bool = False) -> Floats:
        """Predict each row's target.

        {rows_with_offset}
        {raw_score}

        Returns
        -------
        ndarray of shape (n_rows,), or (n_rows, n_outputs) if there are several
            If ``alpha`` is a list, there is a column for each quantile, in that order.
        """
        scores = self._predict_raw_scores(X, offset)
        if not (raw_score or self._model.link == "identity"):
            scores = self._model.apply_link(scores, 1)
        return scores.ravel() if scores.shape[1] == 1 and not self._model.quantiles else scores

    def predict_interval(self, X: Any, coverage: float = 0.9, *, offset: Any = None) -> Floats:
        """Predict a range for each row's target, calibrated on rows that the fit held out.

        Parameters
        ----------
        X : table, or one row as a dict
        coverage : float, default=0.9
            The fraction of targets that it is meant to hold, with equal tails above and below.
        offset : array-like of shape (n_rows,) or float, optional
            As in ``predict``.

        Returns
        -------
        ndarray of shape (n_rows, 2)
            The lower and upper ends, which are included.

        Raises
        ------
        ValueError
            If the fit had neither held-out rows nor ``X_val``, or too few for this coverage.
        """
        if self._get_model().quantiles:
            raise ValueError(
                "predict_interval needs a model of one prediction a row, but alpha is a list. "
                "predict gives the quantiles, which are not calibrated. For calibrated intervals, "
                "fit with one alpha or with another loss"
            )
        return predict_interval(self, X, coverage, self._resolve_offset(X, offset))

    @documented()
    def score(self, X: Any, y: Any, sample_weight: Any = None, *, offset: Any = None) -> float:
        """Measure R², the fraction of the targets' variance that is explained.

        If ``alpha`` is a list, it is D²: the fraction of the pinball loss of the best constant
        quantiles that the model removes.

        {score_with_offset}
        """
        scores = self._predict_raw_scores(X, offset)
        predicted = self._model.apply_link(scores, 1)
        if quantiles := self._model.quantiles:
            return d2_pinball(X, y, sample_weight, predicted, quantiles)
        return r2_scorer(X, y, sample_weight, *scores.shape)(predicted)

    @documented()
    def staged_predict(
        self, X: Any, *, offset: Any = None, raw_score: bool = False
    ) -> Iterator[Floats]:
        """Predict targets after each round.

        {rows_with_offset}
        {raw_score}

        {yields_by_round}
        """
        stages = self._staged_scores(X, offset)
        values = (s if raw_score else self._model.apply_link(s, 1) for s in stages)
        return values if self._get_model().quantiles else map(_squeeze_single_output, values)
