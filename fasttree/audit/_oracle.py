"""The query oracle: calls the prediction function in batches, and counts the queries."""

from collections import Counter
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from .._evaluation.model_adapter import ModelAdapter, are_labels, call_model
from ..metrics._inputs import read_finite, read_named_labels
from ._encoding import Codes, FeatureSpace, Floats, Indices

OutputKind: TypeAlias = Literal["labels", "probabilities", "values"]

_NAME = "the model's prediction"


class QueryResults(NamedTuple):
    """Points, each with a row of numbers: probabilities, values, or the index of a label."""

    points: Codes
    predictions: Floats

    def take(self, which: NDArray[Any]) -> "QueryResults":
        """A copy of the selected rows."""
        return QueryResults(self.points[which], self.predictions[which])


def concatenate_results(parts: list[QueryResults]) -> QueryResults:
    return QueryResults(*map(np.concatenate, zip(*parts, strict=True)))


class Oracle:
    """The function under audit. Its first predictions determine ``kind``.

    Callers must stay within `n_remaining`.
    """

    kind: OutputKind

    def __init__(self, adapter: ModelAdapter, space: FeatureSpace, budget: int) -> None:
        self._adapter, self._classes = adapter, adapter.classes
        self._space, self._budget = space, budget
        self._labels: dict[Any, int] = {}  # numbered in order of appearance
        self._shape: tuple[int, ...] | None = None  # of one prediction
        self.purpose = ""
        self.queries_by_purpose: Counter[str] = Counter()

    @property
    def n_queries(self) -> int:
        """The number of rows that have been passed to the function."""
        return self.queries_by_purpose.total()

    @property
    def n_remaining(self) -> int:
        return self._budget - self.n_queries

    def query(self, points: Codes, rows: Indices | None = None) -> QueryResults:
        """Predict for points. Columns without an axis are taken from ``rows``, or from any row."""
        rows = np.arange(len(points)) % self._space.n_rows if rows is None else rows
        predictions, step = [], self._space.batch_size
        for start in range(0, len(points), step):
            batch = slice(start, start + step)
            table = self._space.table(points[batch], rows[batch])
            predictions.append(self.query_table(table, len(rows[batch])))
        return QueryResults(points, np.concatenate(predictions or [np.empty((0, self._width))]))

    def query_table(self, table: Any, n_rows: int) -> Floats:
        self.queries_by_purpose[self.purpose] += n_rows
        predictions = call_model(self._adapter.predict, table, n_rows)
        if self._shape is None:
            self.kind, self._shape = self._infer_kind(predictions), predictions.shape[1:]
        if predictions.shape[1:] != self._shape:
            raise ValueError(
                f"The model gave predictions of shape {predictions.shape}, but "
                f"{(n_rows, *self._shape)} was expected from its first predictions"
            )
        if self.kind != "labels":
            # Copied, because the function may reuse its array.
            return np.array(read_finite(predictions, _NAME, n_rows))
        labels, codes = read_named_labels(predictions, _NAME, n_rows)
        labels = labels.astype(object) if labels.dtype.kind in "US" else labels  # as Python strings
        values = [self._labels.setdefault(label, len(self._labels)) for label in labels]
        return np.array(values, np.float64)[codes, None]

    def targets(self, predictions: Floats) -> tuple[NDArray[Any] | None, NDArray[Any]]:
        """The classes, if any, and the predictions, with labels as indices into the classes."""
        if self.kind == "values":
            return None, predictions
        if self.kind == "probabilities":
            return np.arange(self._width) if self._classes is None else self._classes, predictions
        classes, indices = read_named_labels(list(self._labels), _NAME, len(self._labels))
        return classes, indices[predictions[:, 0].astype(np.intp)]

    def _infer_kind(self, predictions: NDArray[Any]) -> OutputKind:
        """Floats are values, unless they are among the classes, or each row of them sums to 1."""
        task, classes = self._adapter.task, self._classes
        if task == "regression":
            return "values"
        if predictions.ndim == 1:
            if classes is not None:
                return "labels" if are_labels(predictions, classes) else "values"
            is_label = predictions.dtype.kind != "f" or task == "classification"
            return "labels" if is_label else "values"
        values = read_finite(predictions, _NAME, len(predictions))
        if values.min() < 0 or abs(values.sum(axis=1) - 1).max() > 0.02:  # they may be rounded
            return "values"
        if classes is not None and len(classes) != predictions.shape[1]:
            raise ValueError(
                f"The model gave {predictions.shape[1]} probabilities for {len(classes)} classes. "
                "Pass the label of each column as classes"
            )
        return "probabilities"

    @property
    def _width(self) -> int:
        return self._shape[0] if self._shape else 1
