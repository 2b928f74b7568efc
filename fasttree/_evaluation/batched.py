"""Score probabilities that are too many to hold, by asking for a block of rows at a time."""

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

AskRows: TypeAlias = Callable[[NDArray[np.intp]], NDArray[Any]]  # the answers for these rows

_CELLS_PER_BATCH = 1 << 22
_MAX_UNBATCHED_CELLS = 1 << 27
_MAX_UNBATCHED_CLASSES = 256  # with up to so many, a report's ROC curves are worth their memory


def needs_batches(n_rows: int, n_classes: int) -> bool:
    """Whether a matrix of rows by classes is too large to ask for whole."""
    limit = _MAX_UNBATCHED_CELLS if n_classes <= _MAX_UNBATCHED_CLASSES else _CELLS_PER_BATCH
    return n_classes > 2 and n_rows * n_classes > limit


def row_blocks(n_rows: int, n_classes: int) -> list[NDArray[np.intp]]:
    """The row numbers, in runs of about equal length."""
    return np.array_split(
        np.arange(n_rows), min(1 + n_rows * n_classes // _CELLS_PER_BATCH, n_rows)
    )


@dataclass(frozen=True, eq=False)
class ProbabilitiesInBlocks:
    """The scores of `ProbabilityMetrics`. The model is asked for each row twice."""

    classes: NDArray[Any]
    y_true: NDArray[np.int64]
    weights: Weights
    ask: AskRows

    @classmethod
    def read(cls, y: Any, ask: AskRows, classes: Any, sample_weight: Any) -> Self:
        """``classes`` are those of the model's columns."""
        (n_rows, weights), classes = check_rows(y, sample_weight), read_classes(classes)
        found, y_true = read_labels(y, n_rows)
        return cls(classes, match_classes(found, classes).astype(np.int64)[y_true], weights, ask)

    def log_loss(self) -> float:
        """See `fasttree.metrics.log_loss`."""
        return mean_log_loss(self._true_class_proba, self.weights)

    def roc_auc(self) -> float:
        """The mean of the areas that there are."""
        areas = self.roc_aucs[~np.isnan(self.roc_aucs)]
        return float(areas.mean()) if len(areas) else np.nan

    @cached_property
    def roc_aucs(self) -> Floats:
        """Each class's area against the rest: the share of such pairs that are ranked rightly."""
        y_true, n_classes = self.y_true, len(self.classes)
        weights = (
            np.ones(len(y_true)) if self.weights is None else self.weights / self.weights.max()
        )
        totals = np.bincount(y_true + 1, weights, n_classes + 1)  # rows of no known class first
        others = np.cumsum(totals)[:-1] + np.append(np.cumsum(totals[:1:-1])[::-1], 0)
        order = np.lexsort((self._true_class_proba, y_true))
        starts = np.searchsorted(y_true[order], np.arange(n_classes + 1)).astype(np.int64)
        shares = weights / np.where(totals > 0, totals, 1)[y_true + 1]
        positives = starts, self._true_class_proba[order], np.append(0.0, np.cumsum(shares[order]))
        pairs = np.zeros(n_classes)
        for rows, block in self._blocks():
            add_concordant_pairs(block.scores, y_true[rows], weights[rows], *positives, pairs)
        areas, rankable = np.full(n_classes, np.nan), rankable_classes(y_true, self.weights)
        areas[rankable] = (pairs[rankable] / others[rankable]).clip(0, 1)
        return areas

    @cached_property
    def _true_class_proba(self) -> Floats:
        return np.concatenate([block.true_class_proba(rows[0]) for rows, block in self._blocks()])

    def _blocks(self) -> Iterator[tuple[NDArray[np.intp], ProbabilityMetrics]]:
        n_classes = len(self.classes)
        for rows in row_blocks(len(self.y_true), n_classes):
            scores = read_finite(self.ask(rows), "probabilities", len(rows))
            if scores.shape[1] != n_classes:
                raise ValueError(
                    f"probabilities has {scores.shape[1]} column(s) for {n_classes} classes"
                )
            yield rows, ProbabilityMetrics(self.classes, self.y_true[rows], scores, None)
