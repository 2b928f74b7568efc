"""Out-of-bag estimates: evaluate each tree on the rows that it did not see."""

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ..._core.data.matrix import Matrix
from ..._core.ensemble.oob_importance import compute_permutation_losses
from ..._core.predict.batch_predict import predict_values
from ..._data.schema import MAX_EMPTY_COLUMNS
from ..._data.seeds import make_random_state
from ..._errors import warn
from ..._fit_data import Dataset
from ..._model.tree_model import TreeModel
from ..._tree.tree import Tree
from ...metrics._regression import RegressionMetrics
from .sampling import RandomSample
from .workers import Workers

Metric: TypeAlias = Callable[[Any, Any], float]  # of the true and the predicted labels or values

IMPORTANCES = "oob_importances_", "oob_importances_std_"

_MAX_DUPLICATES_IGNORED = 0.01  # as a fraction of the rows


def check_oob_score(oob_score: Any) -> bool:
    """Whether out-of-bag predictions are asked for."""
    if not (callable(oob_score) or isinstance(oob_score, bool | np.bool_)):
        raise ValueError(
            f"oob_score must be True, False or a function (y_true, y_pred); got {oob_score!r}"
        )
    return bool(oob_score)


def find_groups(rows: Dataset) -> NDArray[np.int32] | None:
    """The user's groups, or else duplicate rows, unless they are too few to change a score."""
    groups = rows.validation_scheme().groups
    if groups is None or rows.groups is not None:
        return groups
    sizes = np.bincount(groups[rows.has_weight])
    return groups if sizes[sizes > 1].sum() > _MAX_DUPLICATES_IGNORED * sizes.sum() else None


def predict_and_score(
    model: TreeModel,
    matrix: Matrix,
    rows: Dataset,
    samples: Sequence[RandomSample],
    n_threads: int,
    metric: Metric | None,
) -> dict[str, Any]:
    """Predict each row from the trees that did not draw it, and score those predictions."""
    in_bag = np.empty((len(samples), (len(rows.y) + 7) // 8), np.uint8)
    n_trees = np.zeros(len(rows.y))
    for bits, sample in zip(in_bag, samples, strict=True):
        is_in_bag = sample.in_bag(rows)
        bits[:] = np.packbits(is_in_bag, bitorder="little")
        n_trees += ~is_in_bag
    means = predict_values(model.compiled, matrix, n_threads, in_bag)
    means /= np.where(n_trees, n_trees, np.nan)[:, None]
    score = _score(model, means, rows, (n_trees > 0) & rows.has_weight, metric)
    if rows.multilabel is not None:
        by_class = _stack_labels(rows.multilabel.probabilities(means))
        by_class[n_trees == 0] = np.nan
        return {"oob_score_": score, "oob_decision_function_": by_class}
    if rows.classifies:
        return {"oob_score_": score, "oob_decision_function_": means}
    return {"oob_score_": score, "oob_prediction_": means[:, 0] if rows.width == 1 else means}


def _stack_labels(by_label: list[NDArray[np.float64]]) -> NDArray[np.float64]:
    """By row, class and label, with zeros past a label's last class."""
    width = max(each.shape[1] for each in by_label)
    return np.dstack([np.pad(each, ((0, 0), (0, width - each.shape[1]))) for each in by_label])


def _score(
    model: TreeModel,
    means: NDArray[np.float64],
    rows: Dataset,
    scored: NDArray[np.bool_],
    metric: Metric | None,
) -> float:
    if not scored.any():
        warn("No row was left out of any tree's sample, so oob_score_ is NaN.")
        return np.nan
    if n_unscored := np.count_nonzero(rows.has_weight & ~scored):
        warn(
            f"Some inputs do not have OOB scores: every tree drew {n_unscored:,} of the "
            f"{len(scored):,} rows, or others of their groups. Their predictions are NaN, and "
            "oob_score_ leaves them out. Raise n_estimators."
        )
    true: NDArray[Any] = (rows.y if rows.multilabel is None else rows.codes_by_label.T)[scored]
    predicted: NDArray[Any] = means[scored]
    if (multilabel := rows.multilabel) is not None:
        predicted = multilabel.best_classes(predicted)
        if metric is None:
            return float(np.mean((true == predicted).all(axis=1)))
        return _call_metric(metric, multilabel.decode(true), multilabel.decode(predicted))
    if (classes := model.classes) is not None:
        predicted = predicted.argmax(axis=1)
        if metric is None:
            return float(np.mean(true == predicted))
        return _call_metric(metric, classes[true], classes[predicted])
    if metric is None:
        return RegressionMetrics(true, predicted, None).r2()
    if rows.width == 1:
        true, predicted = true[:, 0], predicted[:, 0]
    return _call_metric(metric, true, predicted)


def _call_metric(metric: Metric, true: NDArray[Any], predicted: NDArray[Any]) -> float:
    score = metric(true, predicted)
    if np.ndim(score) or np.asarray(score).dtype.kind not in "biuf":
        raise TypeError(f"the function given as oob_score must return one number; got {score!r}")
    return float(score)


def permutation_importances(
    model: TreeModel, matrix: Matrix, rows: Dataset, samples: Sequence[RandomSample], n_threads: int
) -> dict[str, Any]:
    """Breiman's importance: the rise in a tree's out-of-bag loss when a column is permuted."""
    targets = rows.targets("gini" if rows.classifies else "squared_error")
    columns = _columns_to_permute(model.trees, matrix)
    workers = Workers(n_threads, n_threads, lambda pool: pool)

    def loss_increases(tree: Tree, sample: RandomSample) -> NDArray[np.float64] | None:
        unseen = sample.out_of_bag(rows)
        if len(unseen) < 2:
            return None
        generator = make_random_state(sample.seed)
        generator.shuffle(unseen)
        shifts = generator.randint(1, len(unseen), len(columns), np.int64)
        slots = np.searchsorted(columns, tree.feature)
        with workers.workspace() as pool:
            sums = compute_permutation_losses(
                tree._view, matrix, targets, unseen, slots, shifts, pool
            )
        return sums / len(unseen)

    with workers.running() as parallel_map:
        by_tree = [x for x in parallel_map(loss_increases, model.trees, samples) if x is not None]
    if not by_tree:
        warn("No tree left two rows out of its sample, so oob_importances_ is NaN.")
        by_tree, columns = [np.full(matrix.n_columns, np.nan)], np.arange(matrix.n_columns)
    scale = np.abs(by_tree).max() or 1.0  # squares of squared errors could overflow
    means, deviations = np.zeros(matrix.n_columns), np.zeros(matrix.n_columns)
    means[columns] = np.mean(by_tree, axis=0)
    deviations[columns] = np.std(np.divide(by_tree, scale), axis=0) * scale
    return dict(zip(IMPORTANCES, (means, deviations), strict=True))


def are_valid_importances(arrays: dict[str, NDArray[Any]], n_features: int) -> bool:
    """Whether a model file has neither array of importances, or both in the right shape."""
    if not arrays.keys() & IMPORTANCES:
        return True
    found = (arrays.get(name, np.empty(())) for name in IMPORTANCES)
    return all(array.shape == (n_features,) and array.dtype == float for array in found)


def _columns_to_permute(trees: Sequence[Tree], matrix: Matrix) -> NDArray[np.intp]:
    """All of them; but of a wide sparse table only the first, and those that a tree splits on."""
    if not matrix.sparse or matrix.n_columns <= MAX_EMPTY_COLUMNS:
        return np.arange(matrix.n_columns)
    return np.unique(np.concatenate([tree.feature.clip(0) for tree in trees])).astype(np.intp)
