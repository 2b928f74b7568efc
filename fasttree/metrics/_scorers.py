"""Read the truth once, to compute an estimator's ``score`` for any number of predictions."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._data.targets import (
    check_index_alignment,
    match_classes,
    read_labels,
    read_regression_target,
)
from .._data.weights import read_weights
from ._classification import LabelMetrics
from ._regression import RegressionMetrics


def accuracy_scorer(
    X: Any, y: Any, sample_weight: Any, known: NDArray[Any], n_rows: int
) -> Callable[[NDArray[np.intp]], float]:
    """Read labels once, to score any number of answers, which are places in ``known``."""
    check_index_alignment(X, y=y, sample_weight=sample_weight)
    classes, labels = read_labels(y, n_rows)
    truth, weights = match_classes(classes, known)[labels], read_weights(sample_weight, n_rows)
    return lambda best: LabelMetrics(known, truth, best, weights).accuracy()


def r2_scorer(
    X: Any, y: Any, sample_weight: Any, n_rows: int, n_outputs: int
) -> Callable[[NDArray[np.float64]], float]:
    """Read targets once, to score any number of answers."""
    check_index_alignment(X, y=y, sample_weight=sample_weight)
    values, weights = (
        read_regression_target(y, n_rows, n_outputs),
        read_weights(sample_weight, n_rows),
    )
    return lambda estimates: RegressionMetrics(values, estimates, weights).r2()
