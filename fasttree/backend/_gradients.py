"""Grow one tree from a caller's gradients, as a round of gradient boosting does."""

from dataclasses import replace
from typing import Any

import numpy as np

from .._core.base.thread_pool import ThreadPool
from .._core.boosting.binned_data import BinnedData
from .._core.data.matrix import Matrix
from .._data.schema import Schema
from .._data.targets import read_numbers
from .._data.weights import read_weights
from .._estimators.boosting.early_stopping import LossRows
from .._estimators.boosting.heavy_weights import Floats, WeightScale
from .._estimators.boosting.objectives import Objective
from .._estimators.boosting.params import UserParams, resolve_params
from .._estimators.boosting.to_trees import records_to_trees
from .._estimators.boosting.train import bin_table, make_booster, set_gradients
from .._parameters import resolve_seed
from .._tree.ordinal import with_category_sets, with_ranks
from .._tree.tree import Tree

_MAX_MAGNITUDE = 1e50  # and its inverse the minimum: a gain, which is G² / H, must fit a double


class Round:
    """One round's checked gradients, hessians and parameters, in the core's units."""

    def __init__(
        self, schema: Schema, matrix: Matrix, given: dict[str, Any], options: dict[str, Any]
    ) -> None:
        self._schema, self._matrix, self._objective = schema, matrix, Objective()
        weights = read_weights(given["sample_weight"], matrix.n_rows)
        weights = np.ones(matrix.n_rows) if weights is None else weights
        gradients, hessians = (_read(given[n], n, weights) for n in ("gradients", "hessians"))
        n_rows = int(np.count_nonzero(weights))
        if hessians.min() < 0 or hessians.max() < 1 / _MAX_MAGNITUDE:
            raise ValueError(f"hessians must be at least 0, and some above {1 / _MAX_MAGNITUDE:g}")

        params = resolve_params(UserParams(**options), self._objective, schema, n_rows, seed=0)
        tree = params.tree
        is_random = tree.subsample < 1 or tree.max_features < matrix.n_columns
        seed = resolve_seed(options["random_state"], needed=is_random)

        # The core needs derivatives of about 1. Dividing the whole loss moves no split or step.
        unit = float(hessians.sum()) / n_rows
        step = max(float(np.abs(gradients).sum()) / n_rows / unit, 1e-150)
        self._objective.target_scale, self._gain_scale = step, step * unit * step
        self._derivatives = gradients[None] / unit / step, hessians[None] / unit
        tree = replace(
            tree,
            l1=tree.l1 / unit,
            l2=min(tree.l2 / unit, 1e100),
            min_gain=tree.min_gain / unit,
            typical_weight=WeightScale.from_weights(weights).typical,
        )
        self.params = replace(params, tree=tree, seed=seed)
        self._mean_weight = float(weights.sum()) / n_rows
        y, held_out = np.zeros(matrix.n_rows), (weights == 0)[None]
        self._rows = LossRows(y, weights / self._mean_weight, held_out)

    def make_bins(self, pool: ThreadPool) -> BinnedData:
        """Find the bins from every row, so that they serve any weights."""
        matrix, max_bins = with_ranks(self._matrix, self._schema), self.params.max_bins
        return bin_table([matrix], np.arange(matrix.n_rows), max_bins, pool)

    def grow(self, bins: BinnedData, pool: ThreadPool) -> Tree:
        """Grow the tree, with its weights and gains in the caller's units."""
        schema, scores = self._schema, np.zeros((1, self._matrix.n_rows))
        gradients = self._rows.make_gradients(self._objective.kernel_args(), 0, scores)
        booster = make_booster(bins, gradients, self._objective, self.params, pool)
        set_gradients(booster, *self._derivatives)
        booster.advance(np.empty((1, 0)))
        nodes = booster.finish().copy()
        nodes["gain"] *= self._gain_scale
        nodes["weight"] *= self._mean_weight
        trees = records_to_trees(nodes, bins.bin_mapper, schema, schema.used_columns)
        tree: Tree = with_category_sets(trees, schema)[0]
        return tree


def _read(source: Any, name: str, weights: Floats) -> Floats:
    """Read gradients or hessians, and multiply them by the weights."""
    if source is None and name == "hessians":
        source = np.ones(len(weights))
    numbers = read_numbers(source, name, len(weights))
    if numbers.shape[1] > 1:
        raise ValueError(f"{name} has {numbers.shape[1]} columns; grow a tree for each")
    with np.errstate(over="ignore", invalid="ignore"):
        weighted: Floats = numbers[:, 0] * weights
    is_valid = np.abs(weighted) <= _MAX_MAGNITUDE
    if not is_valid.all():
        raise ValueError(
            f"{name} holds infinity or, once weighted, a value beyond {_MAX_MAGNITUDE:g}, "
            f"at row {is_valid.argmin()}"
        )
    return weighted
