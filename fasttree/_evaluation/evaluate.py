"""Call a model on some rows, and choose the report of its predictions."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from .._data.features.unseen_categories import warn_once_per_column
from .._data.inputs.replace_columns import take_rows
from .._data.targets import check_index_alignment
from ..metrics._inputs import check_rows
from .batched import needs_batches, row_batches
from .listwise_report import listwise_report
from .model_adapter import (
    ModelAdapter,
    ScoredTask,
    are_probabilities,
    call_model,
    has_several_labels,
    most_probable_class,
    resolve_listwise_task,
)
from .multilabel_report import evaluate_labels
from .offset_baseline import OffsetBaseline
from .outlier_report import is_outlier_detector, outlier_report
from .report import ClassificationReport, classification_report, regression_report
from .scoring import count_listwise_rows, read_listwise


@warn_once_per_column()
def evaluate(
    model: Any,
    X: Any,
    y: Any,
    *,
    sample_weight: Any = None,
    offset: Any = None,
    groups: Any = None,
    task: ScoredTask = "auto",
) -> Any:
    """Score a model on rows that it was not fitted to, beside a baseline.

    Parameters
    ----------
    model : fitted model, or function
        Anything with ``predict`` or ``predict_proba``, or a function from a table to labels,
        probabilities or numbers.
    X : table
        Passed to the model unchanged; in batches of rows if the probabilities are too many to hold.
    y : array-like of shape (n_rows,), or (n_rows, n_outputs) for several outputs or labels
        In survival, a table of "event" and "time". For an isolation forest, an outlier is True or
        1 among False or 0, or else -1 among 1.
    sample_weight : array-like of shape (n_rows,), optional
    offset : array-like, optional
        Passed to the model's prediction methods, for a booster that was fitted with an array as
        its offset. The baseline of a fasttree model uses it too, as it does an offset column.
    groups : array-like of shape (n_rows,), optional
        In ranking, the id of each row's query.
    task : {"auto", "classification", "regression", "ranking", "survival"}, default="auto"
        Needed only if it cannot be inferred from the model or its predictions. The last two are
        inferred only from a fasttree ranker or survival model.

    Returns
    -------
    Report
        That of classification, regression, several labels, ranking, survival or outliers.
        It prints as tables; ``scores``, ``baseline`` and ``to_dict()`` give the numbers.

    Examples
    --------
    >>> X, y = {"size": [1, 2, 3, 4]}, ["small", "small", "small", "large"]
    >>> report = evaluate(lambda X: ["small", "small", "large", "large"], X, y)
    >>> report["cohen_kappa"], report.baseline["accuracy"]
    (0.5, 0.75)
    """
    check_index_alignment(X, y=y, sample_weight=sample_weight, groups=groups)
    if is_outlier_detector(model):
        if offset is not None or groups is not None or task != "auto":
            raise ValueError("an isolation forest is evaluated without offset, groups or task")
        return outlier_report(model, X, y, sample_weight)
    if listwise := resolve_listwise_task(model, task, groups):
        adapter, n_rows = ModelAdapter.of(model), count_listwise_rows(listwise, y, sample_weight)[0]
        adapter = adapter if offset is None else adapter.with_offset(offset)
        scores = call_model(adapter.predict, X, n_rows)
        return listwise_report(
            read_listwise(listwise, y, scores, groups, sample_weight), adapter.model
        )
    n_rows, _ = check_rows(y, sample_weight)
    if has_several_labels(model):
        return evaluate_labels(model, X, y, sample_weight, offset, n_rows)
    adapter = ModelAdapter.of(model, task)
    offsets = OffsetBaseline.of(adapter.model, X, offset)
    if offset is not None:  # which is as large as the probabilities, so batches would save little
        adapter = adapter.with_offset(offset)
    elif (
        not offsets
        and adapter.task == "classification"
        and needs_batches(n_rows, adapter.n_classes)
    ):
        return _evaluate_in_batches(adapter, X, y, sample_weight, n_rows)
    predictions = call_model(adapter.predict, X, n_rows)
    if adapter.infer_task(y, predictions) == "regression":
        return regression_report(y, predictions, sample_weight, adapter.model, offsets)
    classes = adapter.infer_classes(y, n_rows)
    if are_probabilities(predictions, classes):
        predicted = classes[most_probable_class(predictions, classes)]
        return classification_report(y, predicted, predictions, classes, sample_weight, offsets)
    probabilities = adapter.predict_proba and call_model(adapter.predict_proba, X, n_rows)
    return classification_report(y, predictions, probabilities, classes, sample_weight, offsets)


def _evaluate_in_batches(
    adapter: ModelAdapter, X: Any, y: Any, sample_weight: Any, n_rows: int
) -> ClassificationReport:
    """Labels are batched too, since a model may compute them from all the probabilities."""
    check_rows(y, None, X=next(iter(X.values()), ()) if isinstance(X, Mapping) else X)
    classes, predict_proba, labels = adapter.infer_classes(y, n_rows), adapter.predict_proba, []
    for rows in row_batches(n_rows, len(classes)):
        predictions = call_model(adapter.predict, take_rows(X, rows), len(rows))
        if are_probabilities(predictions, classes):
            predict_proba = adapter.predict
            predictions = classes[most_probable_class(predictions, classes)]
        labels.append(predictions)
    predict_rows = predict_proba and (
        lambda rows: call_model(predict_proba, take_rows(X, rows), len(rows))
    )
    return classification_report(y, np.concatenate(labels), predict_rows, classes, sample_weight)
