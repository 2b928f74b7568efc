"""``fasttree predict`` and ``fasttree evaluate``."""

import json
from argparse import Namespace
from collections import Counter
from collections.abc import Hashable
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from .._data.features.categories import CategoryFeature
from .._data.features.feature_types import NUMBER
from .._data.inputs.series import read_series
from .._data.parsing.objects import as_builtin, as_categories
from .._evaluation.report import Report, classification_report, regression_report
from .columns import refuse_totals, refuse_units
from .matching import match_column, match_features
from .model_file import read_saved
from .normalize import Cells, Spelling
from .output import check_output
from .reading import Table, read_table
from .target import known_answers
from .terminal import quote, working
from .writing import check_table_name, write_table


def predict(options: Namespace) -> None:
    """Write a row of predictions for each row of the file, in its order."""
    check_output(options.output, options.file, options.model)
    check_table_name(options.output)
    saved = read_saved(options.model)
    model, name = saved.model, options.name or saved.target or "prediction"
    if options.probabilities and not hasattr(model, "predict_proba"):
        raise ValueError(f"a {type(model).__name__} gives no --probabilities")
    table, spelling = read_table(options).decoded(), Spelling.of(options, saved.missing)
    ids = list(map(table.find, options.id))
    columns = [(table.names[place], table.columns[place]) for place in ids]
    with working("Predicting"):
        X = _features(table, model, spelling, ids)
        del table
        columns += _answers(model, X, name, options.probabilities)
    heading, n_columns = Counter(heading for heading, _ in columns).most_common(1)[0]
    if n_columns > 1:
        raise ValueError(f"the output would have {n_columns} columns {quote(heading)}; see --name")
    write_table(dict(columns), options.output, options.verbatim)


def evaluate(options: Namespace) -> None:
    """Print the model's scores on the rows of the file that have a target."""
    saved = read_saved(options.model)
    model, name = saved.model, options.target or saved.target
    if name is None:
        raise ValueError("the model does not record its target; pass --target COLUMN")
    if model.n_outputs_ > 1:
        raise ValueError(f"the model has {model.n_outputs_} outputs; use fasttree.evaluate")
    table, spelling = read_table(options).decoded(), Spelling.of(options, saved.missing)
    place = table.find(name)
    with working("Evaluating"):
        X = _features(table, model, spelling, [place])
        is_text = hasattr(model, "classes_") and _labels(model).dtype == object
        kind = CategoryFeature(_labels(model).tolist()) if is_text else NUMBER
        truth = match_column(table, place, kind, spelling)
        is_known = known_answers(table.names[place], truth)
        X = {key: cells.filter(is_known) for key, cells in X.items()}
        report = _report(model, X, truth.filter(is_known))
    print(json.dumps(report.to_dict()) if options.json else report)


def _features(
    table: Table, model: Any, spelling: Spelling, reserved: list[int]
) -> dict[Hashable, Cells]:
    refuse_units(table, spelling)
    refuse_totals(table, spelling)
    return match_features(table, model._schema, spelling, [*reserved, *table.indexes])


def _labels(model: Any) -> NDArray[Any]:
    """The classes as a file holds them: numbers, or else text."""
    classes: NDArray[Any] = model.classes_
    if classes.dtype.kind in "iuf":
        return classes
    return np.array([str(as_builtin(label)) for label in classes], object)


def _answers(model: Any, X: Any, name: str, with_chances: bool) -> list[tuple[str, Cells]]:
    if not hasattr(model, "classes_"):
        values = model.predict(X)
        if values.ndim == 1:
            return [(name, pa.array(values))]
        return [(f"{name}_{i}", pa.array(output)) for i, output in enumerate(values.T)]
    labels = _labels(model)
    columns = [(name, pa.array(labels).take(model._predict_class_indices(X)))]
    if with_chances:
        headings = (f"probability_{label}" for label in labels)
        columns += zip(headings, map(pa.array, model.predict_proba(X).T), strict=True)
    return columns


def _report(model: Any, X: Any, truth: Cells) -> Report:
    if not hasattr(model, "classes_"):
        return regression_report(truth, model.predict(X))
    labels = _labels(model)
    y = truth.to_numpy(zero_copy_only=False)
    if labels.dtype == object:  # in the model's own spelling, where it knows the label
        column = as_categories(read_series(truth))
        places = CategoryFeature(labels.tolist()).convert(column)[0]
        as_written = np.array(list(map(str, column.levels)), object)[column.codes]
        y = np.where(places < len(labels), labels.take(places, mode="clip"), as_written)

    def predict_rows(rows: NDArray[np.intp]) -> Any:
        return model.predict_proba({key: cells.take(rows) for key, cells in X.items()})

    chances = predict_rows if hasattr(model, "predict_proba") else None
    return classification_report(y, labels[model._predict_class_indices(X)], chances, labels)
