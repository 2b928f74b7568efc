"""Scorers that read the true values once, for an estimator's ``score`` of many predictions."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._data.multilabel import MultiLabel
from .._data.targets import (
    check_index_alignment,
    match_classes,
    read_labels,
    read_regression_target,
)
from .._data.weights import read_weights
from ._classification import LabelMetrics
from ._inputs import weighted_mean
from ._regression import RegressionMetrics


def accuracy_scorer(
    X: Any, y: Any, sample_weight: Any, known: NDArray[Any] | MultiLabel, n_rows: int
) -> Callable[[NDArray[np.intp]], float]:
    """The scorer takes predictions as indices into ``known``. Of several labels, all must match."""
    check_index_alignment(X, y=y, sample_weight=sample_weight)
    if isinstance(known, MultiLabel):
        codes, weights = known.match(y, n_rows), read_weights(sample_weight, n_rows)
        return lambda y_pred: float(weighted_mean((y_pred == codes).all(axis=1), weights))
    classes, labels = read_labels(y, n_rows)
    y_true, weights = match_classes(classes, known)[labels], read_weights(sample_weight, n_rows)
    return lambda y_pred: LabelMetrics(known, y_true, y_pred, weights).accuracy()


def d2_pinball(
    X: Any, y: Any, sample_weight: Any, predicted: NDArray[np.float64], alpha: tuple[float, ...]
) -> float:
    """The score of predictions by row and quantile."""
    check_index_alignment(X, y=y, sample_weight=sample_weight)
    return RegressionMetrics.read(y, predicted, sample_weight, alpha).d2_pinball(alpha)


def r2_scorer(
    X: Any, y: Any, sample_weight: Any, n_rows: int, n_outputs: int
) -> Callable[[NDArray[np.float64]], float]:
    """The scorer takes predictions of shape (n_rows, n_outputs)."""
    check_index_alignment(X, y=y, sample_weight=sample_weight)
    y_true = read_regression_target(y, n_rows, n_outputs)
    weights = read_weights(sample_weight, n_rows)
    return lambda y_pred: RegressionMetrics(y_true, y_pred, weights).r2()
