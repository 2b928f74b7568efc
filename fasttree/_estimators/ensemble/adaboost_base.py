"""AdaBoost's rounds: each tree is fitted under weights that stress what the last got wrong."""

from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING, Any, NamedTuple, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ..._core.data.matrix import Matrix
from ..._core.ensemble.adaboost import MIN_WEIGHT_FRACTION
from ..._fit_data import Dataset
from ..._model.tree_model import are_votes
from ..._parameters import check_integer, draw_seeds, resolve_seed
from ..._progress import progress
from ..._threads import count_threads
from ..._tree.tree import Tree
from ..tree.base import BaseDecisionTree
from ..tree.builder import EncodedData
from ..tree.spec import FitData, GrownTree
from .base import BaseEnsemble, as_member_sees
from .warm_start import MAX_TREES

if TYPE_CHECKING:
    from ..._files.contents import Contents

_MAX_SHUFFLED_COLUMNS = 1024  # to break ties; scanning more at random would miss the cache
_ROWS_PER_THREAD = 1 << 16


class Verdict(NamedTuple):
    """On one tree. ``weights`` are the next round's, with the same total; None ends the rounds."""

    error: float
    vote: float  # 0 drops the tree
    weights: NDArray[np.float64] | None


# Takes a tree, a matrix that it can read, the round's weights, and a number of threads.
Judge: TypeAlias = Callable[[GrownTree, Matrix, NDArray[np.float64], int], Verdict]


class BaseAdaBoost(BaseEnsemble):
    """An ensemble whose members have votes."""

    estimator: BaseDecisionTree | None
    learning_rate: float
    estimator_weights_: NDArray[np.float64]
    estimator_errors_: NDArray[np.float64]

    _arrays = ("estimator_weights_", "estimator_errors_")
    _draws_rows = False

    def _boost(self, X: Any, task: FitData, judge: Judge) -> Self:
        n_rounds = check_integer("n_estimators", self.n_estimators, 1, MAX_TREES)
        member, rows, weights = self._make_member(), task.rows, _first_weights(task.rows)
        plan = member._plan(task, rows.matrix.n_columns)
        # A fit that draws nothing but the winners of ties is repeatable without a random_state.
        is_random = plan.needs_seed or self._draws_rows or self.random_state is not None
        seeds = draw_seeds(resolve_seed(self.random_state, is_random), n_rounds)
        matrix = task.schema.read(X, type(self).__name__, ordered=False)
        n_threads = count_threads(self.n_jobs, matrix.n_rows // _ROWS_PER_THREAD)
        growers = EncodedData(task.schema, rows.matrix, self.n_jobs)
        trees: list[Tree] = []
        verdicts: list[Verdict] = []
        shuffles = plan.is_binary and rows.matrix.n_columns <= _MAX_SHUFFLED_COLUMNS
        try:
            with (
                growers.in_turn(plan, rows, plan.layout_in_turn(rows), shuffles) as grower,
                progress(seeds, n_rounds, self.verbose) as rounds,
            ):
                grower.splitter.keep_workspace = True
                grower.splitter.rotate_features = plan.is_binary and not shuffles
                for seed in rounds:
                    sample = as_member_sees(member, task, self._sample(rows, weights, seed))
                    grown = self._grow_member(grower, sample, seed + 1)
                    verdict = judge(grown, matrix, weights, n_threads)
                    if verdict.vote or not trees:  # a useless first tree is still the best there is
                        verdicts.append(Verdict(verdict.error, verdict.vote or 1.0, None))
                        trees.append(grown.tree)
                    if verdict.weights is None:
                        break
                    weights = verdict.weights
        except KeyboardInterrupt:
            if trees:
                self._keep_rounds(task, trees, verdicts[: len(trees)])
            raise
        self._keep_rounds(task, trees, verdicts)
        return self

    def _sample(self, rows: Dataset, weights: NDArray[np.float64], seed: int) -> Dataset:
        """What a round's tree is fitted to."""
        return replace(rows, weights=weights)

    def _keep_rounds(self, task: FitData, trees: list[Tree], verdicts: list[Verdict]) -> None:
        errors, votes = np.array([verdict[:2] for verdict in verdicts]).T.copy()
        self._keep(
            task.schema, trees, task.classes, estimator_errors_=errors, estimator_weights_=votes
        )

    def _count_rows(self, X: Any) -> int:
        """Without the warnings of `_read`, which predicting will give."""
        self._check_is_fitted()
        return self._schema.read(X, type(self).__name__).n_rows

    def _tree_weights(self) -> NDArray[np.float64]:
        return self.estimator_weights_

    def _are_sound(self, contents: "Contents") -> bool:
        arrays = [contents.arrays.get(name, np.empty(())) for name in self._arrays]
        fits = all(a.shape == (len(contents.trees),) and a.dtype == float for a in arrays)
        return fits and are_votes(arrays[0])


def _first_weights(rows: Dataset) -> NDArray[np.float64]:
    """As given, so that whole ones count as rows, unless later factors could overflow them."""
    if rows.weights is None:
        return np.ones(len(rows.y))
    weights = rows.weights / (1 if 1e-50 < rows.total_weight < 1e50 else rows.weights.max())
    least = rows.has_weight * (MIN_WEIGHT_FRACTION * weights.sum())
    floored: NDArray[np.float64] = np.maximum(weights, least)
    return floored
