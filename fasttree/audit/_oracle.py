"""Put points to a prediction function, in batches, and count them."""

from collections import Counter
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from .._evaluation.model_adapter import ModelAdapter, are_labels, ask
from ..metrics._inputs import read_finite, read_named_labels
from ._encoding import Codes, Grid

Kind: TypeAlias = Literal["labels", "probabilities", "values"]

_NAME = "the model's answer"


class Answered(NamedTuple):
    """Points, each with a row of numbers: probabilities, values, or the number of a label."""

    points: Codes
    answers: NDArray[np.float64]

    def take(self, which: NDArray[Any]) -> "Answered":
        """A copy of some of them."""
        return Answered(self.points[which], self.answers[which])


def join(parts: list[Answered]) -> Answered:
    """All of them, in order."""
    return Answered(*map(np.concatenate, zip(*parts, strict=True)))


class Oracle:
    """The function under audit. Its first answers settle their ``kind``.

    Those who ask must keep within `n_left`.
    """

    kind: Kind

    def __init__(self, predictor: ModelAdapter, grid: Grid, budget: int) -> None:
        self._predictor, self._classes = predictor, predictor.classes
        self._grid, self._budget = grid, budget
        self._labels: dict[Any, int] = {}  # numbered as they are met
        self._shape: tuple[int, ...] | None = None  # of one answer
        self.purpose = ""
        self.spent: Counter[str] = Counter()  # on each purpose

    @property
    def n_queries(self) -> int:
        """The rows that have been passed to the function."""
        return self.spent.total()

    @property
    def n_left(self) -> int:
        """The rest of the budget."""
        return self._budget - self.n_queries

    def ask(self, points: Codes, rows: NDArray[np.intp] | None = None) -> Answered:
        """The answers to points. Columns that have no axis come from ``rows``, or from any."""
        rows = np.arange(len(points)) % self._grid.n_rows if rows is None else rows
        answers, step = [], self._grid.rows_per_call
        for start in range(0, len(points), step):
            batch = slice(start, start + step)
            table = self._grid.table(points[batch], rows[batch])
            answers.append(self.ask_table(table, len(rows[batch])))
        return Answered(points, np.concatenate(answers) if answers else np.empty((0, self._width)))

    def ask_table(self, table: Any, n_rows: int) -> NDArray[np.float64]:
        """The answers to the rows of a table."""
        self.spent[self.purpose] += n_rows
        answers = ask(self._predictor.predict, table, n_rows)
        if self._shape is None:
            self.kind, self._shape = self._kind_of(answers), answers.shape[1:]
        if answers.shape[1:] != self._shape:
            raise ValueError(
                f"The model gave answers of shape {answers.shape}, but {(n_rows, *self._shape)} "
                "was expected from its first answers"
            )
        if self.kind != "labels":
            return np.array(read_finite(answers, _NAME, n_rows))  # the function may reuse its array
        labels, codes = read_named_labels(answers, _NAME, n_rows)
        labels = labels.astype(object) if labels.dtype.kind in "US" else labels  # Python's own text
        numbers = [self._labels.setdefault(label, len(self._labels)) for label in labels]
        return np.array(numbers, np.float64)[codes, None]

    def targets(self, answers: NDArray[np.float64]) -> tuple[NDArray[Any] | None, NDArray[Any]]:
        """The classes, if there are any; and the answers, with labels as places among those."""
        if self.kind == "values":
            return None, answers
        if self.kind == "probabilities":
            return np.arange(self._width) if self._classes is None else self._classes, answers
        classes, places = read_named_labels(list(self._labels), _NAME, len(self._labels))
        return classes, places[answers[:, 0].astype(np.intp)]

    def _kind_of(self, answers: NDArray[Any]) -> Kind:
        """Floats are values, unless they are among the classes, or each row of them sums to 1."""
        task, classes = self._predictor.task, self._classes
        if task == "regression":
            return "values"
        if answers.ndim == 1:
            if classes is not None:
                return "labels" if are_labels(answers, classes) else "values"
            return "labels" if answers.dtype.kind != "f" or task == "classification" else "values"
        numbers = read_finite(answers, _NAME, len(answers))
        if numbers.min() < 0 or abs(numbers.sum(axis=1) - 1).max() > 0.02:  # they may be rounded
            return "values"
        if classes is not None and len(classes) != answers.shape[1]:
            raise ValueError(
                f"The model gave {answers.shape[1]} probabilities for {len(classes)} classes. "
                "Pass the label of each column as classes"
            )
        return "probabilities"

    @property
    def _width(self) -> int:
        return self._shape[0] if self._shape else 1
