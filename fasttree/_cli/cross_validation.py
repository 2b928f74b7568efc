"""The cross-validated report of ``fasttree fit``."""

import copy
import inspect
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from .._data.targets import match_classes
from .._evaluation.batched import needs_batches
from .._evaluation.offset_baseline import OffsetBaseline
from .._evaluation.report import Report, classification_report, regression_report
from .._evaluation.splitting import folds
from .terminal import progress

Groups: TypeAlias = NDArray[np.int32] | None


def fit_takes(model: Any, keyword: str) -> bool:
    """Whether the estimator's ``fit`` has this parameter."""
    return keyword in inspect.signature(model.fit).parameters


def fit_model(model: Any, X: Any, y: NDArray[Any], groups: Groups, offset: list[str]) -> Any:
    """Fit, with any offset columns, and with the groups if the estimator takes them."""
    keywords: dict[str, Any] = {"offset": offset} if offset else {}
    if groups is not None and fit_takes(model, "groups"):
        keywords["groups"] = groups
    return model.fit(X, y, **keywords)


def cross_validate(
    unfitted: Any,
    X: Any,
    y: NDArray[Any],
    groups: Groups,
    offset: list[str],
    classes: NDArray[Any] | None,
    n_folds: int,
) -> Report:
    """Score each row with a model that was fitted, and pruned, without it."""
    dtype = np.float64 if classes is None else classes.dtype
    predicted = probabilities = None
    if classes is not None and hasattr(unfitted, "predict_proba"):
        probabilities = _OutOfFoldProbabilities(X, classes)
    with progress("Cross-validating", n_folds) as advance:
        stratify = classes is not None
        for train, test in folds(y, n_folds, X=X, groups=groups, stratify=stratify, random_state=0):
            train_groups = None if groups is None else groups[train]
            model = fit_model(
                copy.deepcopy(unfitted), X.take(train), y[train], train_groups, offset
            )
            values = model.predict(X.take(test))
            if predicted is None:  # several quantiles have a column each
                predicted = np.empty((len(y), *values.shape[1:]), dtype)
            predicted[test] = values
            if probabilities is not None:
                probabilities.add(model, test)
            advance(1)
    offsets = OffsetBaseline.of(model, X)
    if classes is None:
        return regression_report(y, predicted, model=unfitted, offsets=offsets)
    return classification_report(y, predicted, probabilities, classes, offsets=offsets)


class _OutOfFoldProbabilities:
    """Keeps the probabilities or, if there are too many, the models that compute them."""

    def __init__(self, X: Any, classes: NDArray[Any]) -> None:
        self._X, self._classes = X, classes
        shape = len(X), len(classes)
        self._stored = None if needs_batches(*shape) else np.zeros(shape)
        self._folds: list[tuple[Any, NDArray[np.intp]]] = []

    def add(self, model: Any, test: NDArray[np.intp]) -> None:
        if self._stored is None:
            self._folds.append((model, test))
        else:
            self._fill(self._stored, test, model, test)

    def __call__(self, rows: NDArray[np.intp]) -> NDArray[np.float64]:
        if self._stored is not None:
            return self._stored[rows]
        block = np.zeros((len(rows), len(self._classes)))
        for model, test in self._folds:
            if len(in_fold := np.flatnonzero(np.isin(rows, test))):
                self._fill(block, in_fold, model, rows[in_fold])
        return block

    def _fill(
        self, out: NDArray[Any], positions: NDArray[np.intp], model: Any, rows: NDArray[np.intp]
    ) -> None:
        columns = match_classes(model.classes_, self._classes)  # a fold may lack a rare class
        out[np.ix_(positions, columns)] = model.predict_proba(self._X.take(rows))
