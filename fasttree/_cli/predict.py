"""``fasttree predict`` and ``fasttree evaluate``."""

import json
from argparse import Namespace
from collections import Counter
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from .._data.columns import object_array
from .._data.features.categories import CategoryFeature
from .._data.features.feature_types import NUMBER
from .._data.inputs.series import read_series
from .._data.multilabel import MultiLabel
from .._data.parsing.objects import as_builtin, as_categories
from .._data.schema import Schema
from .._evaluation.formatting import format_count
from .._evaluation.listwise_report import listwise_report
from .._evaluation.model_adapter import find_listwise_task, find_predict_proba
from .._evaluation.multilabel_report import multilabel_report
from .._evaluation.offset_baseline import OffsetBaseline
from .._evaluation.outlier_report import is_outlier_detector, outlier_report
from .._evaluation.report import Report, classification_report, regression_report
from .._evaluation.scoring import read_listwise
from .matching import match_features, match_target
from .model_file import load_model
from .normalize import CellParser, Cells
from .output import check_output
from .reading import read_table
from .target import mask_complete_rows, mask_known_targets, read_group_columns, read_targets
from .terminal import progress, quote
from .writing import check_table_name, write_table

_LISTWISE_NAMES: dict[str | None, str] = {"ranking": "score", "survival": "risk"}


def predict(options: Namespace) -> None:
    """Write a row of predictions for each row of the file, in its order."""
    check_output(options.output, options.file, options.model)
    check_table_name(options.output)
    model, schema, targets = load_model(options.model)
    if options.probabilities and not hasattr(model, "predict_proba"):
        raise ValueError(f"a {type(model).__name__} gives no --probabilities")
    task = find_listwise_task(model)
    if options.time and task != "survival":
        raise ValueError(f"--time is for a survival model; this is a {type(model).__name__}")
    name = options.name or _LISTWISE_NAMES.get(task)
    table = read_table(options).decoded()
    parser = CellParser(options, schema.missing_markers)
    ids = list(map(table.find, options.id))
    columns = [(table.names[index], table.columns[index]) for index in ids]
    with progress("Predicting"):
        X = match_features(table, schema, parser, ids)
        del table
        if is_outlier_detector(model):
            columns += _outlier_columns(model, X, name)
        else:
            columns += _prediction_columns(model, X, targets, name, options.probabilities)
        if options.time:
            curves = model.predict_survival(X, options.time).T
            headings = (f"survival_{time:.15g}" for time in options.time)
            columns += zip(headings, map(pa.array, curves), strict=True)
    heading, n_columns = Counter(heading for heading, _ in columns).most_common(1)[0]
    if n_columns > 1:
        raise ValueError(f"the output would have {n_columns} columns {quote(heading)}; see --name")
    write_table(dict(columns), options.output, options.verbatim)


def evaluate(options: Namespace) -> None:
    """Print the model's scores on the rows of the file that have every target."""
    model, schema, targets = load_model(options.model)
    task = find_listwise_task(model)
    if options.groups and task != "ranking":
        raise ValueError(f"--groups is for a ranker; this is a {type(model).__name__}")
    if options.event and task != "survival":
        raise ValueError(f"--event is for a survival model; this is a {type(model).__name__}")
    if task or is_outlier_detector(model):
        report = _evaluate_order(task or "outliers", model, schema, targets, options)
    else:
        report = _evaluate_rows(model, schema, targets, options)
    print(json.dumps(report.to_dict()) if options.json else report)


def _evaluate_order(
    task: str, model: Any, schema: Schema, targets: list[str], options: Namespace
) -> Report:
    """For the models that are judged by the order of their scores."""
    names = options.target or targets[:1]
    if len(names) != 1:
        raise ValueError(f"{task} needs one --target COLUMN")
    if task == "ranking" and not options.groups:
        raise ValueError("ranking needs --groups COLUMN, the id of each row's query")
    if task == "survival":
        if not (event := options.event or next(iter(targets[1:]), None)):
            raise ValueError("the model does not record its events; pass --event COLUMN")
        names = [*names, event]
    table = read_table(options).decoded()
    parser = CellParser(options, schema.missing_markers)
    indices, grouping = list(map(table.find, names)), list(map(table.find, options.groups))
    with progress("Evaluating"):
        X = match_features(table, schema, parser, [*indices, *grouping])
        target = read_targets(table, indices, parser, (), task)
        X = {key: cells.filter(target.is_known) for key, cells in X.items()}
        if task == "outliers":
            return outlier_report(model, X, target.y)
        scores, groups = model.predict(X), read_group_columns(table, grouping, target.is_known)
        return listwise_report(read_listwise(task, target.y, scores, groups, None), model)


def _evaluate_rows(model: Any, schema: Schema, targets: list[str], options: Namespace) -> Report:
    if not (names := options.target or targets):
        raise ValueError("the model does not record its target; pass --target COLUMN")
    n_targets = 1 if getattr(model, "loss", None) == "quantile" else model.n_outputs_
    if len(names) != n_targets:
        outputs = format_count(n_targets, "output")
        raise ValueError(f"the model has {outputs}; pass one --target for each, in order")
    if sorted(names) == sorted(targets):  # the same columns, perhaps in another order
        names = targets
    table = read_table(options).decoded()
    parser = CellParser(options, schema.missing_markers)
    indices, labels = list(map(table.find, names)), _class_labels(model)
    features = [CategoryFeature(c.tolist()) if c.dtype == object else NUMBER for c in labels]
    with progress("Evaluating"):
        X = match_features(table, schema, parser, indices)
        pairs = zip(indices, features or [NUMBER] * n_targets, strict=True)
        y_true = [match_target(table, index, feature, parser) for index, feature in pairs]
        names = [table.names[index] for index in indices]
        is_known = mask_complete_rows(names, list(map(mask_known_targets, names, y_true)))
        X = {key: cells.filter(is_known) for key, cells in X.items()}
        return _report(model, X, names, [cells.filter(is_known) for cells in y_true])


def _class_labels(model: Any) -> list[NDArray[Any]]:
    """Each label's classes as a file holds them: numbers, or else text. A regressor has none."""
    by_label = getattr(model, "classes_", [])
    return [
        classes if classes.dtype.kind in "iuf" else object_array(list(map(_as_text, classes)))
        for classes in (by_label if isinstance(by_label, list) else [by_label])
    ]


def _as_text(label: Any) -> str:
    return str(as_builtin(label))


def _name_outputs(n_outputs: int, targets: list[str], name: str | None) -> list[str]:
    """The targets' own names, or else one name with a number for each of several outputs."""
    if not name and len(targets) == n_outputs and all(targets):
        return targets
    name = name or next(iter(targets), "") or "prediction"
    return [name] if n_outputs == 1 else [f"{name}_{i}" for i in range(n_outputs)]


def _predict_labels(model: Any, X: Any) -> list[NDArray[Any]]:
    indices = np.atleast_2d(model._predict_class_indices(X).T)
    return [labels[own] for labels, own in zip(_class_labels(model), indices, strict=True)]


def _prediction_columns(
    model: Any, X: Any, targets: list[str], name: str | None, with_probabilities: bool
) -> list[tuple[str, Cells]]:
    labels = _class_labels(model)
    outputs = _predict_labels(model, X) if labels else list(np.atleast_2d(model.predict(X).T))
    names = _name_outputs(len(outputs), targets, name)
    types = [pa.array(each).type for each in labels] or [None] * len(outputs)  # even of no rows
    columns = list(zip(names, map(pa.array, outputs, types), strict=True))
    if with_probabilities:
        by_label = model.predict_proba(X) if len(labels) > 1 else [model.predict_proba(X)]
        for own_name, classes, probabilities in zip(names, labels, by_label, strict=True):
            prefix = f"probability_{own_name}" if len(labels) > 1 else "probability"
            headings = (f"{prefix}_{label}" for label in classes)
            columns += zip(headings, map(pa.array, probabilities.T), strict=True)
    return columns


def _outlier_columns(model: Any, X: Any, name: str | None) -> list[tuple[str, Cells]]:
    scores = model.score_samples(X)
    return [(name or "outlier", pa.array(scores < model.offset_)), ("score", pa.array(scores))]


def _report(model: Any, X: Any, names: list[str], y_true: list[Cells]) -> Report:
    offsets, labels = OffsetBaseline.of(model, X), _class_labels(model)
    if not labels:
        values = (
            y_true[0] if len(names) == 1 else pa.table(y_true, list(map(str, range(len(names)))))
        )
        return regression_report(values, model.predict(X), model=model, offsets=offsets)
    y, predicted = list(map(_spell_as_model, y_true, labels)), _predict_labels(model, X)
    if len(labels) > 1:
        multilabel = MultiLabel(labels, tuple(names))
        return multilabel_report(multilabel, y, predicted, model.predict_proba(X), offsets=offsets)

    predict_proba = find_predict_proba(model)
    predict_rows = predict_proba and (
        lambda rows: predict_proba({key: cells.take(rows) for key, cells in X.items()})
    )
    return classification_report(y[0], predicted[0], predict_rows, labels[0], offsets=offsets)


def _spell_as_model(y_true: Cells, labels: NDArray[Any]) -> NDArray[Any]:
    """The true classes, in the model's spelling of those that it knows."""
    if labels.dtype != object:
        return np.asarray(y_true.to_numpy(zero_copy_only=False))
    column = as_categories(read_series(y_true))
    codes = CategoryFeature(labels.tolist()).convert(column)[0]
    as_written = np.array(list(map(str, column.levels)), object)[column.codes]
    return np.where(codes < len(labels), labels.take(codes, mode="clip"), as_written)
