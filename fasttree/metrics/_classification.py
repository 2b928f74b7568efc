"""Classification metrics of predicted labels."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray

from .._data.targets import match_classes, read_labels
from .._pickling import pickled_by_name
from ._inputs import (
    Codes,
    Floats,
    Weights,
    check_rows,
    find_class,
    read_classes,
    read_predicted_labels,
    union_classes,
    weighted_mean,
)

Average: TypeAlias = Literal["auto", "macro", "weighted"] | None

MAX_CONFUSION_CLASSES = 10_000  # whose matrix takes 800 MB


@pickled_by_name
@dataclass(frozen=True, eq=False)
class ConfusionMatrix:
    """How often each class was predicted as each class. NumPy reads it as ``counts``.

    Attributes
    ----------
    classes : ndarray of shape (n_classes,)
    counts : ndarray of shape (n_classes, n_classes)
        A row for each true class and a column for each predicted one. Integers, or sums of weights.
    """

    classes: NDArray[Any]
    counts: NDArray[Any]

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        return np.array(self.counts, dtype, copy=copy)


@pickled_by_name
@dataclass(frozen=True, eq=False)
class LabelMetrics:
    """Metrics of true and predicted labels, which are held as indices into ``classes``."""

    classes: NDArray[Any]
    y_true: Codes
    y_pred: Codes
    weights: Weights

    @classmethod
    def read(cls, y: Any, predicted: Any, sample_weight: Any) -> Self:
        """Check a user's input. The classes are those that are true or predicted."""
        n_rows, weights = check_rows(y, sample_weight, predicted=predicted)
        true_classes, y_true = read_labels(y, n_rows)
        predicted_classes, y_pred = read_predicted_labels(predicted, true_classes, n_rows)
        classes = union_classes(true_classes, predicted_classes)
        true, pred = (match_classes(side, classes) for side in (true_classes, predicted_classes))
        return cls(classes, true[y_true], pred[y_pred], weights)

    def with_classes(self, classes: NDArray[Any]) -> "LabelMetrics":
        """The same labels as indices into other classes, which must include these."""
        indices = match_classes(self.classes, classes)
        if indices.min() < 0:
            raise ValueError(f"classes lacks {self.classes.tolist()[indices.argmin()]!r}")
        return LabelMetrics(classes, indices[self.y_true], indices[self.y_pred], self.weights)

    @cached_property
    def support(self) -> NDArray[Any]:
        """The total weight of each class's true rows."""
        return np.bincount(self.y_true, self.weights, len(self.classes))

    @cached_property
    def _predicted_totals(self) -> NDArray[Any]:
        return np.bincount(self.y_pred, self.weights, len(self.classes))

    @cached_property
    def _true_positives(self) -> NDArray[Any]:
        is_correct = self.y_true == self.y_pred
        weights = is_correct if self.weights is None else is_correct * self.weights
        return np.bincount(self.y_true, weights, len(self.classes))

    def accuracy(self) -> float:
        """See `accuracy`."""
        return float(weighted_mean(self.y_true == self.y_pred, self.weights))

    def balanced_accuracy(self) -> float:
        """See `balanced_accuracy`."""
        return float(self.recalls()[self.support > 0].mean())

    def cohen_kappa(self) -> float:
        """See `cohen_kappa`."""
        true, pred = (totals / totals.sum() for totals in (self.support, self._predicted_totals))
        wrong_by_chance = true @ (1 - pred)
        wrong = weighted_mean(self.y_true != self.y_pred, self.weights)
        return float(1 - wrong / wrong_by_chance) if wrong_by_chance else np.nan

    def precision(self) -> float:
        """See `precision`, with ``average="auto"``."""
        return self._auto_average(self.precisions())

    def recall(self) -> float:
        """See `recall`, with ``average="auto"``."""
        return self._auto_average(self.recalls())

    def f1(self) -> float:
        """See `f1`, with ``average="auto"``."""
        return self._auto_average(self.f1_scores())

    def _auto_average(self, scores: Floats) -> float:
        if len(scores) > 2:
            occurring = np.bincount(np.append(self.y_true, self.y_pred), None, len(scores)) > 0
            return float(scores[occurring].mean())
        only_negatives = self.classes.tolist() == [0]
        return 0.0 if only_negatives else float(scores[-1])

    def precisions(self) -> Floats:
        """The precision of each class."""
        return self._true_positive_ratio(self._predicted_totals)

    def recalls(self) -> Floats:
        """The recall of each class."""
        return self._true_positive_ratio(self.support)

    def f1_scores(self) -> Floats:
        """The F1 score of each class."""
        return self._true_positive_ratio(self.support / 2 + self._predicted_totals / 2)

    def _true_positive_ratio(self, totals: NDArray[Any]) -> Floats:
        return np.asarray(self._true_positives / np.where(totals > 0, totals, 1))

    def confusion_matrix(self) -> ConfusionMatrix:
        """See `confusion_matrix`."""
        size = len(self.classes)
        if size > MAX_CONFUSION_CLASSES:
            raise ValueError(
                f"There are {size:,} classes; a confusion matrix takes {MAX_CONFUSION_CLASSES:,}"
            )
        pairs = self.y_true.astype(np.int64) * size + self.y_pred
        counts = np.bincount(pairs, self.weights, size * size)
        return ConfusionMatrix(self.classes, counts.reshape(size, size))

    def summarize(self, scores: Floats, positive: Any, average: Average) -> Any:
        """The score of the ``positive`` class, or an ``average`` of every class's."""
        check_average(average, positive)
        if positive is not None:
            return float(scores[find_class(positive, self.classes)])
        if average is None:
            return scores
        if average == "auto":
            return self._auto_average(scores)
        return float(weighted_mean(scores, self.support if average == "weighted" else None))


def check_average(average: Average, positive: Any) -> None:
    """Check the arguments that say which classes to score."""
    if average not in ("auto", "macro", "weighted", None):
        raise ValueError(f"average must be 'auto', 'macro', 'weighted' or None; got {average!r}")
    if positive is not None and average != "auto":
        raise ValueError("Give either positive or average, not both")


def accuracy(y: Any, predicted: Any, *, sample_weight: Any = None) -> float:
    """Compute the fraction of rows whose class is predicted correctly.

    Parameters
    ----------
    y, predicted : array-like of shape (n_rows,)
    sample_weight : array-like of shape (n_rows,), optional

    Returns
    -------
    float

    Examples
    --------
    >>> accuracy(["cat", "dog", "dog", "dog"], ["cat", "cat", "dog", "dog"])
    0.75
    """
    return LabelMetrics.read(y, predicted, sample_weight).accuracy()


def balanced_accuracy(y: Any, predicted: Any, *, sample_weight: Any = None) -> float:
    """Compute the mean recall of the classes in ``y``, so that rare classes count equally.

    Parameters
    ----------
    y, predicted : array-like of shape (n_rows,)
    sample_weight : array-like of shape (n_rows,), optional

    Returns
    -------
    float
    """
    return LabelMetrics.read(y, predicted, sample_weight).balanced_accuracy()


def cohen_kappa(y: Any, predicted: Any, *, sample_weight: Any = None) -> float:
    """Compute Cohen's kappa: 1 for perfect agreement, and 0 for the agreement of chance.

    Parameters
    ----------
    y, predicted : array-like of shape (n_rows,)
    sample_weight : array-like of shape (n_rows,), optional

    Returns
    -------
    float
        NaN if ``y`` and ``predicted`` both hold only one and the same class.
    """
    return LabelMetrics.read(y, predicted, sample_weight).cohen_kappa()


def confusion_matrix(
    y: Any, predicted: Any, *, classes: Any = None, sample_weight: Any = None
) -> ConfusionMatrix:
    """Count how often each class is predicted as each class.

    Parameters
    ----------
    y, predicted : array-like of shape (n_rows,)
    classes : array-like, optional
        The order of the rows and columns, which must include every label. By default, sorted.
    sample_weight : array-like of shape (n_rows,), optional

    Returns
    -------
    ConfusionMatrix

    Examples
    --------
    >>> confusion_matrix(["cat", "dog", "dog"], ["cat", "cat", "dog"]).counts.tolist()
    [[1, 0], [1, 1]]
    """
    labels = LabelMetrics.read(y, predicted, sample_weight)
    if classes is not None:
        labels = labels.with_classes(read_classes(classes))
    return labels.confusion_matrix()


def precision(
    y: Any,
    predicted: Any,
    *,
    positive: Any = None,
    average: Average = "auto",
    sample_weight: Any = None,
) -> Any:
    """Compute the fraction of a class's predictions that are correct; 0 if it is never predicted.

    Parameters
    ----------
    y, predicted : array-like of shape (n_rows,)
    positive : label, optional
        The one class to score.
    average : {"auto", "macro", "weighted", None}, default="auto"
        ``"macro"`` is the mean over the true and predicted classes; ``"weighted"`` weights them by
        their rows in ``y``. ``"auto"`` scores the second of two classes in sorted order, such as 1,
        True or ``"yes"``, and is ``"macro"`` for more. None gives every class's score.
    sample_weight : array-like of shape (n_rows,), optional

    Returns
    -------
    float, or ndarray of shape (n_classes,) in sorted order
    """
    labels = LabelMetrics.read(y, predicted, sample_weight)
    return labels.summarize(labels.precisions(), positive, average)


def recall(
    y: Any,
    predicted: Any,
    *,
    positive: Any = None,
    average: Average = "auto",
    sample_weight: Any = None,
) -> Any:
    """Compute the fraction of a class's rows that are predicted correctly; 0 if it has none.

    Parameters
    ----------
    y, predicted : array-like of shape (n_rows,)
    positive : label, optional
        The one class to score.
    average : {"auto", "macro", "weighted", None}, default="auto"
        As for `precision`.
    sample_weight : array-like of shape (n_rows,), optional

    Returns
    -------
    float, or ndarray of shape (n_classes,) in sorted order
    """
    labels = LabelMetrics.read(y, predicted, sample_weight)
    return labels.summarize(labels.recalls(), positive, average)


def f1(
    y: Any,
    predicted: Any,
    *,
    positive: Any = None,
    average: Average = "auto",
    sample_weight: Any = None,
) -> Any:
    """Compute the harmonic mean of a class's precision and recall; 0 if both are 0.

    Parameters
    ----------
    y, predicted : array-like of shape (n_rows,)
    positive : label, optional
        The one class to score.
    average : {"auto", "macro", "weighted", None}, default="auto"
        As for `precision`.
    sample_weight : array-like of shape (n_rows,), optional

    Returns
    -------
    float, or ndarray of shape (n_classes,) in sorted order

    Examples
    --------
    >>> f1(["no", "yes", "yes", "yes"], ["no", "no", "yes", "yes"])
    0.8
    """
    labels = LabelMetrics.read(y, predicted, sample_weight)
    return labels.summarize(labels.f1_scores(), positive, average)
