"""``fasttree predict`` and ``fasttree evaluate``."""

import json
from argparse import Namespace
from collections import Counter
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from .._data.features.categories import CategoryFeature
from .._data.features.feature_types import NUMBER
from .._data.inputs.series import read_series
from .._data.parsing.objects import as_builtin, as_categories
from .._evaluation.offset_baseline import OffsetBaseline
from .._evaluation.report import Report, classification_report, regression_report
from .matching import match_features, match_target
from .model_file import load_model
from .normalize import CellParser, Cells
from .output import check_output
from .reading import read_table
from .target import mask_known_targets
from .terminal import progress, quote
from .writing import check_table_name, write_table


def predict(options: Namespace) -> None:
    """Write a row of predictions for each row of the file, in its order."""
    check_output(options.output, options.file, options.model)
    check_table_name(options.output)
    model, schema, target = load_model(options.model)
    name = options.name or target or "prediction"
    if options.probabilities and not hasattr(model, "predict_proba"):
        raise ValueError(f"a {type(model).__name__} gives no --probabilities")
    table = read_table(options).decoded()
    parser = CellParser(options, schema.missing_markers)
    ids = list(map(table.find, options.id))
    columns = [(table.names[index], table.columns[index]) for index in ids]
    with progress("Predicting"):
        X = match_features(table, schema, parser, ids)
        del table
        columns += _prediction_columns(model, X, name, options.probabilities)
    heading, n_columns = Counter(heading for heading, _ in columns).most_common(1)[0]
    if n_columns > 1:
        raise ValueError(f"the output would have {n_columns} columns {quote(heading)}; see --name")
    write_table(dict(columns), options.output, options.verbatim)


def evaluate(options: Namespace) -> None:
    """Print the model's scores on the rows of the file that have a target."""
    model, schema, target = load_model(options.model)
    if (name := options.target or target) is None:
        raise ValueError("the model does not record its target; pass --target COLUMN")
    if model.n_outputs_ > 1 and getattr(model, "loss", None) != "quantile":
        raise ValueError(f"the model has {model.n_outputs_} outputs; use fasttree.evaluate")
    table = read_table(options).decoded()
    parser = CellParser(options, schema.missing_markers)
    index = table.find(name)
    with progress("Evaluating"):
        X = match_features(table, schema, parser, [index])
        is_text = hasattr(model, "classes_") and _class_labels(model).dtype == object
        feature = CategoryFeature(_class_labels(model).tolist()) if is_text else NUMBER
        y_true = match_target(table, index, feature, parser)
        is_known = mask_known_targets(table.names[index], y_true)
        X = {key: cells.filter(is_known) for key, cells in X.items()}
        report = _report(model, X, y_true.filter(is_known))
    print(json.dumps(report.to_dict()) if options.json else report)


def _class_labels(model: Any) -> NDArray[Any]:
    """The classes as a file holds them: numbers, or else text."""
    classes: NDArray[Any] = model.classes_
    if classes.dtype.kind in "iuf":
        return classes
    return np.array([str(as_builtin(label)) for label in classes], object)


def _prediction_columns(
    model: Any, X: Any, name: str, with_probabilities: bool
) -> list[tuple[str, Cells]]:
    if not hasattr(model, "classes_"):
        values = model.predict(X)
        if values.ndim == 1:
            return [(name, pa.array(values))]
        return [(f"{name}_{i}", pa.array(output)) for i, output in enumerate(values.T)]
    labels = _class_labels(model)
    columns = [(name, pa.array(labels).take(model._predict_class_indices(X)))]
    if with_probabilities:
        headings = (f"probability_{label}" for label in labels)
        columns += zip(headings, map(pa.array, model.predict_proba(X).T), strict=True)
    return columns


def _report(model: Any, X: Any, y_true: Cells) -> Report:
    offsets = OffsetBaseline.of(model, X)
    if not hasattr(model, "classes_"):
        return regression_report(y_true, model.predict(X), model=model, offsets=offsets)
    labels = _class_labels(model)
    y = y_true.to_numpy(zero_copy_only=False)
    if labels.dtype == object:  # use the model's spelling of the labels that it knows
        column = as_categories(read_series(y_true))
        codes = CategoryFeature(labels.tolist()).convert(column)[0]
        as_written = np.array(list(map(str, column.levels)), object)[column.codes]
        y = np.where(codes < len(labels), labels.take(codes, mode="clip"), as_written)

    def predict_rows(rows: NDArray[np.intp]) -> Any:
        return model.predict_proba({key: cells.take(rows) for key, cells in X.items()})

    predict_proba = predict_rows if hasattr(model, "predict_proba") else None
    predicted = labels[model._predict_class_indices(X)]
    return classification_report(y, predicted, predict_proba, labels, offsets=offsets)
