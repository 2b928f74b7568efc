"""Keep the first rounds of a fitted boosting model."""

import copy
from dataclasses import replace
from typing import TYPE_CHECKING, TypeVar

import numpy as np

from ..._data.schema import Schema
from ..._parameters import check_integer
from ..._tree.tree_arrays import TreeArrays
from ..._tree.unused_features import without_unused_generated
from .heavy_weights import Floats

if TYPE_CHECKING:
    from .base import BaseGradientBoosting

Boosting = TypeVar("Boosting", bound="BaseGradientBoosting")


def truncate(fitted: Boosting, n_rounds: int) -> Boosting:
    """A copy with only these rounds."""
    model = fitted._get_model()
    n_rounds = check_integer("n_rounds", n_rounds, 1, fitted.n_iter_)
    ends = fitted._round_ends[:n_rounds].copy()
    trees = TreeArrays.of(model.trees).head(int(ends[-1]))
    shorter = copy.copy(fitted)
    schema, trees = without_unused_generated(model.schema, trees)
    shorter._model, shorter._round_ends = replace(model, schema=schema, trees=trees), ends
    shorter.train_loss_ = fitted.train_loss_[:n_rounds].copy()
    shorter.validation_loss_ = fitted.validation_loss_[:n_rounds].copy()
    shorter._params = fitted._params and fitted._params | {"n_estimators": n_rounds}
    if n_rounds < fitted.n_iter_:
        for name in fitted._calibration_arrays:
            vars(shorter).pop(name, None)
        sizes = np.diff(ends, prepend=0)
        values_per_node = trees.lengths("value_data") // trees.sizes
        n_models = np.repeat(sizes, sizes) * values_per_node / trees.n_values
        shorter._gains = _sum_gains(trees, n_models, schema)
    return shorter


def _sum_gains(trees: TreeArrays, n_models: Floats, schema: Schema) -> Floats:
    """The gains by input column. ``n_models`` is, for each tree, how many are averaged with it."""
    arrays = trees.arrays
    splits = np.flatnonzero(arrays["n_children"])
    lefts = trees.first_children()[splits]
    below = arrays["impurity"] * arrays["weight"]  # the gain of each node's subtree
    gains = np.maximum(below[splits] - below[lefts] - below[lefts + 1], 0)
    gains /= np.repeat(n_models, trees.sizes)[splits]
    by_feature = np.bincount(arrays["feature"][splits], gains, schema.n_columns)
    return schema.attribute_to_sources(by_feature.astype(float))
