"""Calibrate a boosted regressor's prediction intervals on the rows that its models held out."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ..._core.data.matrix import Matrix
from ..._data.schema import Schema
from ..._model.intervals import Calibration, LeafFinder, check_coverage
from ..._model.tree_model import TreeModel
from ..._tree.ordinal import with_category_sets
from ..._tree.tree_arrays import TreeArrays
from ..calibration import Leaves, UnseenRows, calibrate, find_blocks
from .early_stopping import FitArgs, LossRows
from .heavy_weights import Floats
from .target_encoding import TrainingFeatures
from .to_trees import interleave_models, records_to_trees
from .train import LocalBoosters, TrainingResult

_MAX_ROWS, _N_RUNS = 4096, 64  # more rows are sampled in runs, which can be sliced from a matrix
_MIN_ROWS_FOR_LEAVES = 300
# Work is in rows times trees. The scale uses as many trees as add little to the fit's time.
_WORK_PER_SCALE_TREE, _OVERHEAD_IN_ROWS = 125_000, 2000
_MIN_TREES, _MAX_TREES = 8, 64
_N_STRIPES = 8
_MAX_LOSS_CHANGE = 0.15  # after the last kept round, for the final scores to stand in for its own

_NOT_CALIBRATED = (
    "predict_interval needs a model that was calibrated on rows that it did not fit, and this one "
    'was not. Fit it with n_estimators="auto", early_stopping=True or X_val; a warm start needs '
    "X_val, as does an estimator as init. A model has no calibration after truncate, Ctrl-C or a "
    "distributed fit, or if an earlier fasttree fitted it"
)


Calibrator: TypeAlias = Callable[[TreeModel], dict[str, NDArray[Any]]]  # gives attributes


class FinishedFit(NamedTuple):
    """A fit after its last round, before its trees are built."""

    args: FitArgs
    features: TrainingFeatures
    rows: LossRows
    offsets: Floats | None  # by score and row
    groups: NDArray[np.int32] | None  # given or inferred
    boosters: LocalBoosters
    result: TrainingResult


@dataclass(frozen=True)
class HeldOutRows:
    """A sample of the rows that a fit held out, or of its first validation set."""

    read: Callable[[Schema], Matrix]  # the table that they are in
    indices: NDArray[np.intp]  # ascending, in that table
    rows: UnseenRows
    halves: NDArray[np.bool_]  # as in `Leaves`
    is_non_negative: bool
    n_scale_trees: int  # whose leaves the scale is fitted to

    @classmethod
    def collect(cls, fit: FinishedFit) -> Self | None:
        """None for a fit that has no such rows. A warm start's earlier trees may have seen any."""
        args, features, fitted, _, groups, boosters, result = fit
        is_warm, n_rounds = result.params.first_round > 0, len(result.validation_loss)
        if result.interrupt or not n_rounds or (is_warm and not args.X_val):
            return None
        if result.objective.n_outputs > 1:
            return None
        indices, models, weights = _sample_rows(fitted)
        y, scores = fitted.y[indices], np.empty(len(indices))
        for model in range(models.max() + 1):
            scores[models == model] = boosters.read_scores(model, indices[models == model])[:, 0]
        read: Callable[[Schema], Matrix] = partial(features.read_training_rows, args.X)
        blocks, has_weight = None, fitted.weights > 0
        if args.X_val:
            read = partial(Schema.read, X=args.X_val[0], model_name="")
            indices, groups = indices - features.matrix.n_rows, None
        else:
            blocks = find_blocks(
                result.params.validation, args.groups is not None, has_weight, indices
            )
        kept, last = result.validation_loss[[result.n_rounds - 1, -1]]
        # A custom loss is known only up to a constant.
        if abs(last - kept) > (_MAX_LOSS_CHANGE * abs(kept) if result.objective.kernel else 0):
            later = _join_later_rounds(features.schema, boosters, result)
            runs = _slice_runs(read(features.schema), indices)
            added = np.concatenate([later.tree_scores(run, 1)[own] for run, own in runs])
            scores -= added[np.arange(len(y)), models]
        stripes = np.arange(len(y)) * _N_STRIPES // len(y) if groups is None else groups[indices]
        rows = UnseenRows(y, scores, weights, blocks)
        work = result.params.n_models * n_rounds * (features.matrix.n_rows + _OVERHEAD_IN_ROWS)
        n_trees = min(work // _WORK_PER_SCALE_TREE, _MAX_TREES)
        if len(y) < _MIN_ROWS_FOR_LEAVES or n_trees < _MIN_TREES:
            n_trees = 0
        is_non_negative = fitted.y[has_weight].min() >= 0
        return cls(read, indices, rows, stripes % 2 == 1, is_non_negative, n_trees)

    def calibrate(self, model: TreeModel) -> dict[str, NDArray[Any]]:
        """The attributes that hold the calibration of the finished model."""
        trees, leaves = TreeArrays.of(model.trees), None
        if n_trees := self.n_scale_trees:
            # Early trees follow the target's main effects, and late ones split where it is noisy.
            chosen = np.arange(n_trees, dtype=np.int64) * len(trees) // n_trees
            finder = LeafFinder(trees, chosen)
            runs = _slice_runs(self.read(model.schema), self.indices)
            nodes = np.concatenate([finder.find(run)[own] for run, own in runs])
            leaves = Leaves(chosen, finder.roots, nodes, self.halves)
        with np.errstate(all="ignore"):  # a fit that diverged is left without a calibration
            calibration = calibrate(self.rows, model.link, self.is_non_negative, leaves)
            return calibration.to_arrays() if calibration.is_valid(trees) else {}


def predict_interval(estimator: Any, X: Any, coverage: Any, offset: Any) -> Floats:
    """The lower and upper ends, by row."""
    model = estimator._get_model()
    coverage = check_coverage(coverage, model.n_scores)
    if (calibration := Calibration.from_arrays(vars(estimator))) is None:
        raise ValueError(_NOT_CALIBRATED)
    matrix, offsets = model.read_with_offsets(X, offset, type(estimator).__name__)
    scores = model.tree_scores(matrix, estimator.n_jobs) + (0.0 if offsets is None else offsets)
    return calibration.predict(model.trees, model.link, matrix, scores[:, 0], coverage)


def _sample_rows(rows: LossRows) -> tuple[NDArray[np.intp], NDArray[np.intp], Floats]:
    """Rows that count in the validation loss, a model that holds out each, and its weight there."""
    by_model: NDArray[Any] = rows.held_out
    if rows.validation_weights is not None:
        by_model = rows.validation_weights[:, 0]
    indices = np.flatnonzero(by_model.any(axis=0) & (rows.weights > 0))
    if len(indices) > _MAX_ROWS:
        length = _MAX_ROWS // _N_RUNS
        starts = np.arange(_N_RUNS) * (len(indices) - length) // (_N_RUNS - 1)
        indices = indices[(starts[:, None] + np.arange(length)).ravel()]
    models = by_model[:, indices].argmax(axis=0)
    if rows.validation_weights is None:
        return indices, models, rows.weights[indices]
    return indices, models, by_model[models, indices].astype(float)


def _slice_runs(matrix: Matrix, indices: NDArray[np.intp]) -> list[tuple[Matrix, NDArray[np.intp]]]:
    """Slices that together hold these rows, each with the positions of its own."""
    runs = np.array_split(indices, _N_RUNS if len(indices) == _MAX_ROWS else 1)
    return [(matrix.slice_rows(run[0], run[-1] + 1), run - run[0]) for run in runs]


def _join_later_rounds(
    schema: Schema, boosters: LocalBoosters, result: TrainingResult
) -> TreeModel:
    """The rounds after the last that was kept, with an output for each model that validates."""
    records = [*map(boosters.finish, range(result.params.n_discarded))] or result.records
    later = [nodes[np.cumsum(nodes["node_id"] == 0) > result.n_rounds] for nodes in records]
    nodes = interleave_models(later, len(result.validation_loss) - result.n_rounds, 1)
    trees = records_to_trees(nodes, result.bin_mapper, schema, schema.training_columns, len(later))
    return TreeModel(schema, with_category_sets(trees, schema), None, "sum")
