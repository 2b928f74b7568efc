"""Make a model with a log link reproduce the weighted total of its training targets.

The core sees to that in every round, for each model and on the columns that it fits. Averaging
several models' logarithms lowers the total again, and target statistics differ at prediction.
"""

import copy
import math
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

from ..._data.schema import Schema
from ..._tree.tree_arrays import TreeArrays
from .objectives import Floats, Loss

MeanPrediction: TypeAlias = Callable[[Any], float]  # of a fitted model, over the training rows


def mean_prediction(X: Any, weights: Floats, model: Any) -> float:
    """Weighted, over a table on this machine."""
    return float(np.average(model.predict(X), weights=weights))


def balance(
    model: Any,
    schema: Schema,
    stack: TreeArrays,
    loss: Loss,
    shape: tuple[int, int],
    mean: MeanPrediction,
) -> None:
    """Shift, in place, the last trees of a stack that ``model`` is about to keep.

    Their ``shape`` is rounds by models. The gap grows with the rounds, so each takes an equal part
    of the shift, and staged predictions stay near the total too.
    """
    n_rounds, n_models = shape
    if not loss.keeps_total or (n_models == 1 and schema.derived is None):
        return
    trial, n_trees = copy.copy(model), n_rounds * n_models
    trial._keep(schema, stack, None)
    shift = loss.bases[0] - math.log(mean(trial))
    stack.arrays["value_data"][-stack.sizes[-n_trees:].sum() :] += shift / n_trees
