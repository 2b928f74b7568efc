"""The ``estimator`` and ``X`` that a scikit-learn scorer gets while boosting is under way.

The fit has the scores of the validation rows already, so no model is built and no table is read.
"""

from typing import Any, NoReturn

import numpy as np
from numpy.typing import NDArray

from ..._data.multilabel import MultiLabel
from ..base import BaseClassifier, BaseRegressor
from .heavy_weights import Floats

_ONLY_PREDICTS = "scoring can only pass X, as it is, to the estimator's methods of prediction"


class HeldOutRows:
    """Stands for the validation rows. Reading it is an error."""

    def __init__(self, n_rows: int) -> None:
        self._n_rows = n_rows

    def __len__(self) -> int:
        return self._n_rows

    def __getitem__(self, key: object) -> NoReturn:
        raise TypeError(_ONLY_PREDICTS)

    def select(self, X: object, values: Floats) -> Floats:
        """A copy of these rows' values, if ``X`` is these rows."""
        if X is not self:
            raise TypeError(_ONLY_PREDICTS)
        return values.copy()


class RegressorSoFar(BaseRegressor):
    """Predicts the validation rows as the rounds so far do."""

    def __init__(self, rows: HeldOutRows, values: Floats) -> None:
        self.rows, self.values = rows, values

    def _predict_values(self, X: Any) -> Floats:
        return self.rows.select(X, self.values)


class ClassifierSoFar(BaseClassifier):
    """Predicts the validation rows as the rounds so far do."""

    def __init__(
        self, rows: HeldOutRows, values: Floats, scores: Floats, classes: NDArray[Any] | MultiLabel
    ) -> None:
        self.rows, self.values, self.scores = rows, values, scores
        self.multilabel = classes if isinstance(classes, MultiLabel) else None
        self.classes = self.classes_ = self.multilabel.classes if self.multilabel else classes

    def _get_multilabel(self) -> MultiLabel | None:
        return self.multilabel

    def _predict_values(self, X: Any) -> Floats:
        return self.rows.select(X, self.values[:, : len(self.classes_)])

    def _predict_class_indices(self, X: Any) -> NDArray[np.intp]:
        values, multilabel = self._predict_values(X), self.multilabel
        return multilabel.best_classes(values) if multilabel else np.asarray(values.argmax(axis=1))

    def decision_function(self, X: Any) -> Floats:
        """The raw scores."""
        return self.rows.select(X, self.scores[:, 0] if self.scores.shape[1] == 1 else self.scores)
