"""Calibrate a regression forest's prediction intervals on rows that some trees did not see.

Those are the forest's own trees if it has out-of-bag rows that are independent of the rest.
Otherwise a few temporary trees are grown without whole folds.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from ..._core.data.matrix import Matrix
from ..._core.ensemble.tree_spreads import predict_with_spreads
from ..._data.schema import Schema
from ..._data.validation.scheme import ValidationScheme
from ..._fit_data import Dataset, matrix_columns
from ..._model.intervals import Calibration, Floats, check_coverage
from ..._model.tree_model import TreeModel
from ..._threads import count_threads, thread_map
from ..._tree.tree import Tree
from ..calibration import UnseenRows, calibrate, find_blocks, find_quantiles
from .sampling import FoldSample, RandomSample

_N_OUT_OF_BAG_TREES, _N_SPREAD_TREES = 16, 32  # the first of the forest's own
_MIN_ROWS, _MAX_ROWS, _TABLE_ROWS_PER_ROW = 2048, 4096, 8  # to calibrate on
_TEMPORARY_PER_TREE, _MIN_TEMPORARY, _MAX_TEMPORARY = 0.03, 2, 16  # trees for each fold
_MIN_FOLDS, _MAX_FOLDS, _GROUPS_PER_FOLD, _MIN_HELD_OUT_GROUPS = 5, 10, 600, 300
# A bootstrap sample omits both rows of a pair one time in seven, but rarely a larger group.
_MAX_SMALL_GROUP, _MAX_IN_LARGE_GROUPS = 2, 0.05
_MAX_SINGLE_RESIDUALS = 4096
_ROWS_PER_THREAD = 4096  # of the table; with fewer, the threads mostly wait for the GIL
_COMPARED_LEVELS = np.linspace(0.7, 0.95, 6)  # of absolute residuals, around the usual coverages
_MIN_VARIANCE_RATIO = 0.25

_NOT_CALIBRATED = (
    "predict_interval needs a forest that was calibrated on rows that its trees did not see, and "
    "this one was not. Fit it from the start, on more rows if it had very few. A forest has no "
    "calibration after Ctrl-C, a distributed fit or a warm start on rows that may be new, or if "
    "an earlier fasttree fitted it. With keep_targets=True, predict_quantiles needs none"
)


@dataclass(frozen=True)
class CalibrationPlan:
    """The rows to calibrate on, and the samples of the trees that will predict them."""

    rows: Dataset  # with the groups that a tree must not have seen
    indices: NDArray[np.intp]  # ascending
    blocks: NDArray[np.intp] | None
    own_samples: Sequence[RandomSample]  # of the forest's first trees
    temporary_samples: Sequence[FoldSample]  # one of these two is empty

    @classmethod
    def make(cls, rows: Dataset, samples: Sequence[RandomSample | None], seed: int) -> Self:
        """``samples`` are those of the forest's trees, which all grow on these rows."""
        scheme, has_weight = rows.validation_scheme(), rows.has_weight
        is_large = scheme.group_sizes(has_weight)[has_weight] > _MAX_SMALL_GROUP
        is_dependent = scheme.method != "random" or is_large.mean() > _MAX_IN_LARGE_GROUPS
        own, temporary = list(filter(None, samples[:_N_OUT_OF_BAG_TREES])), []
        is_unseen = has_weight
        if is_dependent or not all(samples):
            per_fold = round(_TEMPORARY_PER_TREE * len(samples))
            per_fold = min(max(per_fold, _MIN_TEMPORARY), _MAX_TEMPORARY, len(samples))
            masks = _choose_folds(scheme, has_weight, bool(is_dependent), seed)
            temporary = [FoldSample(mask, like) for mask in masks for like in samples[-per_fold:]]
            own, is_unseen = [], np.any([np.zeros_like(has_weight), *masks], axis=0)
        indices = np.flatnonzero(is_unseen)
        n_rows = min(max(len(rows.y) // _TABLE_ROWS_PER_ROW, _MIN_ROWS), _MAX_ROWS)
        if len(indices) > n_rows:
            indices = indices[RandomSample(seed, n_rows, len(indices), False).uniform_counts() > 0]
        blocks = find_blocks(scheme.method, rows.groups is not None, has_weight, indices)
        return cls(replace(rows, groups=scheme.groups), indices, blocks, own, temporary)

    def calibrate(
        self, model: TreeModel, temporary_trees: Sequence[Tree], n_jobs: int | None
    ) -> dict[str, NDArray[Any]]:
        """The attributes that hold the calibration; none if no tree left out a row."""
        samples = [*self.own_samples, *self.temporary_samples]
        predict = partial(self._predict_unseen, _find_training_columns(model.schema))
        n_threads = count_threads(n_jobs, min(len(samples), len(self.rows.y) // _ROWS_PER_THREAD))
        with thread_map(n_threads) as parallel_map:
            by_tree = list(parallel_map(predict, temporary_trees or model.trees, samples))
        if not any(len(positions) for positions, _ in by_tree):
            return {}
        positions, (values, spreads) = (np.hstack(each) for each in zip(*by_tree, strict=True))
        is_predicted = np.bincount(positions, minlength=len(self.indices)) > 0
        positions, indices = (np.cumsum(is_predicted) - 1)[positions], self.indices[is_predicted]
        counts, y, weights = np.bincount(positions), self.rows.y[:, 0], self.rows.weights
        with np.errstate(all="ignore"):  # residuals that overflow leave it without a calibration
            unseen = UnseenRows(
                y[indices],
                np.bincount(positions, values) / counts,
                np.ones(len(indices)) if weights is None else weights[indices],
                blocks=None if self.blocks is None else self.blocks[is_predicted],
                spreads=np.bincount(positions, spreads) / counts,
            )
            calibration = calibrate(unseen, "identity", y[self.rows.has_weight].min() >= 0, None)
            calibration.quantiles[1] *= _extrapolate_to_forest(
                calibration, unseen, positions, values, len(model.trees)
            )
            return calibration.to_arrays() if calibration.is_valid(model.trees) else {}

    def _predict_unseen(
        self, columns: NDArray[np.int32] | None, tree: Tree, sample: RandomSample | FoldSample
    ) -> tuple[NDArray[np.intp], Floats]:
        """The positions among ``indices`` that a tree did not see, and their values and spreads."""
        positions = np.flatnonzero(~sample.in_bag(self.rows)[self.indices])
        return positions, _predict_rows(self.rows.matrix, self.indices[positions], columns, tree)


def predict_interval(forest: Any, X: Any, coverage: Any) -> Floats:
    """The lower and upper ends, by row."""
    model = forest._get_model()
    if forest._shrinkage is not None:  # the calibration is of the trees as they were grown
        model = forest._shrinkage.unshrunk
    coverage = check_coverage(coverage, model.n_scores)
    if (calibration := Calibration.from_arrays(vars(forest))) is None:
        raise ValueError(_NOT_CALIBRATED)
    matrix, trees = forest._read(X), model.trees[:_N_SPREAD_TREES]
    predict = partial(_predict_rows, matrix, np.arange(matrix.n_rows), None)
    with thread_map(model.count_threads(matrix.n_rows, forest.n_jobs)) as parallel_map:
        spreads = sum(parallel_map(predict, trees), np.zeros((2, matrix.n_rows)))[1] / len(trees)
    scores = model.tree_scores(matrix, forest.n_jobs)[:, 0]
    return calibration.predict(model.trees, "identity", matrix, scores, coverage, spreads)


def _choose_folds(
    scheme: ValidationScheme, has_weight: NDArray[np.bool_], is_dependent: bool, seed: int
) -> list[NDArray[np.bool_]]:
    """The rows of each fold that temporary trees leave out."""
    n_groups = scheme.count_groups(has_weight)
    if n_groups < 2:
        return []
    n_folds = min(max(n_groups // _GROUPS_PER_FOLD, _MIN_FOLDS), _MAX_FOLDS)
    n_used = math.ceil(_MIN_HELD_OUT_GROUPS * n_folds / n_groups)
    if scheme.method != "random" or (is_dependent and n_used > 1):
        n_folds = n_used = 2  # groups and blocks differ, so all must count; halves cost least
    folds = scheme.folds(has_weight, None, n_folds, seed)
    return [folds == fold for fold in range(min(n_used, folds.max() + 1))]


def _find_training_columns(schema: Schema) -> NDArray[np.int32] | None:
    """Each feature's column in the training matrix; None if that has them all."""
    has_all = len(schema.used_columns) == len(schema.features)
    return None if has_all else matrix_columns(schema).astype(np.int32)


def _predict_rows(
    matrix: Matrix, rows: NDArray[np.intp], columns: NDArray[np.int32] | None, tree: Tree
) -> Floats:
    return predict_with_spreads(tree._view, tree.n_samples, tree.impurity, matrix, rows, columns)


def _extrapolate_to_forest(
    calibration: Calibration,
    rows: UnseenRows,
    positions: NDArray[np.intp],
    values: Floats,
    n_trees: int,
) -> float:
    """The size of the whole forest's residuals, over that of the few trees that predicted ``rows``.

    The mean of k trees has a squared error of a + b / k. The single trees' ``values``, for the rows
    at ``positions``, give a second point on that line.
    """
    counts, weights = np.bincount(positions), rows.weights / rows.weights.max()
    if counts.max() == 1:
        return 1.0
    scales = np.exp(calibration.find_log_scales("identity", rows.scores, rows.spreads))
    step = 1 + len(positions) // _MAX_SINGLE_RESIDUALS
    positions, values = positions[::step], values[::step]

    def typical_size(scaled: Floats, weights: Floats) -> Any:
        return find_quantiles(np.abs(scaled), weights, _COMPARED_LEVELS).mean()

    of_means = typical_size((rows.y - rows.scores) / scales, weights)
    singles = (rows.y[positions] - values) / scales[positions]
    excess = (typical_size(singles, (weights / counts)[positions]) / of_means) ** 2 - 1
    mean_inverse = np.average(1 / counts, weights=weights)
    ratio = 1 + max(excess, 0) * (1 / n_trees - mean_inverse) / (1 - mean_inverse)
    return math.sqrt(max(ratio, _MIN_VARIANCE_RATIO)) if np.isfinite(ratio) else 1.0
