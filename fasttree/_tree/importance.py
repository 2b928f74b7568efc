"""The decrease in impurity at each split, and impurity-based feature importance."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from .tree import Tree


def decrease_by_split(tree: Tree, totals: NDArray[np.float64]) -> NDArray[np.float64]:
    """By how much each node's split lowers a total over its rows, such as impurity or errors."""
    parent = tree.parent[1:]
    passed_on = np.ones(tree.n_nodes)
    if (keeps_rows := (tree.missing_child == Tree.NO_CHILD) & (tree.weight > 0)).any():
        below = np.bincount(parent, tree.weight[1:], tree.n_nodes)
        np.divide(np.minimum(below, tree.weight), tree.weight, out=passed_on, where=keeps_rows)
    decrease = totals * passed_on - np.bincount(parent, totals[1:], tree.n_nodes)
    return np.where(tree.kind == Tree.LEAF, 0.0, decrease)


def weighted_impurities(tree: Tree) -> NDArray[np.float64]:
    """Each node's impurity, times its fraction of the weight."""
    impurities: NDArray[np.float64] = tree.impurity * (tree.weight / tree.weight.max())
    return impurities


def impurity_decreases(tree: Tree) -> NDArray[np.float64]:
    """The decrease in impurity at each split, times the node's fraction of the weight."""
    impurities = weighted_impurities(tree)
    decreases = decrease_by_split(tree, impurities)
    return np.where(decreases > 1e-12 * impurities, decreases, 0.0)  # the rest is rounding


def impurity_importances(tree: Tree) -> NDArray[np.float64]:
    """Each feature's fraction of the tree's decrease in impurity; zeros if there is none."""
    is_split = tree.kind != Tree.LEAF
    totals = np.bincount(
        tree.feature[is_split], impurity_decreases(tree)[is_split], tree.n_features
    )
    return totals / (totals.sum() or 1.0)


def mean_importances(
    trees: Sequence[Tree], weights: NDArray[np.float64] | None
) -> NDArray[np.float64]:
    """The trees' mean `impurity_importances`, scaled to sum to 1, without an array for each."""
    totals = np.zeros(trees[0].n_features)
    for tree, weight in zip(
        trees, np.ones(len(trees)) if weights is None else weights, strict=True
    ):
        is_split = tree.kind != Tree.LEAF
        decreases = impurity_decreases(tree)[is_split]
        np.add.at(totals, tree.feature[is_split], decreases / (decreases.sum() or 1.0) * weight)
    totals /= totals.sum() or 1.0
    return totals
