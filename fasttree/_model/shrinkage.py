"""Hierarchical shrinkage (Agarwal et al., 2022) of a fitted model's trees."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._core.prune.shrinkage import shrink_values
from .._fit_data import as_count_weights
from .._memory import check_memory
from .._tree.edits import value_arrays, with_arrays
from .._tree.tree import Tree
from .tree_model import TreeModel

_BYTES_PER_VALUE = 12  # a double and its index


class Shrinkage(NamedTuple):
    """A strength, and the model before it was applied."""

    strength: float
    unshrunk: TreeModel


def shrink_model(model: TreeModel, strength: float) -> TreeModel:
    """The model with every tree shrunk. Each node then has a value for every class."""
    if not strength:
        return model
    n_nodes = sum(tree.n_nodes for tree in model.trees)
    subject = f"The shrunk values of {n_nodes:,} nodes, {model.n_scores:,} for each,"
    check_memory(_BYTES_PER_VALUE * n_nodes * model.n_scores, subject, "Grow smaller trees")
    return replace(model, trees=tuple(shrink_tree(tree, strength) for tree in model.trees))


def shrink_tree(tree: Tree, strength: float) -> Tree:
    """Divide the change from each node to its children by 1 + strength / the node's size."""
    values, sizes = np.zeros((tree.n_nodes, tree.n_values)), sizes_in_rows(tree)
    nodes = np.repeat(np.arange(tree.n_nodes), np.diff(tree.value_start))
    values[nodes, tree.value_index] = tree.value_data  # `tree.value` would keep its array
    shrink_values(values, tree.parent, sizes / (sizes + strength))
    arrays = value_arrays(values)
    return with_arrays(tree, **arrays | {"value_index": arrays["value_index"].astype(np.int32)})


def sizes_in_rows(tree: Tree) -> NDArray[np.float64]:
    """Each node's weight, scaled up if the mean row weighs under 1; never quite zero."""
    sizes = as_count_weights(tree.weight, tree.n_samples[0], tree.weight[0])
    return np.clip(sizes, 1e-300, 1e300)
