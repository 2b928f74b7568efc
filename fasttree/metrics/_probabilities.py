"""Classification metrics of predicted probabilities: losses, and how well they rank the rows."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from .._data.targets import match_classes, read_labels
from .._pickling import pickled_by_name
from ._classification import Average, check_average
from ._inputs import (
    Codes,
    Floats,
    Weights,
    check_rows,
    find_class,
    read_classes,
    read_finite,
    weighted_mean,
)

_MIN_PROBABILITY = 2.0**-52
_SUM_TOLERANCE = 1e-3  # of a row's sum: allows for float32, or a file with four decimals


@pickled_by_name
class RocCurve(NamedTuple):
    """A ROC curve. At each threshold, a row is predicted positive if its score is at least that.

    Attributes
    ----------
    false_positive_rate, true_positive_rate : ndarray
        Each rises from 0 to 1.
    thresholds : ndarray
        Infinity, then every distinct score from the highest down.
    """

    false_positive_rate: Floats
    true_positive_rate: Floats
    thresholds: Floats

    @property
    def auc(self) -> float:
        """The area under the curve."""
        return float(np.trapezoid(self.true_positive_rate, self.false_positive_rate))


@pickled_by_name
@dataclass(frozen=True, eq=False)
class ProbabilityMetrics:
    """Metrics of ``scores``, with a column per class. ``y_true`` is -1 for any other class."""

    classes: NDArray[Any]
    y_true: Codes
    scores: Floats
    weights: Weights

    @classmethod
    def read(cls, y: Any, probabilities: Any, classes: Any, sample_weight: Any) -> Self:
        """Check a user's input. Of two classes, the first may have no column."""
        n_rows, weights = check_rows(y, sample_weight, probabilities=probabilities)
        found, y_true = read_labels(y, n_rows)
        scores = read_finite(probabilities, "probabilities", n_rows)
        n_columns = scores.shape[1]
        if classes is not None:
            classes = read_classes(classes)
            y_true = match_classes(found, classes).astype(np.int32)[y_true]
        known = found if classes is None else classes
        if n_columns != len(known) and (n_columns, len(known)) != (1, 2):
            raise ValueError(
                f"probabilities has {n_columns} column(s) for {len(known)} class(es). Give a "
                "column for each class, and name them with classes=model.classes_"
            )
        return cls(known, y_true, scores, weights)

    def log_loss(self) -> float:
        """See `log_loss`."""
        return mean_log_loss(self.true_class_proba(), self.weights)

    def brier_score(self) -> float:
        """See `brier_score`."""
        errors = self._checked_proba().copy()
        known = np.flatnonzero(self.y_true >= 0)
        errors[known, self.y_true[known]] -= 1
        total = weighted_mean((errors**2).sum(axis=1) + (self.y_true < 0), self.weights)
        return float(total / 2 if len(self.classes) == 2 else total)

    def true_class_proba(self, first_row: int = 0) -> Floats:
        """The probability of each row's true class. An error counts rows from ``first_row``."""
        scores = self._checked_proba(first_row)
        return np.where(self.y_true < 0, 0, scores[np.arange(len(scores)), self.y_true])

    def _checked_proba(self, first_row: int = 0) -> Floats:
        scores = self.scores
        if scores.shape[1] < len(self.classes):
            scores = np.hstack([1 - scores, scores])
        is_negative = scores.min(axis=1) < -_SUM_TOLERANCE
        wrong = is_negative | (np.abs(scores.sum(axis=1) - 1) > _SUM_TOLERANCE)
        if wrong.any():
            raise ValueError(
                "probabilities must be from 0 to 1 and sum to 1; "
                f"row {first_row + wrong.argmax()} does not"
            )
        return scores

    def support(self) -> NDArray[Any]:
        """The total weight of each class's true rows."""
        return np.bincount(self.y_true + 1, self.weights, len(self.classes) + 1)[1:]

    def rankable(self) -> list[int]:
        """See `rankable_classes`."""
        return rankable_classes(self.y_true, self.weights)

    def roc_curve(self, index: int) -> RocCurve:
        """The curve of one of the `rankable` classes against the rest."""
        false, true, thresholds = self._totals_by_threshold(index)
        false_rate, true_rate = (np.append(0.0, sums / sums[-1]) for sums in (false, true))
        return RocCurve(false_rate, true_rate, np.append(np.inf, thresholds))

    def class_average_precision(self, index: int) -> float:
        """The average precision of one of the `rankable` classes against the rest."""
        false, true, _ = self._totals_by_threshold(index)
        return float((np.diff(true, prepend=0) * (true / (true + false))).sum() / true[-1])

    def _totals_by_threshold(self, index: int) -> tuple[NDArray[Any], NDArray[Any], Floats]:
        if self.scores.shape[1] < len(self.classes) and index == 0:
            scores = -self.scores[:, 0]  # exactly the reverse order, which 1 - p is not
        else:
            scores = self.scores[:, min(index, self.scores.shape[1] - 1)]
        return _totals_by_threshold(
            self.y_true == index, np.ascontiguousarray(scores), self.weights
        )

    @cached_property
    def roc_aucs(self) -> Floats:
        """Each class's one-vs-rest area, or NaN."""
        return self.by_class(lambda index: self.roc_curve(index).auc)

    def by_class(self, score: Callable[[int], float]) -> Floats:
        """The score of each of the `rankable` classes, and NaN for the others."""
        scores = np.full(len(self.classes), np.nan)
        for index in self.rankable():
            scores[index] = score(index)
        return scores

    def roc_auc(self) -> float:
        """See `roc_auc`; NaN if there is only one class."""
        indices = self.rankable()
        if len(self.classes) == 2 and len(indices) == 2 and self.y_true.min() >= 0:
            return self.roc_curve(1).auc
        return float(self.roc_aucs[indices].mean()) if indices else np.nan

    def average_precision(self) -> float:
        """See `average_precision`, with ``average="auto"``; NaN if it is undefined."""
        indices = self.rankable()
        if len(self.classes) == 2:
            indices = [1] if 1 in indices else []
        return float(np.mean([*map(self.class_average_precision, indices)])) if indices else np.nan


def mean_log_loss(true_class_proba: Floats, weights: Weights) -> float:
    """The log loss, from the probability of each row's true class."""
    return float(weighted_mean(np.abs(np.log(true_class_proba.clip(_MIN_PROBABILITY, 1))), weights))


def rankable_classes(y_true: Codes, weights: Weights) -> list[int]:
    """The classes that have a ROC curve, because they have both positive and negative rows."""
    present = np.unique(y_true if weights is None else y_true[weights > 0])
    indices: list[int] = present[present >= 0].tolist()
    return indices if len(present) > 1 else []


def _totals_by_threshold(
    positive: NDArray[np.bool_], scores: Floats, weights: Weights
) -> tuple[NDArray[Any], NDArray[Any], Floats]:
    """The false and true positives at each distinct score from the highest down, and the scores."""
    true: NDArray[Any]
    false: NDArray[Any]
    if weights is None:  # sorting values is several times faster than sorting rows
        ordered = np.sort(scores)
        firsts = np.flatnonzero(np.append(True, ordered[1:] != ordered[:-1]))[::-1]
        thresholds, positive_scores = ordered[firsts], np.sort(scores[positive])
        true = len(positive_scores) - np.searchsorted(positive_scores, thresholds)
        false = len(scores) - firsts - true
    else:
        rows = np.flatnonzero(weights)
        rows = rows[np.argsort(scores[rows])[::-1]]
        ordered, positive, weights = scores[rows], positive[rows], weights[rows]
        lasts = np.flatnonzero(np.append(ordered[1:] != ordered[:-1], True))
        thresholds = ordered[lasts]
        true, false = (np.cumsum(weights * side)[lasts] for side in (positive, ~positive))
    return false, true, thresholds


def _read_with_positive(
    y: Any, probabilities: Any, positive: Any, classes: Any, sample_weight: Any
) -> ProbabilityMetrics:
    """A single column belongs to the ``positive`` class, if one is named."""
    if positive is not None and np.shape(probabilities)[1:] in ((), (1,)):
        found = read_labels(y, check_rows(y, None)[0])[0]
        classes = found[[find_class(positive, found)]]
    return ProbabilityMetrics.read(y, probabilities, classes, sample_weight)


def _positive_index(metrics: ProbabilityMetrics, positive: Any, subject: str) -> int:
    """The class to rank against the rest: the last, unless one is named."""
    index = len(metrics.classes) - 1 if positive is None else find_class(positive, metrics.classes)
    if index not in metrics.rankable():
        label = metrics.classes.tolist()[index]
        raise ValueError(f"{subject} needs rows of {label!r} and rows of another class in y")
    return index


def log_loss(
    y: Any, probabilities: Any, *, classes: Any = None, sample_weight: Any = None
) -> float:
    """Compute the mean negative natural logarithm of the true class's probability.

    Probabilities are clipped at 2**-52, so a row's loss is at most about 36.

    Parameters
    ----------
    y : array-like of shape (n_rows,)
    probabilities : array-like of shape (n_rows, n_classes), or (n_rows,) for the second of two
    classes : array-like, optional
        The class of each column, such as ``model.classes_``; any other label has probability 0.
        By default, the sorted labels of ``y``.
    sample_weight : array-like of shape (n_rows,), optional

    Returns
    -------
    float
    """
    return ProbabilityMetrics.read(y, probabilities, classes, sample_weight).log_loss()


def roc_curve(
    y: Any,
    probabilities: Any,
    *,
    positive: Any = None,
    classes: Any = None,
    sample_weight: Any = None,
) -> RocCurve:
    """Compute one class's receiver operating characteristic (ROC) curve.

    Parameters
    ----------
    y : array-like of shape (n_rows,)
    probabilities : array-like of shape (n_rows, n_classes), or (n_rows,) for the positive class
        Any scores that increase with the probability can be used.
    positive : label, optional
        The class to score against the rest. By default, the second of two.
    classes : array-like, optional
        The class of each column, such as ``model.classes_``. By default, those of ``y``, sorted.
    sample_weight : array-like of shape (n_rows,), optional

    Returns
    -------
    RocCurve

    Examples
    --------
    >>> curve = roc_curve(["no", "no", "yes", "yes"], [0.1, 0.4, 0.35, 0.8])
    >>> curve.true_positive_rate.tolist(), curve.auc
    ([0.0, 0.5, 0.5, 1.0, 1.0], 0.75)
    """
    metrics = _read_with_positive(y, probabilities, positive, classes, sample_weight)
    if positive is None and len(metrics.classes) > 2:
        raise ValueError(f"There are {len(metrics.classes)} classes; name one with positive=")
    return metrics.roc_curve(_positive_index(metrics, positive, "A ROC curve"))


def roc_auc(
    y: Any,
    probabilities: Any,
    *,
    classes: Any = None,
    average: Literal["macro", "weighted"] | None = "macro",
    sample_weight: Any = None,
) -> Any:
    """Compute the area under the ROC curve. Tied scores count half.

    With more than two classes, each that occurs in ``y`` is scored against the rest.

    Parameters
    ----------
    y : array-like of shape (n_rows,)
    probabilities : array-like of shape (n_rows, n_classes), or (n_rows,) for the second of two
        Any scores that increase with the probability can be used.
    classes : array-like, optional
        The class of each column, such as ``model.classes_``. By default, those of ``y``, sorted.
    average : {"macro", "weighted", None}, default="macro"
        The plain mean over the classes, the mean weighted by their rows, or every class's area,
        which is NaN for one that has no rows.
    sample_weight : array-like of shape (n_rows,), optional

    Returns
    -------
    float, or ndarray of shape (n_classes,)
    """
    if average not in ("macro", "weighted", None):
        raise ValueError(f"average must be 'macro', 'weighted' or None; got {average!r}")
    metrics = ProbabilityMetrics.read(y, probabilities, classes, sample_weight)
    if not metrics.rankable():
        raise ValueError("The area under a ROC curve needs rows of at least two classes in y")
    if average == "macro":
        return metrics.roc_auc()
    if average is None:
        return metrics.roc_aucs
    return float(weighted_mean(np.nan_to_num(metrics.roc_aucs), metrics.support()))


def average_precision(
    y: Any,
    probabilities: Any,
    *,
    positive: Any = None,
    classes: Any = None,
    average: Average = "auto",
    sample_weight: Any = None,
) -> Any:
    """Compute the mean precision over the thresholds, each weighted by the recall that it adds.

    This summarizes the precision-recall curve, without interpolation. Constant scores get the
    fraction of the rows that are positive.

    Parameters
    ----------
    y : array-like of shape (n_rows,)
    probabilities : array-like of shape (n_rows, n_classes), or (n_rows,) for the positive class
        Any scores that increase with the probability can be used.
    positive : label, optional
        The one class to score against the rest.
    classes : array-like, optional
        The class of each column, such as ``model.classes_``. By default, those of ``y``, sorted.
    average : {"auto", "macro", "weighted", None}, default="auto"
        ``"auto"`` scores the second of two classes, and is ``"macro"`` for more. The others are as
        for `roc_auc`.
    sample_weight : array-like of shape (n_rows,), optional

    Returns
    -------
    float, or ndarray of shape (n_classes,)

    Examples
    --------
    >>> average_precision(["no", "yes", "no", "no"], [0.1, 0.4, 0.35, 0.8])
    0.5
    """
    check_average(average, positive)
    metrics = _read_with_positive(y, probabilities, positive, classes, sample_weight)
    if positive is not None or (average == "auto" and len(metrics.classes) <= 2):
        index = _positive_index(metrics, positive, "Average precision")
        return metrics.class_average_precision(index)
    if not metrics.rankable():
        raise ValueError("Average precision needs rows of at least two classes in y")
    scores = metrics.by_class(metrics.class_average_precision)
    if average == "weighted":
        return float(weighted_mean(np.nan_to_num(scores), metrics.support()))
    return scores if average is None else float(np.nanmean(scores))


def brier_score(
    y: Any, probabilities: Any, *, classes: Any = None, sample_weight: Any = None
) -> float:
    """Compute the mean squared error of the probabilities. Lower is better.

    With two classes it is the error of either one's probability, from 0 to 1. With more it is the
    sum over the classes, from 0 to 2.

    Parameters
    ----------
    y : array-like of shape (n_rows,)
    probabilities : array-like of shape (n_rows, n_classes), or (n_rows,) for the second of two
    classes : array-like, optional
        As for `log_loss`.
    sample_weight : array-like of shape (n_rows,), optional

    Returns
    -------
    float

    Examples
    --------
    >>> brier_score(["no", "yes"], [0.5, 1.0])
    0.125
    """
    return ProbabilityMetrics.read(y, probabilities, classes, sample_weight).brier_score()
