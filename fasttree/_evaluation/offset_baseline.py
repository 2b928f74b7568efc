"""The baseline of a model that has an offset: that offset plus the best constant."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from ..metrics._inputs import Floats, Weights, weighted_mean
from ..metrics._probabilities import ProbabilityMetrics
from ..metrics._regression import RegressionMetrics
from .model_adapter import is_fasttree_estimator

_MAX_ITERATIONS, _TOLERANCE = 500, 1e-7
_MIN_EXPONENT = -300  # so that no row's probabilities all underflow


@dataclass(frozen=True)
class OffsetBaseline:
    """The offsets of the rows that are evaluated."""

    offsets: Floats  # by row and score
    is_logarithmic: bool

    @classmethod
    def of(cls, model: Any, X: Any, offset: Any = None) -> Self | None:
        """None if there is no offset, or if the model is another library's, of unknown link."""
        if not (is_fasttree_estimator(model) and hasattr(model, "_get_model")):
            return None
        fitted = model._get_model()
        if offset is None and not fitted.schema.has_offset:
            return None
        if offset is None and getattr(model, "init_", None) is not None:  # it is part of the model
            return None
        offsets = fitted.read_with_offsets(X, offset, type(model).__name__)[1]
        return cls(offsets, fitted.link == "exp")

    def predict_mean(self, values: RegressionMetrics) -> Floats:
        """Predictions by row and output, whose mean is that of the targets."""
        y, weights, offsets = values.y_true, values.weights, self.offsets
        if not self.is_logarithmic:
            return np.asarray(offsets + weighted_mean(y - offsets, weights))
        exposures = np.exp(np.maximum(offsets - offsets.max(), _MIN_EXPONENT))
        return np.asarray(exposures * weighted_mean(y, weights) / weighted_mean(exposures, weights))

    def predict_proba(self, read: ProbabilityMetrics) -> Floats:
        """Probabilities by row and class, scaled in turn until their means are the frequencies."""
        n_classes = len(read.classes)
        scores = np.pad(self.offsets, ((0, 0), (n_classes - self.offsets.shape[1], 0)))
        proba = np.exp(np.maximum(scores - scores.max(axis=1, keepdims=True), _MIN_EXPONENT))
        frequencies = _class_frequencies(read.y_true, n_classes, read.weights)
        for _ in range(_MAX_ITERATIONS):
            proba /= proba.sum(axis=1, keepdims=True)
            means = weighted_mean(proba, read.weights)
            if np.abs(means - frequencies).max() < _TOLERANCE:
                break
            proba *= frequencies / means
        return np.asarray(proba / proba.sum(axis=1, keepdims=True))


def _class_frequencies(codes: NDArray[Any], n_classes: int, weights: Weights) -> Floats:
    """Among the rows whose class the model knows. An absent class has nearly 0."""
    scaled = None if weights is None else weights / weights.max()
    totals = np.bincount(codes + 1, scaled, n_classes + 1)[1:] + 1e-15
    return np.asarray(totals / totals.sum())
