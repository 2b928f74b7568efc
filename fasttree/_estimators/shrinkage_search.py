"""Choose a strength of hierarchical shrinkage by the loss on rows that trees did not see."""

import math
from collections.abc import Callable, Iterable, Iterator
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from .._core.base.thread_pool import ThreadPool
from .._core.prune.shrinkage import ShrunkPredictions
from .._data.schema import Schema
from .._data.seeds import make_random_state
from .._data.validation.model_size import (
    CLASSIFICATION_TREE_TOLERANCE,
    REGRESSION_TREE_TOLERANCE,
    combine_validation_losses,
)
from .._data.validation.scheme import ValidationScheme
from .._fit_data import Dataset, matrix_columns
from .._model.shrinkage import sizes_in_rows
from .._threads import count_threads
from .._tree.tree import Tree

N_FOLDS = 5

_MAX_PREDICTIONS = 100_000  # rows times outputs; more would barely change the choice
_ROWS_PER_THREAD = 2048
_MIN_PROBABILITY = 1e-15

# Trees, each with a mask of the rows that it did not see.
HeldOutTrees: TypeAlias = Iterable[tuple[Tree, NDArray[np.bool_]]]


class StrengthSearch:
    """Scores every candidate strength at once, since none changes a tree's splits."""

    def __init__(
        self, schema: Schema, rows: Dataset, criterion: str, seed: int, n_jobs: int | None
    ) -> None:
        self._rows, self._is_absolute = rows, criterion == "absolute_error"
        self._columns = matrix_columns(schema)
        self._scored = np.flatnonzero(rows.has_weight)
        self.strengths = _list_strengths(rows.total_weight, len(self._scored))
        if len(self._scored) > (limit := max(_MAX_PREDICTIONS // rows.n_targets, 1000)):
            self._scored = np.sort(make_random_state(seed).permutation(self._scored)[:limit])
        self._n_threads = count_threads(n_jobs, len(self._scored) // _ROWS_PER_THREAD)

    def choose(
        self, scheme: ValidationScheme, hold_out: Callable[[ValidationScheme], HeldOutTrees]
    ) -> float:
        """The strength with the least loss, given a way to grow trees under a division of rows.

        If neighbouring rows are dependent, held-out blocks are weighed against random rows.
        """
        if scheme.count_groups(self._rows.has_weight) == 1:
            return 0.0
        losses = self.compute_losses(hold_out(scheme))
        if scheme.method == "blocks":
            is_classifier = self._rows.classifies
            tolerance = (
                CLASSIFICATION_TREE_TOLERANCE if is_classifier else REGRESSION_TREE_TOLERANCE
            )
            random = self.compute_losses(hold_out(scheme.randomized()))
            losses = combine_validation_losses(losses[::-1], random[::-1], tolerance)[::-1]
        return float(self.strengths[losses.argmin()])

    def compute_losses(self, held_out: HeldOutTrees) -> NDArray[np.float64]:
        """By strength, the loss of the mean prediction of the trees that did not see a row."""
        rows, scored = self._rows, self._scored
        y, n_trees = rows.y[scored], np.zeros(len(scored))
        labels = y if rows.classifies else None
        unit = 1.0 if rows.classifies else float(np.abs(rows.y[rows.has_weight]).max()) or 1.0
        predictions = ShrunkPredictions(
            rows.matrix, self._columns, scored, labels, rows.n_targets, self.strengths, unit
        )
        with ThreadPool(self._n_threads) as pool:
            for tree, is_unseen in held_out:
                selected = np.flatnonzero(is_unseen[scored])
                predictions.add(tree._view, sizes_in_rows(tree), selected, pool)
                n_trees[selected] += 1
        means = predictions.sums / np.maximum(n_trees, 1)[:, None, None]
        if rows.classifies:
            losses = -np.log(np.clip(means, _MIN_PROBABILITY, 1))
        else:
            losses = np.abs(means - y[:, :, None] / unit) ** (1 if self._is_absolute else 2)
        weights = (n_trees > 0) * (1.0 if rows.weights is None else rows.weights[scored])
        totals: NDArray[np.float64] = (losses.sum(axis=1).T * (weights / rows.total_weight)).sum(1)
        return totals


def iter_folds(rows: Dataset, scheme: ValidationScheme, seed: int) -> Iterator[NDArray[np.bool_]]:
    """A mask of each fold's rows; none if they cannot be divided."""
    folds = scheme.folds(rows.has_weight, rows.labels, N_FOLDS, seed)
    if len(numbers := np.unique(folds[folds >= 0])) > 1:
        yield from (folds == fold for fold in numbers)


def _list_strengths(total_weight: float, n_rows: int) -> NDArray[np.float64]:
    """Zero, then steps of a factor of 2 from an eighth of a row to about 4 times all of them."""
    row_weight = min(max(total_weight / n_rows, 1.0), 1e280)
    return np.append(0, row_weight * 2.0 ** np.arange(-3, math.ceil(math.log2(n_rows)) + 3))
