"""Replace the values in a tree's nodes."""

from typing import Any

import numpy as np

from .._tree.edits import value_arrays
from .._tree.tree import Tree


def with_values(tree: Tree, values: Any) -> Tree:
    """Make a tree with the same splits and other values.

    Parameters
    ----------
    tree : Tree
    values : array-like of shape (n_nodes,) or (n_nodes, n_values)
        Finite numbers. ``n_values`` need not be the tree's.

    Returns
    -------
    Tree

    Examples
    --------
    >>> import fasttree as ft
    >>> tree = ft.DecisionTreeRegressor().fit([[0], [1]], [10, 30]).tree_
    >>> ft.backend.with_values(tree, tree.value / 10).value.tolist()
    [[2.0], [1.0], [3.0]]
    """
    if not isinstance(tree, Tree):
        raise TypeError(f"tree must be a fasttree.Tree; got {type(tree).__name__}")
    dense = np.asarray(values)
    if dense.ndim not in (1, 2) or len(dense) != tree.n_nodes or not dense.size:
        raise ValueError(f"values has shape {dense.shape}, but the tree has {tree.n_nodes} nodes")
    dense = dense.reshape(tree.n_nodes, -1)
    return Tree(tree.arrays | value_arrays(dense), tree.n_features, dense.shape[1])
