"""Log loss and ROC AUC, computed a batch of rows at a time when the probabilities are too many."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray

from .._core.metrics.roc_auc import add_concordant_pairs
from .._data.targets import match_classes, read_labels
from ..metrics._inputs import Floats, Weights, check_rows, read_classes, read_finite
from ..metrics._probabilities import ProbabilityMetrics, mean_log_loss, rankable_classes

PredictRows: TypeAlias = Callable[[NDArray[np.intp]], NDArray[Any]]  # from row indices

_CELLS_PER_BATCH = 1 << 22
_MAX_UNBATCHED_CELLS = 1 << 27
_MAX_UNBATCHED_CLASSES = 256  # up to this many, a report's ROC curves justify their memory


def needs_batches(n_rows: int, n_classes: int) -> bool:
    """Whether a matrix of rows by classes is too large to predict at once."""
    limit = _MAX_UNBATCHED_CELLS if n_classes <= _MAX_UNBATCHED_CLASSES else _CELLS_PER_BATCH
    return n_classes > 2 and n_rows * n_classes > limit


def row_batches(n_rows: int, n_classes: int) -> list[NDArray[np.intp]]:
    """The row indices, in batches of about equal size."""
    n_batches = min(1 + n_rows * n_classes // _CELLS_PER_BATCH, n_rows)
    return np.array_split(np.arange(n_rows), n_batches)


@dataclass(frozen=True, eq=False)
class BatchedProbabilityMetrics:
    """The scores of `ProbabilityMetrics`. Each row is predicted twice."""

    classes: NDArray[Any]
    y_true: NDArray[np.int64]
    weights: Weights
    predict_rows: PredictRows

    @classmethod
    def read(cls, y: Any, predict_rows: PredictRows, classes: Any, sample_weight: Any) -> Self:
        """``classes`` are those of the model's columns."""
        (n_rows, weights), classes = check_rows(y, sample_weight), read_classes(classes)
        found, codes = read_labels(y, n_rows)
        y_true = match_classes(found, classes).astype(np.int64)[codes]
        return cls(classes, y_true, weights, predict_rows)

    def log_loss(self) -> float:
        """See `fasttree.metrics.log_loss`."""
        return mean_log_loss(self._true_class_proba, self.weights)

    def roc_auc(self) -> float:
        """The mean over the classes whose AUC is defined."""
        aucs = self.roc_aucs[~np.isnan(self.roc_aucs)]
        return float(aucs.mean()) if len(aucs) else np.nan

    @cached_property
    def roc_aucs(self) -> Floats:
        """Each class's one-vs-rest AUC: the weighted fraction of pairs that are concordant."""
        y_true, n_classes = self.y_true, len(self.classes)
        weights = np.ones(len(y_true)) if self.weights is None else self.weights
        weights = weights / weights.max()
        totals = np.bincount(y_true + 1, weights, n_classes + 1)  # unknown classes come first
        negative_weights = np.cumsum(totals)[:-1] + np.append(np.cumsum(totals[:1:-1])[::-1], 0)
        order = np.lexsort((self._true_class_proba, y_true))
        starts = np.searchsorted(y_true[order], np.arange(n_classes + 1)).astype(np.int64)
        fractions = weights / np.where(totals > 0, totals, 1)[y_true + 1]
        cumulative = np.append(0.0, np.cumsum(fractions[order]))
        positives = starts, self._true_class_proba[order], cumulative
        pairs = np.zeros(n_classes)
        for rows, batch in self._batches():
            add_concordant_pairs(batch.scores, y_true[rows], weights[rows], *positives, pairs)
        aucs, rankable = np.full(n_classes, np.nan), rankable_classes(y_true, self.weights)
        aucs[rankable] = (pairs[rankable] / negative_weights[rankable]).clip(0, 1)
        return aucs

    @cached_property
    def _true_class_proba(self) -> Floats:
        return np.concatenate([batch.true_class_proba(rows[0]) for rows, batch in self._batches()])

    def _batches(self) -> Iterator[tuple[NDArray[np.intp], ProbabilityMetrics]]:
        n_classes = len(self.classes)
        for rows in row_batches(len(self.y_true), n_classes):
            scores = read_finite(self.predict_rows(rows), "probabilities", len(rows))
            if scores.shape[1] != n_classes:
                raise ValueError(
                    f"probabilities has {scores.shape[1]} column(s) for {n_classes} classes"
                )
            yield rows, ProbabilityMetrics(self.classes, self.y_true[rows], scores, None)
