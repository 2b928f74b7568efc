"""The cross-validated report of ``fasttree fit``."""

import copy
import inspect
from dataclasses import replace
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from .._data.inputs.replace_columns import take_rows
from .._data.multilabel import MultiLabel, split_columns
from .._data.targets import match_classes
from .._evaluation.batched import needs_batches
from .._evaluation.listwise_report import listwise_report
from .._evaluation.model_adapter import find_listwise_task
from .._evaluation.multilabel_report import multilabel_report
from .._evaluation.offset_baseline import OffsetBaseline
from .._evaluation.report import Report, classification_report, regression_report
from .._evaluation.scoring import read_listwise
from .._evaluation.splitting import folds
from ..metrics._survival import SurvivalMetrics
from .terminal import progress

Groups: TypeAlias = NDArray[np.int32] | None


def fit_takes(model: Any, keyword: str) -> bool:
    """Whether the estimator's ``fit`` has this parameter."""
    return keyword in inspect.signature(model.fit).parameters


def fit_model(model: Any, X: Any, y: Any, groups: Groups, offset: list[str]) -> Any:
    """Fit, with any offset columns, and with the groups if the estimator takes them."""
    keywords: dict[str, Any] = {"offset": offset} if offset else {}
    if groups is not None and fit_takes(model, "groups"):
        keywords["groups"] = groups
    return model.fit(X, y, **keywords)


def cross_validate(
    unfitted: Any,
    X: Any,
    y: Any,
    groups: Groups,
    offset: list[str],
    classes: NDArray[Any] | MultiLabel | None,
    n_folds: int,
) -> Report:
    """Score each row with a model that was fitted, and pruned, without it."""
    predicted, probabilities, fold_of_row = None, [], np.empty(len(y), np.intp)
    if isinstance(classes, MultiLabel):
        dtype: Any = object
        probabilities = [
            _OutOfFoldProbabilities(X, own, i) for i, own in enumerate(classes.classes)
        ]
    else:
        dtype = np.float64 if classes is None else classes.dtype
        if classes is not None and hasattr(unfitted, "predict_proba"):
            probabilities = [_OutOfFoldProbabilities(X, classes)]
    with progress("Cross-validating", n_folds) as advance:
        stratify = isinstance(classes, np.ndarray)
        parts = folds(y, n_folds, X=X, groups=groups, stratify=stratify, random_state=0)
        for fold, (train, test) in enumerate(parts):
            train_groups = None if groups is None else groups[train]
            model = fit_model(
                copy.deepcopy(unfitted), X.take(train), take_rows(y, train), train_groups, offset
            )
            values = model.predict(X.take(test))
            if predicted is None:  # several quantiles have a column each
                predicted = np.empty((len(y), *values.shape[1:]), dtype)
            predicted[test], fold_of_row[test] = values, fold
            for each in probabilities:
                each.add(model, test)
            advance(1)
    if task := find_listwise_task(model):
        read = read_listwise(task, y, predicted, groups, None)
        if isinstance(read, SurvivalMetrics):
            read = replace(read, models=fold_of_row)
        return listwise_report(read, model)
    offsets = OffsetBaseline.of(model, X)
    if classes is None:
        return regression_report(y, predicted, model=unfitted, offsets=offsets)
    if isinstance(classes, MultiLabel):
        y_true, y_pred = (split_columns(table, len(y))[0] for table in (y, predicted))
        return multilabel_report(classes, y_true, y_pred, probabilities, offsets=offsets)
    return classification_report(
        y, predicted, next(iter(probabilities), None), classes, offsets=offsets
    )


class _OutOfFoldProbabilities:
    """Keeps the probabilities or, if there are too many, the models that compute them."""

    def __init__(self, X: Any, classes: NDArray[Any], label: int | None = None) -> None:
        self._X, self._classes, self._label = X, classes, label  # the label is one of several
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
        classes, probabilities = model.classes_, model.predict_proba(self._X.take(rows))
        if self._label is not None:
            classes, probabilities = classes[self._label], probabilities[self._label]
        columns = match_classes(classes, self._classes)  # a fold may lack a rare class
        out[np.ix_(positions, columns)] = probabilities
