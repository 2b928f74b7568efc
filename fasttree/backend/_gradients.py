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
from .._estimators.boosting.boosters import Material, bin_table, make_booster
from .._estimators.boosting.custom_objective import replace_slopes
from .._estimators.boosting.estimators import GradientBoostingRegressor
from .._estimators.boosting.heavy_weights import typical_weight
from .._estimators.boosting.objectives import Floats, Loss
from .._estimators.boosting.to_trees import stack_of
from .._parameters import resolve_seed
from .._tree.ordinal import with_category_sets, with_ranks
from .._tree.tree import Tree

_LARGEST = 1e50  # and its inverse the least: a gain, which is G² / H, must fit a double
_ONE_SCORE = Loss("squared", np.zeros(1))


class Round:
    """Checked slopes and parameters, in the core's units."""

    def __init__(
        self, schema: Schema, matrix: Matrix, given: dict[str, Any], options: dict[str, Any]
    ) -> None:
        self._schema, self._matrix = schema, matrix
        weights = read_weights(given["sample_weight"], matrix.n_rows)
        weights = np.ones(matrix.n_rows) if weights is None else weights
        gradients, hessians = (_read(given[n], n, weights) for n in ("gradients", "hessians"))
        n_rows = int(np.count_nonzero(weights))
        if hessians.min() < 0 or hessians.max() < 1 / _LARGEST:
            raise ValueError(f"hessians must be at least 0, and some above {1 / _LARGEST:g}")

        recipe = GradientBoostingRegressor(
            n_estimators=1, early_stopping=False, max_thresholds=None, **options
        )
        seed = resolve_seed(recipe.random_state, needed=False)
        settings = recipe._settings(n_rows, matrix.n_columns, _ONE_SCORE, False, seed)
        if settings.shape.subsample < 1 or settings.shape.max_features < matrix.n_columns:
            seed = resolve_seed(recipe.random_state, needed=True)
        trends = recipe._trends(schema, 1)

        # The core wants slopes of about 1. Dividing the whole objective moves no split or step.
        self._unit = unit = float(hessians.sum()) / n_rows
        self._step = max(float(np.abs(gradients).sum()) / n_rows / unit, 1e-150)
        self._slopes = gradients[None] / unit / self._step, hessians[None] / unit
        shape = settings.shape
        l2 = min(shape.l2 / unit, 1e100)
        shape = replace(shape, l1=shape.l1 / unit, l2=l2, min_gain=shape.min_gain / unit)
        shape = replace(shape, typical_weight=typical_weight(weights))
        self.settings = replace(settings, shape=shape, seed=seed, rounds_to_double=np.inf)
        self._mean_weight = float(weights.sum()) / n_rows
        self._material = Material(
            [matrix],
            np.zeros(matrix.n_rows),
            weights / self._mean_weight,
            (weights == 0)[None],
            np.zeros((1, matrix.n_rows)),
            None if trends is None else trends[schema.used_columns],
        )

    def make_bins(self, pool: ThreadPool) -> BinnedData:
        """Of every row, so that they serve any weights."""
        rows = np.arange(self._matrix.n_rows)
        return bin_table(
            [with_ranks(self._matrix, self._schema)], rows, self.settings.max_bins, pool
        )

    def grow(self, bins: BinnedData, pool: ThreadPool) -> Tree:
        """With its weights and gains in the caller's units."""
        loss = replace(_ONE_SCORE, step=self._step)
        booster = make_booster(bins, self._material, loss, self.settings, pool)
        replace_slopes(booster, *self._slopes)
        booster.advance(np.empty((1, 2)))
        nodes, schema = booster.nodes().copy(), self._schema
        nodes["gain"] *= self._step * self._unit * self._step
        nodes["weight"] *= self._mean_weight
        stack = stack_of(
            nodes, bins.bin_mapper, np.array(schema.used_columns), (schema.n_columns, 1), 1
        )
        tree: Tree = with_category_sets(stack, schema)[0]
        return tree


def _read(source: Any, name: str, weights: Floats) -> Floats:
    """Times the weights."""
    if source is None and name == "hessians":
        source = np.ones(len(weights))
    numbers = read_numbers(source, name, len(weights))
    if numbers.shape[1] > 1:
        raise ValueError(f"{name} has {numbers.shape[1]} columns; grow a tree for each")
    with np.errstate(over="ignore", invalid="ignore"):
        weighted: Floats = numbers[:, 0] * weights
    is_sound = np.abs(weighted) <= _LARGEST
    if not is_sound.all():
        raise ValueError(
            f"{name} holds infinity or, once weighted, a value beyond {_LARGEST:g}, "
            f"at row {is_sound.argmin()}"
        )
    return weighted
