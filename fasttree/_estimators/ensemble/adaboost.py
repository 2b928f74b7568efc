"""AdaBoost: SAMME for classification, and Drucker's R2 for regression."""

import math
from collections.abc import Collection, Iterator
from dataclasses import replace
from typing import Any, NoReturn, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ..._core.data.row_sampling import weighted_bootstrap_counts
from ..._core.ensemble.adaboost import (
    multiply_weights,
    predict_training_classes,
    sum_correct_and_wrong,
    update_weights,
)
from ..._core.predict.batch_predict import predict_classes, predict_values
from ..._core.predict.leaf_quantiles import running_medians
from ..._fit_data import Dataset, check_single_output
from ..._model.link import vote_slope_and_offset
from ..._model.quantiles import root_offsets
from ..._parameters import check_choice
from ...metrics._scorers import accuracy_scorer, r2_scorer
from ..base import BaseClassifier, BaseRegressor
from ..docstrings import documented
from ..tree.base import BaseDecisionTree
from ..tree.builder import GrownTree
from ..tree.cart import DecisionTreeClassifier, DecisionTreeRegressor
from .adaboost_base import BaseAdaBoost, RoundData, RoundResult

Floats: TypeAlias = NDArray[np.float64]

_CHANCE = 1 - 1e-12  # the last tree's error under the next weights is chance, but for rounding
_NO_SHAP = (
    "AdaBoostRegressor has no SHAP values: it predicts the median of its trees, and SHAP needs "
    "their sum. Use fasttree.permutation_importance, or GradientBoostingRegressor"
)

_PARAMETERS = """n_estimators : int, default=50
        The maximum number of rounds. A tree that is perfect or no better than chance ends the fit.
    learning_rate : float, default=1.0
        A factor on each tree's vote, and so on how much the weights change.
    random_state : int or RandomState, optional
        Seeds whatever is drawn, and the choice among equally good splits. If nothing else is drawn,
        None is as 0.
    {verbose}
    {table_parameters}"""

_ATTRIBUTES = """{ensemble_attributes}
    estimator_weights_, estimator_errors_ : ndarray of shape (n_trees,)
        Each tree's vote, and its weighted error in its own round."""

_STAGED_SCORE = """Parameters
        ----------
        X : table
        y : array-like of shape (n_rows,)
        sample_weight : array-like of shape (n_rows,), optional

        Yields
        ------
        float"""


@documented(parameters=_PARAMETERS, attributes=_ATTRIBUTES)
class AdaBoostClassifier(BaseAdaBoost, BaseClassifier):
    """SAMME: a weighted vote of trees, each fitted with more weight on the last one's errors.

    Parameters
    ----------
    estimator : DecisionTreeClassifier, ID3Classifier or C45Classifier, optional
        The kind of tree; by default, a CART stump. It is not changed, and its ``random_state`` and
        ``n_jobs`` are not used.
    {parameters}

    Attributes
    ----------
    {class_attributes}
    {attributes}

    Examples
    --------
    >>> import fasttree as ft
    >>> model = ft.AdaBoostClassifier().fit([[1], [2], [3]], ["out", "in", "out"])
    >>> model.predict([[0], [2], [9]]).tolist()
    ['out', 'in', 'out']
    """

    def __init__(
        self,
        estimator: BaseDecisionTree | None = None,
        *,
        n_estimators: int = 50,
        learning_rate: float = 1.0,
        random_state: "int | np.random.RandomState | None" = None,
        verbose: int = 0,
        categorical_features: Collection[Any] | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self._store(dict(locals()))

    @documented()
    def fit(self, X: Any, y: Any, sample_weight: Any = None, *, groups: Any = None) -> Self:
        """Grow the trees, one after another.

        {fit_classes_in_groups}
        """
        return self._fit(X, self._read_fit_data(X, y, sample_weight, groups))

    def decision_function(self, X: Any) -> Floats:
        """Score each class: 1 for a vote, and -1 / (n_classes - 1) for one against, averaged.

        Parameters
        ----------
        X : table, or one row as a dict

        Returns
        -------
        ndarray of shape (n_rows, n_classes), or (n_rows,) for two
            With two classes, the second's score less the first's.
        """
        return _scores(self._predict_raw_scores(X))

    @documented()
    def staged_predict(self, X: Any) -> Iterator[NDArray[Any]]:
        """Predict classes after each round.

        {staged}
        """
        return (self.classes_[fractions.argmax(axis=1)] for fractions in self._staged_votes(X))

    @documented()
    def staged_predict_proba(self, X: Any) -> Iterator[Floats]:
        """Predict probabilities after each round.

        {staged}
        """
        return (self._model.apply_link(votes, 1) for votes in self._staged_votes(X))

    @documented()
    def staged_decision_function(self, X: Any) -> Iterator[Floats]:
        """Score the classes after each round.

        {staged}
        """
        return map(_scores, self._staged_votes(X))

    @documented(staged=_STAGED_SCORE)
    def staged_score(self, X: Any, y: Any, sample_weight: Any = None) -> Iterator[float]:
        """Measure accuracy after each round.

        {staged}
        """
        n_rows = self._count_rows(X)
        score = accuracy_scorer(X, y, sample_weight, self.classes_, n_rows)
        return (score(fractions.argmax(axis=1)) for fractions in self._staged_votes(X))

    def _make_member(self) -> BaseDecisionTree:
        return self._clone_member(self.estimator, DecisionTreeClassifier(max_depth=1))

    def _evaluate_round(self, grown: GrownTree, data: RoundData, weights: Floats) -> RoundResult:
        tree, row_order = grown.tree, grown.row_order
        labels, n_classes = data.rows.y, data.n_classes
        if row_order is not None and len(row_order) == len(labels):
            # This saves a traversal, which would be a fifth of a round.
            predicted = predict_training_classes(tree._view, tree.n_samples, row_order)
        else:
            predicted = predict_classes(tree._compiled, data.matrix, data.n_threads)
        right, wrong = sum_correct_and_wrong(predicted, labels, weights)
        total = right + wrong
        error = wrong / total
        if error == 0 or error >= (1 - 1 / n_classes) * _CHANCE:
            return RoundResult(error, float(error == 0), None)
        vote = data.learning_rate * (math.log(right) - math.log(wrong) + math.log(n_classes - 1))
        if_wrong = total / (wrong + right * math.exp(-vote))
        factors = if_wrong * math.exp(-vote), if_wrong
        return RoundResult(error, vote, update_weights(predicted, labels, weights, *factors, total))

    def _staged_votes(self, X: Any) -> Iterator[Floats]:
        matrix, total = self._read(X), 0.0
        votes, every_row = np.zeros((matrix.n_rows, len(self.classes_))), np.arange(matrix.n_rows)
        for tree, vote in zip(self._model.trees, self.estimator_weights_, strict=True):
            votes[every_row, predict_classes(tree._compiled, matrix, 1)] += vote
            total += vote
            yield votes / total


def _scores(fractions: Floats) -> Floats:
    if fractions.shape[1] == 2:  # as a difference, so that its sign is the one that `predict` sees
        return 2 * (fractions[:, 1] - fractions[:, 0])
    slope, offset = vote_slope_and_offset(fractions.shape[1])
    return slope * fractions - offset


@documented(parameters=_PARAMETERS, attributes=_ATTRIBUTES)
class AdaBoostRegressor(BaseAdaBoost, BaseRegressor):
    """AdaBoost.R2: the weighted median of trees, each fitted to a sample that favours hard rows.

    Parameters
    ----------
    estimator : DecisionTreeRegressor, optional
        The kind of tree; by default, of depth 3. It is not changed, and its ``random_state`` and
        ``n_jobs`` are not used.
    loss : {"linear", "square", "exponential"}, default="linear"
        The loss of a residual, which is first divided by the round's largest.
    {parameters}

    Attributes
    ----------
    {attributes}

    Examples
    --------
    >>> import fasttree as ft
    >>> model = ft.AdaBoostRegressor(random_state=0).fit([[1], [9]] * 20, [10, 30] * 20)
    >>> model.predict([[0], [7]]).tolist()
    [10.0, 30.0]
    """

    loss: str

    _draws_rows = True
    _is_multi_output = False

    def __init__(
        self,
        estimator: BaseDecisionTree | None = None,
        *,
        n_estimators: int = 50,
        learning_rate: float = 1.0,
        loss: str = "linear",
        random_state: "int | np.random.RandomState | None" = None,
        verbose: int = 0,
        categorical_features: Collection[Any] | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self._store(dict(locals()))

    @documented()
    def fit(self, X: Any, y: Any, sample_weight: Any = None, *, groups: Any = None) -> Self:
        """Grow the trees, one after another. There can be only one output.

        {fit_values_in_groups}
        """
        check_choice("loss", self.loss, ("linear", "square", "exponential"))
        data = self._read_fit_data(X, y, sample_weight, groups)
        check_single_output(y, data.rows, type(self).__name__)
        return self._fit(X, data)

    @documented()
    def staged_predict(self, X: Any) -> Iterator[Floats]:
        """Predict targets after each round.

        {staged}
        """
        model, matrix = self._get_model(), self._read(X)
        roots, votes = root_offsets(model.trees)[:-1], self.estimator_weights_
        values = np.concatenate([tree.value_data for tree in model.trees])
        medians = np.empty((len(votes), matrix.n_rows))
        n_threads = model.count_threads(matrix.n_rows, self.n_jobs)
        for rows, leaves in model.leaves_in_blocks(matrix, n_threads):
            predictions = np.ascontiguousarray(values[roots + leaves])
            medians[:, rows] = running_medians(predictions, predictions.argsort(axis=1), votes)
        for stage in medians:
            yield stage.copy()  # so that keeping one stage does not keep them all

    @documented(staged=_STAGED_SCORE)
    def staged_score(self, X: Any, y: Any, sample_weight: Any = None) -> Iterator[float]:
        """Measure R² after each round.

        {staged}
        """
        score = r2_scorer(X, y, sample_weight, self._count_rows(X), 1)
        return (score(predictions[:, None]) for predictions in self.staged_predict(X))

    def shap_values(self, X: Any, background: Any = None) -> NoReturn:
        """Refuse: a median of trees has no SHAP values that can be found tree by tree.

        Parameters
        ----------
        X : table
        background : table, optional

        Raises
        ------
        TypeError
        """
        raise TypeError(_NO_SHAP)

    def shap_interaction_values(self, X: Any) -> NoReturn:
        """Refuse, as ``shap_values`` does.

        Parameters
        ----------
        X : table

        Raises
        ------
        TypeError
        """
        raise TypeError(_NO_SHAP)

    @property
    def expected_value_(self) -> NoReturn:
        """Absent, as ``shap_values`` are."""
        raise AttributeError(_NO_SHAP)

    def _make_member(self) -> BaseDecisionTree:
        return self._clone_member(self.estimator, DecisionTreeRegressor(max_depth=3))

    def _sample_rows(self, rows: Dataset, weights: Floats, seed: int) -> Dataset:
        n_draws = len(weights) if rows.weights is None else int(np.count_nonzero(weights))
        return replace(rows, weights=weighted_bootstrap_counts(weights, n_draws, seed))

    def _evaluate_round(self, grown: GrownTree, data: RoundData, weights: Floats) -> RoundResult:
        losses = predict_values(grown.tree._compiled, data.matrix, data.n_threads).ravel()
        losses -= data.rows.y.ravel()
        np.abs(losses, out=losses)
        if data.rows.weights is not None:
            losses[data.rows.weights == 0] = 0
        losses /= losses.max() or 1.0
        if self.loss != "linear":
            losses = losses**2 if self.loss == "square" else -np.expm1(-losses)
        total = float(weights.sum())
        error = float((losses * weights).sum()) / total
        if error == 0 or error >= 0.5 * _CHANCE:
            return RoundResult(error, float(error == 0), None)
        vote = data.learning_rate * (math.log1p(-error) - math.log(error))
        factors = np.exp(vote * (losses - losses.max()))
        return RoundResult(error, vote, multiply_weights(weights, factors, total))
