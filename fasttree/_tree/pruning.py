"""Reduced-error pruning, error-based pruning and leaf merging, as functions from tree to tree."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._core.data.matrix import Matrix
from .._core.prune.error_based import estimate_errors, prune_and_raise
from .._core.prune.node_losses import compute_node_losses, recount_classes
from .._core.prune.route_rows import RowTraversal
from .._core.split.targets import Targets
from .._core.tree.tree_ops import find_splits_to_keep, subtree_sums
from . import edits
from .class_probabilities import max_probabilities
from .importance import decrease_by_split
from .tree import Tree

_MARGIN = 0.1 + 1e-6  # estimated errors by which the smaller tree may be worse


def confidence_limits(level: float) -> dict[str, float]:
    """A confidence level, as the core takes it."""
    from statistics import NormalDist  # slow to import, and CART has no need of it

    return {"log_level": math.log(level), "z": -NormalDist().inv_cdf(level)}


def held_out_losses(
    tree: Tree, matrix: Matrix, targets: Targets, unit: float, has_all_branches: bool = True
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Each node's error and proper score as a leaf, and how much of both its split saves."""
    return compute_node_losses(
        RowTraversal(tree._view, matrix, targets, False, has_all_branches), unit
    )


def reduced_error(
    tree: Tree, matrix: Matrix, targets: Targets, unit: float = 1, has_all_branches: bool = True
) -> Tree:
    """The smallest subtree with the least loss on these rows."""
    losses, saved = held_out_losses(tree, matrix, targets, unit, has_all_branches)
    benefits = np.ascontiguousarray(saved[:, 0])
    return edits.collapse(tree, find_splits_to_keep(benefits, tree.parent, 1e-12 * losses[:, 0]))


def error_based(tree: Tree, level: float, weights: NDArray[np.float64]) -> Tree:
    """Prune by the errors that the tree's own statistics predict, given its weights in rows."""
    errors = weights * (1 - max_probabilities(tree))
    benefits = decrease_by_split(tree, estimate_errors(weights, errors, confidence_limits(level)))
    return edits.collapse(
        tree, find_splits_to_keep(benefits, tree.parent, np.full(tree.n_nodes, _MARGIN))
    )


def error_based_on_rows(
    tree: Tree,
    matrix: Matrix,
    targets: Targets,
    level: float,
    raising: bool,
    has_all_branches: bool = False,
) -> tuple[Tree, bool]:
    """Prune by the errors on these rows, and say whether a subtree was raised.

    If one was, the statistics below it are stale until `recount`.
    """
    sources = edits.split_sources(tree)
    routing = RowTraversal(tree._view, matrix, targets, True, has_all_branches)
    prune_and_raise(routing, sources, tree.depth, confidence_limits(level), raising)
    return edits.with_splits(tree, sources), bool((sources > np.arange(tree.n_nodes)).any())


def recount(tree: Tree, matrix: Matrix, targets: Targets) -> Tree:
    """A classification tree, which has all its branches, with the statistics of these rows."""
    routing = RowTraversal(tree._view, matrix, targets, True, True)
    tree = edits.with_arrays(tree, **recount_classes(routing, tree.parent))
    below = np.bincount(tree.parent[1:], tree.weight[1:], tree.n_nodes)
    if not below[tree.missing_child == Tree.EVERY_CHILD].all():  # pruning left no such split
        raise ValueError("X was changed while the tree was being pruned")
    return tree


def collapse_useless_subtrees(tree: Tree) -> Tree:
    """C4.5's collapse: drop the subtrees that make no fewer training errors than a leaf."""
    errors_saved = subtree_sums(decrease_by_split(tree, _training_errors(tree)), tree.parent)
    return edits.collapse(tree, errors_saved > 1e-3)


def merge_leaves(tree: Tree, predictions: NDArray[Any]) -> Tree:
    """Collapse the subtrees whose nodes all have the same row of classes or values."""
    differs = (predictions[1:] != predictions[tree.parent[1:]]).any(axis=1)
    n_differing = np.bincount(tree.parent[1:], differs, tree.n_nodes).astype(np.float64)
    return edits.collapse(tree, subtree_sums(n_differing, tree.parent) > 0)


def _training_errors(tree: Tree) -> NDArray[np.float64]:
    return tree.weight * (1 - max_probabilities(tree))
