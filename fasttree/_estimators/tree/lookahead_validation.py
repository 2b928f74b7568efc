"""Cross-validate a lookahead tree's size and shrinkage, from one set of trees."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..._core.split.splitter import Splitter
from ..._data.schema import Schema
from ..._data.validation.model_size import CLASSIFICATION_TREE_TOLERANCE, REGRESSION_TREE_TOLERANCE
from ..._data.validation.scheme import ValidationScheme
from ..._data.validation.splits import is_splitter, read_splits
from ..._fit_data import Dataset, with_input_features
from ..._parameters import check_integer
from ..._tree.cost_complexity import choose_candidate, losses_by_size, prune_to_size
from ..._tree.pruning import held_out_losses
from ..._tree.tree import Tree
from ..shrinkage_search import StrengthSearch
from .lookahead_search import LookaheadSearch, Objective, SizeLimits

MAX_CROSS_VALIDATED_LEAVES = 16

_MAX_FOLDS = 100
_ENOUGH_TEST_ROWS = 20_000  # after two folds, the others are then skipped
_SEARCHED_SIZES = MAX_CROSS_VALIDATED_LEAVES, 8, 4  # others are pruned from the next larger


class Folds:
    """The checked ``cv`` parameter. Rows are inspected only if folds are ``needed``."""

    def __init__(self, cv: Any, rows: Dataset, is_needed: bool) -> None:
        self.scheme, self._splits = ValidationScheme(), None
        if not is_splitter(cv):
            self._n_folds = check_integer("cv", cv, 2, _MAX_FOLDS)
            self.scheme = rows.validation_scheme() if is_needed else self.scheme
        elif is_needed:
            self._splits = read_splits(
                "cv", cv, None, rows.squeezed_y, rows.groups, rows.has_weight
            )

    def split(
        self, scheme: ValidationScheme, rows: Dataset, seed: int
    ) -> Iterator[tuple[NDArray[np.bool_], NDArray[np.bool_]]]:
        """For each fold, the rows that are not fitted and the test rows."""
        if self._splits is not None:
            yield from zip(*self._splits, strict=True)
        elif scheme.count_groups(rows.has_weight) > 1:
            folds, n_tested = scheme.folds(rows.has_weight, rows.labels, self._n_folds, seed), 0
            for fold in range(self._n_folds):
                if fold < 2 or n_tested < _ENOUGH_TEST_ROWS:
                    yield folds == fold, folds == fold
                    n_tested += int(np.count_nonzero(folds == fold))


class _FoldTrees(NamedTuple):
    is_test: NDArray[np.bool_]
    trees: dict[int, Tree]  # by their limit on leaves, from the largest


class CrossValidation:
    """Searches each fold's training rows, with less effort than the final tree gets.

    If neighbouring rows are dependent, it does so for blocks and for random folds.
    """

    def __init__(
        self,
        splitter: Splitter,
        rows: Dataset,
        objective: Objective,
        limits: SizeLimits,
        folds: Folds,
        seed: int,
    ) -> None:
        self._rows, self._criterion, self._seed = rows, objective.criterion, seed
        self._scheme = folds.scheme
        self._folds: dict[str, list[_FoldTrees]] = {}
        is_ordered = folds.scheme.method == "blocks"
        for scheme in [folds.scheme, folds.scheme.randomized()] if is_ordered else [folds.scheme]:
            for left_out, is_test in folds.split(scheme, rows, seed):
                if (rows.has_weight & ~left_out).any() and (rows.has_weight & is_test).any():
                    search = LookaheadSearch(splitter, rows, objective, seed, left_out)
                    trees = {n: search.grow(limits._replace(max_leaves=n)) for n in _SEARCHED_SIZES}
                    self._folds.setdefault(scheme.method, []).append(_FoldTrees(is_test, trees))

    def choose_size(self, one_standard_error: bool) -> int:
        """The number of leaves with the least Brier score or squared error."""
        if not self._folds:
            return MAX_CROSS_VALIDATED_LEAVES
        curves = [np.array(list(map(self._losses_by_size, each))) for each in self._folds.values()]
        is_classifier = self._rows.classifies
        tolerance = CLASSIFICATION_TREE_TOLERANCE if is_classifier else REGRESSION_TREE_TOLERANCE
        has_error = one_standard_error and min(map(len, curves)) > 1
        return MAX_CROSS_VALIDATED_LEAVES - choose_candidate(curves, tolerance, has_error)

    def choose_shrinkage(self, n_leaves: int, schema: Schema, n_jobs: int | None) -> float:
        """The strength with the least log loss or squared error, for trees of this size."""

        def held_out_trees(scheme: ValidationScheme) -> Iterator[tuple[Tree, NDArray[np.bool_]]]:
            for is_test, trees in self._folds.get(scheme.method, []):
                tree = prune_to_size(trees[min(n for n in trees if n >= n_leaves)], n_leaves)
                yield with_input_features(tree, schema), is_test

        search = StrengthSearch(schema, self._rows, self._criterion, self._seed, n_jobs)
        return search.choose(self._scheme, held_out_trees)

    def _losses_by_size(self, fold: _FoldTrees) -> NDArray[np.float64]:
        """By kind of loss and size, from the largest."""
        rows, losses = self._rows, np.empty((2, MAX_CROSS_VALIDATED_LEAVES))
        targets = rows.with_normalized_weights().targets(self._criterion, left_out=~fold.is_test)
        unit = float(np.abs(rows.y[rows.has_weight]).max()) or 1.0
        for n_leaves, tree in fold.trees.items():
            by_node = held_out_losses(tree, rows.matrix, targets, unit)
            losses[:, :n_leaves] = losses_by_size((tree, *by_node), n_leaves)
        return losses[:, ::-1]
