"""Cost-complexity pruning: the least impurity plus alpha for each leaf."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from .._core.links import weakest_links
from . import edits
from .importance import impurity_masses, impurity_removed
from .tree import Tree

_SLACK = 1 + 1e-9  # an alpha from the path prunes its link, whoever rounded it


def prune(tree: Tree, alpha: float) -> Tree:
    """Collapse every link that removes no more than ``alpha`` per leaf; none if that is 0."""
    return edits.collapse(tree, _links(tree)[0] > alpha * _SLACK) if alpha else tree


def path(tree: Tree) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Zero and each link's alpha, in ascending order, and the impurity that is left after each."""
    alphas, restored = _links(tree)
    heads = np.flatnonzero(~np.isnan(restored))
    heads = heads[np.argsort(alphas[heads], kind="stable")]
    masses = impurity_masses(tree)
    if np.any(tree.missing_child == Tree.NO_CHILD):  # some rows end before the leaves
        unpruned = max(masses[0] - restored[heads].sum(), 0)
    else:
        unpruned = masses[tree.kind == Tree.LEAF].sum()
    return np.append(0, alphas[heads]), np.cumsum(np.append(unpruned, restored[heads]))


def cross_validate(
    tree: Tree,
    folds: Iterable[tuple[Tree, NDArray[np.float64], NDArray[np.float64]]],
    n_rows: float,
    one_standard_error: bool,
) -> float:
    """The alpha with the least held-out loss, or the largest within a standard error of that.

    A fold is a tree with its `held_out_losses`, under weights that sum to 1 over all the folds.
    """
    steps = path(tree)[0]
    steps = steps[np.append(steps[1:] > steps[:-1] * _SLACK, True)]  # ties, however rounded
    # One alpha from each stretch over which the pruned tree is the same; the last has no end.
    candidates = np.append(np.sqrt(steps[:-1]) * np.sqrt(steps[1:]), np.inf)
    limits = np.where(candidates, candidates * _SLACK, -1)  # as in `prune`
    totals = np.zeros((2, len(candidates)))
    for fold_tree, as_leaf, saved in folds:
        # From the leaves up, so that a large loss at the root cannot drown the small ones.
        totals += as_leaf[fold_tree.kind == Tree.LEAF].sum(axis=0)[:, None]
        judged = np.flatnonzero((saved[:, 0] != 0) | (saved[:, 1] != 0))  # few, in a full tree
        first_to_prune = np.searchsorted(limits, _links(fold_tree)[0][judged])
        for total, savings in zip(totals, saved[judged].T, strict=True):
            total += np.cumsum(np.bincount(first_to_prune, savings, len(candidates)))
    losses, squares = totals
    best = losses.argmin()
    error = np.sqrt(max(squares[best] - losses[best] ** 2, 0) / n_rows) * one_standard_error
    chosen = np.flatnonzero(losses <= losses[best] + error + 1e-9 * losses[0])[-1]
    return float(min(candidates[chosen], 2 * steps[-1]))


def _links(tree: Tree) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    return weakest_links(impurity_removed(tree), tree.n_children, tree.parent)
