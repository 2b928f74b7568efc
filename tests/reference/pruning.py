"""The best way to prune a tree, by trying them all."""

import itertools

import numpy as np

from helpers.tables import assert_same_tree
from helpers.trees import fit, halves


def all_subtrees(tree, node=0):
    """Every way to prune below a node, as the splits that are kept."""
    below = itertools.product(*(all_subtrees(tree, child) for child in tree.children(node)))
    return [(), *((node, *itertools.chain(*kept)) for kept in below if tree.n_children[node])]


def assert_best_subtree(pruned, model, cost):
    """It is the smallest of the subtrees whose splits cost least."""
    tree, subtrees = model.tree_, all_subtrees(model.tree_)
    costs = np.array([cost(set(kept)) for kept in subtrees])
    kept = min(itertools.compress(subtrees, costs <= costs.min() * (1 + 1e-10)), key=len)
    assert_same_tree(pruned.tree_, model.collapse(np.setdiff1d(range(tree.n_nodes), kept)).tree_)


def small(kind, seed):
    """A model with few enough subtrees to list them all."""
    model = fit(kind, *halves(kind, seed)[0], max_depth=4)
    inner = np.flatnonzero(model.tree_.n_children)
    return model.collapse(inner[np.argsort(model.tree_.node_depth[inner], kind="stable")][10:])


def row_losses(model, predicted, y):
    if hasattr(model, "classes_"):
        return 1.0 * (predicted != y)
    residuals = np.abs(predicted.reshape(y.shape) - y).reshape(len(y), -1)
    return (residuals ** (1 if model.criterion == "absolute_error" else 2)).sum(axis=1)
