"""Judge each tree on the rows that it did not see."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..._core.base.thread_pool import ThreadPool
from ..._core.data.matrix import Matrix
from ..._core.ensemble.oob_importance import compute_permutation_losses
from ..._core.predict.batch_predict import predict_values
from ..._core.predict.compiled_model import CompiledModel
from ..._data.empty_columns import MAX_EMPTY_COLUMNS
from ..._data.seeds import make_random_state
from ..._errors import warn
from ..._fit_data import Dataset
from ..._progress import one_to_a_thread
from ..._tree.tree import Tree
from ...metrics._regression import RegressionMetrics
from .sampling import RandomSample


def predictions(
    router: CompiledModel,
    matrix: Matrix,
    rows: Dataset,
    bags: Sequence[RandomSample],
    n_threads: int,
) -> dict[str, Any]:
    """Each row's mean prediction from the trees that did not draw it, and their score."""
    in_bag = np.empty((len(bags), (len(rows.y) + 7) // 8), np.uint8)
    n_judges = np.zeros(len(rows.y))
    for bits, bag in zip(in_bag, bags, strict=True):
        seen = bag.seen(rows)
        bits[:] = np.packbits(seen, bitorder="little")
        n_judges += ~seen
    means = predict_values(router, matrix, n_threads, in_bag)
    means /= np.where(n_judges, n_judges, np.nan)[:, None]
    score = _score(means, rows, (n_judges > 0) & rows.has_weight)
    if rows.classifies:
        return {"oob_score_": score, "oob_decision_function_": means}
    return {"oob_score_": score, "oob_prediction_": means[:, 0] if rows.width == 1 else means}


def _score(means: NDArray[np.float64], rows: Dataset, scored: NDArray[np.bool_]) -> float:
    if not scored.any():
        warn("No row was left out of any tree's sample, so oob_score_ is NaN.")
        return np.nan
    if n_unscored := np.count_nonzero(rows.has_weight & ~scored):
        warn(
            f"Some inputs do not have OOB scores: every tree drew {n_unscored:,} of the "
            f"{len(scored):,} rows, or others of their groups. Their predictions are NaN, and "
            "oob_score_ leaves them out. Raise n_estimators."
        )
    if rows.classifies:
        return float(np.mean((means.argmax(axis=1) == rows.y)[scored]))
    return RegressionMetrics(rows.y[scored], means[scored], None).r2()


def importances(
    trees: Sequence[Tree],
    matrix: Matrix,
    rows: Dataset,
    bags: Sequence[RandomSample],
    n_threads: int,
) -> dict[str, Any]:
    """Breiman's: what a tree loses on its unseen rows when a column is shuffled among them."""
    targets = rows.targets("gini" if rows.classifies else "squared_error")
    columns = _columns_to_shuffle(trees, matrix)

    def judge(pool: ThreadPool, number: int) -> NDArray[np.float64] | None:
        unseen = bags[number].unseen(rows)
        if len(unseen) < 2:
            return None
        generator = make_random_state(bags[number].seed)
        generator.shuffle(unseen)
        shifts = generator.randint(1, len(unseen), len(columns), np.int64)
        tree, slots = trees[number]._view, np.searchsorted(columns, trees[number].feature)
        rises = compute_permutation_losses(tree, matrix, targets, unseen, slots, shifts, pool)
        return rises / len(unseen)

    with one_to_a_thread(judge, range(len(trees)), lambda pool: pool, n_threads) as results:
        judged = [rises for rises in results if rises is not None]
    if not judged:
        warn("No tree left two rows out of its sample, so oob_importances_ is NaN.")
        judged, columns = [np.full(matrix.n_columns, np.nan)], np.arange(matrix.n_columns)
    unit = np.abs(judged).max() or 1.0  # squares of squared errors could overflow
    means, spreads = np.zeros(matrix.n_columns), np.zeros(matrix.n_columns)
    means[columns] = np.mean(judged, axis=0)
    spreads[columns] = np.std(np.divide(judged, unit), axis=0) * unit
    return {"oob_importances_": means, "oob_importances_std_": spreads}


def _columns_to_shuffle(trees: Sequence[Tree], matrix: Matrix) -> NDArray[np.intp]:
    """All of them; but of a wide sparse table only those that are tested, and the first."""
    if not matrix.sparse or matrix.n_columns <= MAX_EMPTY_COLUMNS:
        return np.arange(matrix.n_columns)
    return np.unique(np.concatenate([tree.feature.clip(0) for tree in trees])).astype(np.intp)
