"""Predict on a frame, partition by partition."""

import copy
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._estimators.base import BaseEstimator
from .._parameters import check_choice
from .._rules.rule_list import RuleList


class PartitionPredictor:
    """A model's method, for partitions that may be empty."""

    def __init__(self, model: Any, method: str, columns: list[Any]) -> None:
        import pandas as pd

        if not isinstance(model, BaseEstimator | RuleList):
            raise TypeError(f"model must be a fasttree model; got {type(model).__name__}")
        self.method = check_choice("method", method, ("predict", "predict_proba"))
        if not hasattr(model, method):
            raise ValueError(f"a {type(model).__name__} has no {method}")
        self._model = copy.copy(model)  # so that a later fit does not change a lazy result
        if isinstance(model, BaseEstimator):
            vars(self._model)["n_jobs"] = 1  # the engine already gives each core a partition
        # A row of missing values reveals absent or repeated columns early, and the output's form.
        self.example = self._predict(pd.DataFrame([[None] * len(columns)], columns=columns))
        self.classes = getattr(model, "classes_", None)
        # For pandas. Dask cannot write a column of objects, since it does not know what they are.
        self.dtype = self.example.dtype
        if self.classes is not None and self.dtype.kind in "OU":
            self.dtype = pd.Series(self.classes.tolist()).dtype

    def __call__(self, frame: Any) -> NDArray[Any]:
        return self._predict(frame) if len(frame) else self.example[:0]

    def _predict(self, frame: Any) -> NDArray[Any]:
        return np.asarray(getattr(self._model, self.method)(frame))
