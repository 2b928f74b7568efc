"""AdaBoost's loop: each tree is fitted under weights that stress what the last one got wrong."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from ..._core.data.matrix import Matrix
from ..._core.ensemble.adaboost import MIN_WEIGHT_FRACTION
from ..._fit_data import Dataset, FitData
from ..._model.seen_values import scan_training_columns
from ..._model.tree_model import TreeModel, are_valid_tree_weights
from ..._parameters import MAX_TREES, check_integer, check_positive, draw_seeds, resolve_seed
from ..._progress import progress
from ..._threads import count_threads
from ..._tree.tree import Tree
from ..tree.base import BaseDecisionTree
from ..tree.builder import EncodedData, GrownTree
from .base import BaseEnsemble, with_member_class_weight

if TYPE_CHECKING:
    from ..._files.contents import Contents

_MAX_SHUFFLED_FEATURES = 1024  # to break ties; scanning more in random order would miss the cache
_ROWS_PER_THREAD = 1 << 16


class RoundData(NamedTuple):
    """What every round's tree is evaluated on."""

    rows: Dataset
    matrix: Matrix  # the same rows, read for prediction
    n_classes: int  # that have any weight; 0 in regression
    learning_rate: float
    n_threads: int


class RoundResult(NamedTuple):
    """How one tree did."""

    error: float
    vote: float  # 0 drops the tree
    weights: NDArray[np.float64] | None  # the next round's, with the same total; None stops the fit


class BaseAdaBoost(BaseEnsemble):
    """An ensemble whose trees have weighted votes."""

    estimator: BaseDecisionTree | None
    learning_rate: float
    estimator_errors_: NDArray[np.float64]

    _saved_arrays = ("estimator_weights_", "estimator_errors_")
    _draws_rows = False

    @property
    def estimator_weights_(self) -> NDArray[np.float64]:
        """Each tree's vote. The array is read-only, but another may be assigned."""
        votes = self._get_model().tree_weights
        assert votes is not None
        return votes

    @estimator_weights_.setter
    def estimator_weights_(self, votes: Any) -> None:
        model, votes = self._get_model(), np.asarray(votes, float)
        if votes.shape != (len(model.trees),) or not are_valid_tree_weights(votes):
            raise ValueError("estimator_weights_ must have a positive number for each tree")
        self._model = _with_votes(model, votes)

    def _evaluate_round(
        self, grown: GrownTree, data: RoundData, weights: NDArray[np.float64]
    ) -> RoundResult:
        """Measure the tree's error under the round's weights, and compute the next weights."""
        raise NotImplementedError

    def _sample_rows(self, rows: Dataset, weights: NDArray[np.float64], seed: int) -> Dataset:
        """The rows that a round's tree is fitted to."""
        return replace(rows, weights=weights)

    def _fit(self, X: Any, data: FitData) -> Self:
        rate = check_positive("learning_rate", self.learning_rate)
        n_rounds = check_integer("n_estimators", self.n_estimators, 1, MAX_TREES)
        member, rows, weights = self._make_member(), data.rows, _first_weights(data.rows)
        spec = member._make_spec(data, rows.matrix.n_columns)
        # A fit that draws nothing but the winners of ties is repeatable without a random_state.
        is_random = spec.needs_seed or self._draws_rows or self.random_state is not None
        seeds = draw_seeds(resolve_seed(self.random_state, is_random), n_rounds)
        matrix = data.schema.read(X, type(self).__name__, ordered=False)
        n_classes = np.count_nonzero(np.bincount(rows.y, rows.weights)) if rows.classifies else 0
        n_threads = count_threads(self.n_jobs, matrix.n_rows // _ROWS_PER_THREAD)
        round_data = RoundData(rows, matrix, int(n_classes), rate, n_threads)
        encoded = EncodedData(data.schema, rows.matrix, self.n_jobs)
        shuffle = spec.is_binary and rows.matrix.n_columns <= _MAX_SHUFFLED_FEATURES
        rounds: list[tuple[Tree, float, float]] = []  # each tree, its error and its vote
        try:
            with (
                encoded.builder(spec, rows, spec.sequential_layout(rows), shuffle) as builder,
                progress(seeds, n_rounds, self.verbose) as counted,
            ):
                builder.splitter.rotate_features = spec.is_binary and not shuffle
                for seed in counted:
                    sample = self._sample_rows(rows, weights, seed)
                    sample = with_member_class_weight(member, data, sample)
                    grown = builder.grow_member(sample, seed + 1)
                    result = self._evaluate_round(grown, round_data, weights)
                    if result.vote or not rounds:  # a useless first tree is still the best there is
                        rounds.append((grown.tree, result.error, result.vote or 1.0))
                    if result.weights is None:
                        break
                    weights = result.weights
        except KeyboardInterrupt:
            if rounds:
                self._set_rounds(data, rounds)
            raise
        self._set_rounds(data, rounds)
        return self

    def _set_rounds(self, data: FitData, rounds: list[tuple[Tree, float, float]]) -> None:
        trees, errors, votes = zip(*rounds, strict=True)
        model = _with_votes(TreeModel(data.schema, trees, data.classes), votes)
        seen = scan_training_columns(model, data.rows)
        self._set_fitted(model, estimator_errors_=np.array(errors), _seen_values=seen)

    def _count_rows(self, X: Any) -> int:
        """Read the rows without the warnings that predicting them will give."""
        return self._get_model().schema.read(X, type(self).__name__).n_rows

    def _to_contents(self) -> "Contents":
        contents = super()._to_contents()
        contents.arrays = {"estimator_weights_": self.estimator_weights_, **contents.arrays}
        return contents

    def _are_valid_attributes(self, contents: "Contents") -> bool:
        votes, errors = (contents.arrays.get(name, np.empty(())) for name in self._saved_arrays)
        return (
            votes.shape == errors.shape == (len(contents.trees),)
            and votes.dtype == errors.dtype == float
            and are_valid_tree_weights(votes)
            and (contents.classes is not None or contents.trees[0].n_values == 1)
        )

    def _load_model(self, contents: "Contents") -> tuple[TreeModel, dict[str, Any]]:
        model, attributes = super()._load_model(contents)
        return _with_votes(model, contents.arrays.pop("estimator_weights_")), attributes


def _with_votes(model: TreeModel, given: Any) -> TreeModel:
    votes = np.array(given)
    votes.setflags(write=False)  # compiled engines would not notice a change
    if model.classes is None:
        return replace(model, aggregation="median", tree_weights=votes)
    return replace(model, aggregation="vote", tree_weights=votes, link="softmax")


def _first_weights(rows: Dataset) -> NDArray[np.float64]:
    """As given, so that whole ones count as rows, unless later factors could overflow them."""
    if rows.weights is None:
        return np.ones(len(rows.y))
    weights = rows.weights / (1 if 1e-50 < rows.total_weight < 1e50 else rows.weights.max())
    least = rows.has_weight * (MIN_WEIGHT_FRACTION * weights.sum())
    floored: NDArray[np.float64] = np.maximum(weights, least)
    return floored
