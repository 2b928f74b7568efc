"""Impurity-based importance."""

import numpy as np
from numpy.typing import NDArray

from .tree import Tree


def impurity_importances(tree: Tree) -> NDArray[np.float64]:
    """Each feature's share of the impurity that the tree removes; zeros if it removes none."""
    mass = tree.impurity * (tree.weight / tree.weight[0])
    removed = mass - np.bincount(tree.parent[1:], mass[1:], tree.n_nodes)
    gainful = (tree.kind != Tree.LEAF) & (removed > 1e-12 * mass)  # the rest is rounding
    totals = np.bincount(tree.feature[gainful], removed[gainful], tree.n_features)
    return totals / (totals.sum() or 1.0)
